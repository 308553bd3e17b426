"""The Run tab, and the commands for running and debugging."""
