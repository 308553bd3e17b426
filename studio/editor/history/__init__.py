"""The History panel, and the comparison of two runs."""
