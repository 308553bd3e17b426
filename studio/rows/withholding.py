"""Which columns the scores read, and which of those are kept from the graph because they may be the right answers."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from studio.base.expressions import Expression
from studio.base.files import read_bytes
from studio.base.problems import StudioError
from studio.materialize.field_use import fields_reaching, fields_read, fields_written
from studio.materialize.flow import input_fields
from studio.sdk.plan import Plan, PlannedNode

_CELL = re.compile(r"""\binput\.(\w+)|\binput(?:\[|\.get\()\s*["'](.+?)["']""")
_OPTIONAL = re.compile(r"""(?<!\.)\b(?:get|has)\(\s*["'](.+?)["']""")
_QUOTED = re.compile(r"""(?=["']([^"'\n]+)["'])""")
WHOLES = ("input", "output")


class Reading(NamedTuple):
    """What one score reads."""

    names: Collection[str]
    """Each is the output's field, if the graph writes one so named, and else a column."""
    cells: Collection[str] = ()
    """Columns in any case."""
    is_check: bool = False
    words: Collection[str] = ()
    """Any other names that it may ask the output for."""

    @property
    def fields(self) -> set[str]:
        return {*self.names, *self.words}


def reading_of(text: str, names: Collection[str], *, is_check: bool = False) -> Reading:
    cells = [dotted or quoted for dotted, quoted in _CELL.findall(text)]
    return Reading(
        {*names, *_OPTIONAL.findall(text)} - {"input"},
        cells,
        is_check,
        re.findall(r"\w+", text) if "output" in names else (),
    )


def reading_of_check(check: Expression) -> Reading:
    return reading_of(check.text, check.names, is_check=True)


def quoted_in(source: str) -> set[str]:
    """All that Python code could ask a dict for by name."""
    return set(_QUOTED.findall(source))


def written_by(plans: Iterable[Plan]) -> set[str]:
    return {name for plan in plans for node in plan.nodes.values() for name in fields_written(plan, node)}


def withheld(plans: Sequence[Plan], columns: Collection[str], readings: Iterable[Reading]) -> list[str]:
    """Those of `columns` that the graph must not get. Raises `StudioError` if it may need one of them."""
    written, read, compared = written_by(plans), set[str](), set[str]()
    for reading in readings:
        own = {*reading.cells, *(name for name in reading.names if name not in written)}.intersection(columns)
        read |= own
        if reading.is_check and any(name in written or name not in columns for name in reading.names):
            compared |= own
    if not read or plans[0].inputs is not None:  # Only declared inputs enter, and to declare one is to name it.
        return []
    named = {name for plan in plans for name in _named(plan, written)}
    kept = [
        column
        for column in columns
        if column in read - named and (column in compared or any(any(_senders(plan, column)) for plan in plans))
    ]
    left = set(columns).difference(kept)
    for column in kept:
        is_fed = bool(left if column in compared else left & named)
        for plan in plans:
            takers = [] if is_fed else [node for node in _senders(plan, column) if not fields_read(plan, node)]
            for node in [*takers, *(node for node in plan.nodes.values() if column in _quoted_by(node))]:
                raise StudioError(
                    f"a score reads the column '{column}', and {node.path} may need it too. If it holds the right "
                    f"answers, list it under expect (in a batch: --expect). If it is for the graph, name it in a "
                    f"prompt, as {{{column}}}, or declare it in the graph's inputs"
                )
    return kept


def _named(plan: Plan, written: Collection[str]) -> Iterator[str]:
    yield from input_fields(plan)
    for node in plan.nodes.values():
        yield from (name for name in fields_read(plan, node) if name not in written)
        if node.sound_kind and any(edge.source == "ENTRY" for edge in node.incoming):
            yield node.sound_kind.usual_input(node)


def _senders(plan: Plan, column: str) -> Iterator[PlannedNode]:
    """The nodes that would put the column into a prompt without naming it."""
    for node in plan.nodes.values():
        if node.sound_kind and node.sound_kind.sends_all_fields(node):
            reach = fields_reaching(plan, node.path)
            if reach.open or column in reach.fields:
                yield node


def _quoted_by(node: PlannedNode) -> set[str]:
    if node.sound_kind is None or node.is_container or node.sound_kind.writes(node) is not None:
        return set()
    sources = [str(node.config.get("code", ""))]
    for need in node.sound_kind.needs(node):
        with suppress(StudioError):  # The run reports a file that is missing.
            sources += [read_bytes(need.file).decode(errors="replace")] if need.kind == "code" and need.file else []
    return quoted_in("\n".join(sources))
