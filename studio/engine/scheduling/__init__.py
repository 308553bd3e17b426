"""Which node starts when. Nothing here awaits."""
