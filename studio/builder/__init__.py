"""Declares a graph in Python, and writes it as the document that the editor would have made."""
