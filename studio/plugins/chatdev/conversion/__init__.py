"""Turns a ChatDev 2 workflow into an ordinary graph file of chat nodes."""
