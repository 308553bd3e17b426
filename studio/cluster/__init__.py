"""Runs on many machines. Temporal hands out the work, and all else passes through PostgreSQL."""
