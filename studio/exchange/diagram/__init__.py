"""Pictures of a plan: Mermaid, SVG and PNG. None of them needs Qt."""
