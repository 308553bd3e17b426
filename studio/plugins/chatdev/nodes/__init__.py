"""Nodes that pass chat messages and keep a queue of them, as imported ChatDev workflows do.

They share no state. Each appends what it said to the `transcript` field, and works out its queue from that field.
"""
