"""Fields, the writes that made them, and how branches join."""
