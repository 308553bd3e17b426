"""Runs a plan. It knows no concrete node type."""
