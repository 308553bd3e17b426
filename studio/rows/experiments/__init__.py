"""Runs variants of a graph on the same rows, scores them, compares them, and searches for better ones."""
