"""Wording that several panels share. Uses no Qt."""

from studio.editor.sessions.builds import SEPARATOR


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest as it is."""
    return text[:1].upper() + text[1:]


def spaced(path: str) -> str:
    """Such as `coding › critic`."""
    return path.replace(SEPARATOR, " › ")


def below_root(path: str) -> str:
    """A node's path without the graph's name, which every path would repeat."""
    return spaced(path.partition(SEPARATOR)[2])
