"""Narrows what the canvas shows of a run to one pass of a loop, or one item of a map."""

from collections.abc import Mapping
from types import MappingProxyType

from studio.base.spans import stack_of

Picks = Mapping[str, int]
"""The path of a container → its pass or item, from 1."""
NO_PICKS: Picks = MappingProxyType({})


def is_narrowed(path: str, picks: Picks) -> bool:
    return any(path.startswith(container + ">") for container in picks)


def is_picked(span: str, picks: Picks) -> bool:
    """Whether it lies in the chosen pass or item of every container around it that has one."""
    around = stack_of(span)[:-1]
    return all(picks[frame.path] == (frame.iteration or frame.item) for frame in around if frame.path in picks)
