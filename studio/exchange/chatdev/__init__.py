"""Turns a ChatDev 2 workflow into an ordinary graph file. The behaviour that it needs is in `studio.nodes.chat`."""
