"""The graph file: its shape, loading and saving."""
