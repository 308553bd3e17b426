"""What a run reports, and how that is folded into a trace and reused."""
