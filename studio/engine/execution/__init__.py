"""Runs what the scheduler starts."""
