"""The graph file: its models, loading, saving, edits, expressions, placeholders and problems."""
