"""The Runs tab, and the comparison of two runs."""
