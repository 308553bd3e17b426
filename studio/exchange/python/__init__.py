"""Exports a graph as a Python program that uses only the public API."""
