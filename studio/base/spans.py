"""A span names one execution of a node, whatever the timing.

After a name, `@2` is the round of a cycle (`@2.1` in a nested one) and `~2` a container's second attempt.
Then, for what lies inside a container, `#2` is the pass of a loop and `[2]` the item of a map.
`[call:2]` is a call of a delegate. All count from 1.
"""

import re
from dataclasses import dataclass

_SEGMENT = re.compile(r"([^@~#\[]*)(?:@([\d.]+))?(?:~(\d+))?(?:#(\d+))?(?:\[(?:(call):)?(\d+)\])?")


@dataclass(frozen=True, slots=True)
class Frame:
    """One level of the stack that a span stands for."""

    name: str
    path: str
    span: str
    rounds: tuple[int, ...] = ()
    iteration: int | None = None
    item: int | None = None
    unit: str = "item"
    """What `item` counts."""

    @property
    def inside(self) -> str:
        """Such as `pass 2`, `item 2` or `call 2`."""
        return f"pass {self.iteration}" if self.iteration else f"{self.unit} {self.item}" if self.item else ""

    def __str__(self) -> str:
        details = [f"round {'.'.join(map(str, self.rounds))}"] if self.rounds else []
        details += [self.inside] if self.inside else []
        return f"{self.name} ({', '.join(details)})" if details else self.name


def child_span(body: str, name: str, rounds: tuple[int, ...]) -> str:
    return f"{body}>{name}@{'.'.join(map(str, rounds))}" if rounds else f"{body}>{name}"


def stack_of(span: str) -> list[Frame]:
    """The root, each container on the way, and the node."""
    frames: list[Frame] = []
    above = ""
    for segment in span.split(">"):
        match = _SEGMENT.match(segment)
        assert match is not None
        name, rounds, _, iteration, unit, item = match.groups()
        frames.append(
            Frame(
                name,
                f"{frames[-1].path}>{name}" if frames else name,
                above + (f"{name}@{rounds}" if rounds else name),
                tuple(map(int, rounds.split("."))) if rounds else (),
                int(iteration) if iteration else None,
                int(item) if item else None,
                unit or "item",
            )
        )
        above += f"{segment}>"
    return frames


def parent_span(span: str) -> str:
    """The span of the container around it; empty for the root."""
    body = span.rpartition(">")[0]
    above, separator, segment = body.rpartition(">")
    return above + separator + re.split(r"[~#\[]", segment, maxsplit=1)[0]


def is_inside(span: str, container: str) -> bool:
    return span.startswith(container) and span[len(container) : len(container) + 1] in (">", "#", "[", "~")
