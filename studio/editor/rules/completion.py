"""What a path filter can go on with, from the paths that exist. Uses no Qt."""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice, takewhile

from studio.editor.forms.assist import MAX_OPTIONS, Completion, Option
from studio.materialize.paths import ANY, ONE, PathFilterError, parse_path_filter
from studio.sdk.plan import PlannedBody, PlannedNode

_MAX_COMPARED = 2000


class PathCompleter:
    """Looks once at what follows each start of a filter, so that a keystroke costs a binary search."""

    def __init__(self, owners: Sequence[PlannedNode], *, exact: bool = False) -> None:
        self._owners, self._exact = owners, exact
        self._above = set() if exact else {name for owner in owners for name in owner.path.split(">")}
        self._bodies: dict[tuple[str, ...], list[PlannedBody]] = {}
        self._names: dict[tuple[str, ...], tuple[list[str], Counter[str]]] = {}

    def complete(self, before: str) -> Completion | None:
        head, separator, typed = before.rpartition(">")
        typed = typed.lstrip()
        try:
            names, counts = self._after(parse_path_filter(head) if separator else ())
        except PathFilterError:
            return None
        folded = typed.casefold()
        start = bisect_left(names, folded, key=str.casefold)
        found = takewhile(lambda name: name.casefold().startswith(folded), names[start : start + MAX_OPTIONS])
        options = [Option(name, f"{counts[name]}×" if counts[name] > 1 else "") for name in found]
        if not typed and options:
            options += [Option(ONE, "any one name"), Option(ANY, "any number of names")]
        return Completion(typed, options)

    def mended(self, text: str) -> str:
        """`text` with each unknown name replaced by the nearest that can stand there; nothing if there is none."""
        mended: tuple[str, ...] = ()
        for segment in (part.strip() for part in text.split(">")):
            counts = self._after(mended)[1]
            if segment not in counts and segment not in (ONE, ANY) and not self._leads_here((*mended, segment)):
                by_folded = {name.casefold(): name for name in islice(counts, _MAX_COMPARED)}
                nearest = difflib.get_close_matches(segment.casefold(), by_folded, n=1)
                if not nearest:
                    return ""
                segment = by_folded[nearest[0]]
            mended += (segment,)
        return " > ".join(mended)

    def _leads_here(self, segments: tuple[str, ...]) -> bool:
        """A filter may also start with the names of the owner and of what is around it."""
        return self._above.issuperset(segments)

    def _after(self, segments: tuple[str, ...]) -> tuple[list[str], Counter[str]]:
        if segments not in self._names:
            counts = Counter(chain.from_iterable(body.nodes for body in self._inside(segments)))
            self._names[segments] = sorted(counts, key=str.casefold), counts
        return self._names[segments]

    def _inside(self, segments: tuple[str, ...]) -> list[PlannedBody]:
        """The bodies that hold what can follow `segments`."""
        if segments not in self._bodies:
            self._bodies[segments] = self._find(segments)
        return self._bodies[segments]

    def _find(self, segments: tuple[str, ...]) -> list[PlannedBody]:
        if not segments:
            own = [owner.body for owner in self._owners if owner.body]
            return own if self._exact else _with_inner(own)
        outer, last = self._inside(segments[:-1]), segments[-1]
        if last == ANY:
            return _with_inner(outer)
        if last == ONE:
            return [node.body for body in outer for node in body.nodes.values() if node.body]
        nodes = [body.nodes[last] for body in outer if last in body.nodes]
        if self._leads_here(segments):
            nodes += [owner for owner in self._owners if owner.name == last]
        return [node.body for node in nodes if node.body]


def _with_inner(bodies: Sequence[PlannedBody]) -> list[PlannedBody]:
    found = list(bodies)
    seen = set(found)
    for body in found:
        inner = [node.body for node in body.nodes.values() if node.body and node.body not in seen]
        found += inner
        seen.update(inner)
    return found
