"""The node canvas: what is shown (`scene`), where (`geometry`), how it looks (`cards`), and how it is edited."""
