"""Runs a plan: the node protocol, state, scheduler, events and run control. Knows no concrete node type."""
