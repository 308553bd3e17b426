"""Runs a graph on the rows of a table: batches and experiments."""
