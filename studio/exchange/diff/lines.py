"""Changes as lines of text."""

import difflib
import json
from collections import Counter
from collections.abc import Iterator, Sequence

from studio.base.problems import counted
from studio.base.values import Json
from studio.exchange.diff.changes import NOT_SET, Change, Difference
from studio.exchange.diff.facts import canonical

SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_LONGEST_INLINE = 60
_MOST_NAMED = 8


def tally(changes: Sequence[Change]) -> str:
    """Such as `2 nodes changed, 1 edge added`."""
    counts = Counter(("edge" if each.edge else "node" if each.path else "", each.verb) for each in changes)
    parts = [f"{counted(n, what) if what else 'graph settings'} {verb}" for (what, verb), n in counts.items()]
    return ", ".join(parts)


def report(changes: Sequence[Change]) -> Iterator[tuple[str, str]]:
    """Each line, after the sign that it has. Nodes that changed in the same way, as by one rule, are told of once."""
    alike: dict[object, list[Change]] = {}
    for change in changes:
        is_alone = change.verb != "changed" or change.edge
        likeness = id(change) if is_alone else canonical([each.as_json() for each in change.differences])
        alike.setdefault(likeness, []).append(change)
    for first, *others in alike.values():
        names = ", ".join(each.title for each in (first, *others[: _MOST_NAMED - 1]))
        more = len(others) + 1 - _MOST_NAMED
        yield SIGNS[first.verb], f"{SIGNS[first.verb]} {names}" + f" and {more:,} more" * (more > 0)
        for difference in first.differences if first.verb != "removed" or first.edge else ():
            cause = f"  ({difference.cause})" * bool(difference.cause)
            if (short := in_short(difference, whole=first.verb != "changed")) is not None:
                yield "", f"    {difference.key}: {short}{cause}"
            else:
                yield "", f"    {difference.key}:{cause}"
                yield from ((sign, f"      {sign} {line}") for sign, line in line_by_line(difference))


def in_short(difference: Difference, *, whole: bool) -> str | None:
    """None if it needs more than a line. With `whole`, one side is all that there is."""
    sides = [side for side in (difference.before, difference.after) if not (whole and side is NOT_SET)]
    texts = ["(not set)" if side is NOT_SET else json.dumps(side, ensure_ascii=False, default=repr) for side in sides]
    return None if any(len(text) > _LONGEST_INLINE or "\\n" in text for text in texts) else " → ".join(texts)


def line_by_line(difference: Difference) -> Iterator[tuple[str, str]]:
    """The sign and the text of each changed line, and of the two lines around it."""
    sides = difference.before, difference.after
    is_text = all(side is NOT_SET or isinstance(side, str) for side in sides)
    old, new = (_lines(side, is_text) for side in sides)
    lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))
    for line in lines[3:]:
        yield (" ", "…") if line.startswith("@@") else (line[0], line[1:])


def _lines(value: Json, is_text: bool) -> list[str]:
    if value is NOT_SET:
        return []
    return (value if is_text else json.dumps(value, ensure_ascii=False, indent=2, default=repr)).split("\n")
