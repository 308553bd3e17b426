"""The stored runs that fit a filter, as a table that is read a page at a time, and their totals."""

import asyncio
import heapq
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal

from studio.base.code import in_thread
from studio.base.problems import StudioError, counted
from studio.editor.kit import theme
from studio.editor.kit.widgets import Index, plain_tooltip
from studio.editor.runs import figures as words
from studio.store.spending import Totals
from studio.store.store import Filter, Store
from studio.store.summary import RunSummary

_ROOT, _ROLE = QModelIndex(), Qt.ItemDataRole
_PAGE, _SORTED_PAGE = 100, 2000
_POLL_SECONDS, _SCROLLING_SECONDS, _REST_FOR_EACH_READING = 1, 0.1, 4


def _kind(run: RunSummary) -> str:
    return words.joined(
        run.rows is not None and counted(run.rows, "row"),
        run.mode != "live" and run.mode,
        run.served and (run.trigger or "served"),
        run.forked_from and "fork",
        run.partial and "with pins, or one node alone",
    )


def _reply(run: RunSummary) -> str:
    return " ".join(run.error[:400].split()) if run.error and run.status != "stopped" else run.reply


COLUMNS: dict[str, tuple[int, Callable[[RunSummary], str], Callable[[RunSummary], Any] | None]] = {
    "Started": (116, lambda run: words.clock_time(run.started), lambda run: run.started),
    "Graph": (90, lambda run: run.name, None),
    "Status": (84, lambda run: words.status_words(run.status), None),
    "Kind": (72, _kind, None),
    "Input": (0, lambda run: run.input, None),
    "Reply": (0, _reply, None),
    "Thread": (84, lambda run: run.thread, None),
    "Rating": (62, lambda run: words.joined(run.rating, run.comment), None),
    "Took": (62, lambda run: words.duration(run.seconds) if run.ended else "", lambda run: run.seconds),
    "Tokens": (64, lambda run: words.tokens(run.usage).replace("tokens", ""), lambda run: run.usage.tokens or 0),
    "Cost": (76, lambda run: words.cost(run.usage), lambda run: run.usage.cost or 0),
}
"""Title → its width or 0 for the spare room, its text, and what it sorts by if not the text."""
_TITLES = list(COLUMNS)


class RunLog(QAbstractTableModel):
    """The store is read on a thread, in steps so short that the window never waits long for the GIL."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.runs: list[RunSummary] = []
        self.totals: Totals | None = None
        self.is_read = False
        self.faults: dict[object, str] = {}
        self.shown = ("", "")
        """The run on the canvas, and its status if only this window knows it, as when it is paused."""
        self._has_more, self._wakeup, self._rest_until = False, asyncio.Event(), 0.0

    async def follow(self, store: Store, wanted: Filter, column: int, descending: bool) -> None:
        """Show these runs, and keep up with the store until cancelled."""
        self.totals, self.is_read, self._has_more, self.faults = None, False, False, {}
        self._wakeup.clear()
        newest: list[RunSummary] | None = None
        rest: Iterator[RunSummary] = iter(())
        summed, most, is_sorted = None, _SORTED_PAGE, (column, descending) != (0, True)

        async def read() -> None:
            nonlocal newest, rest, most
            wants_more = self._wakeup.is_set()
            self._wakeup.clear()
            head = await _take(found := await in_thread(lambda: store.find(wanted)))
            if is_sorted and (wants_more or head != newest):
                most *= 4 if wants_more else 1
                runs = await _first(most, head, found, column, descending)
                self._show(runs, has_more=len(runs) == most)
            elif head != newest:
                ids = [run.id for run in self.runs] if newest and len(head) == _PAGE else []
                if ids and head[-1].id in ids:
                    self._show(head + self.runs[ids.index(head[-1].id) + 1 :], has_more=self._has_more)
                else:
                    rest = found
                    self._show(head, has_more=len(head) == _PAGE)
            elif wants_more:
                self._show(self.runs + (page := await _take(rest)), has_more=len(page) == _PAGE)
            newest = head

        async def add_up() -> None:
            nonlocal summed
            while newest is None:
                await asyncio.sleep(0.05)
            if (head := newest) != summed:
                totals, found = Totals(), await in_thread(lambda: store.find(replace(wanted, ungrouped=True)))
                while await in_thread(lambda: totals.add(store, islice(found, _PAGE))):
                    while time.monotonic() < self._rest_until:
                        await asyncio.sleep(_SCROLLING_SECONDS)
                self.totals, summed = totals, head

        await asyncio.gather(self._repeat(read, self._wakeup), self._repeat(add_up, asyncio.Event()))

    def give_way(self) -> None:
        """The list is being scrolled, and the totals must not take turns with its painting."""
        self._rest_until = time.monotonic() + _SCROLLING_SECONDS

    async def _repeat(self, step: Callable[[], Awaitable[None]], wakeup: asyncio.Event) -> None:
        while True:
            began, before = time.monotonic(), (self.runs, self.totals, self.faults.pop(step, ""))
            try:
                await step()
            except StudioError as error:  # A store on another machine may be back soon.
                self.faults[step] = str(error)
            if not self.runs or before != (self.runs, self.totals, self.faults.get(step, "")):
                self.changed.emit()
            rest = max(_POLL_SECONDS, _REST_FOR_EACH_READING * (time.monotonic() - began))
            with suppress(TimeoutError):
                await asyncio.wait_for(wakeup.wait(), rest)

    def _show(self, runs: list[RunSummary], *, has_more: bool) -> None:
        """Rows that only come at the top or the end leave the selection alone."""
        old, new = [run.id for run in self.runs], [run.id for run in runs]
        before = new.index(old[0]) if old and old[0] in new else 0
        self._has_more, self.is_read = has_more, True
        if new[before : before + len(old)] != old:
            self.beginResetModel()
            self.runs = runs
            self.endResetModel()
        for first, count in ((0, before), (before + len(old), len(new) - before - len(old))):
            if count > 0 and len(self.runs) < len(runs):
                self.beginInsertRows(_ROOT, first, first + count - 1)
                self.runs = runs[: len(self.runs) + count]
                self.endInsertRows()
        self.runs = runs

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.runs)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(COLUMNS)

    def canFetchMore(self, parent: Index) -> bool:
        return self._has_more

    def fetchMore(self, parent: Index) -> None:
        self._wakeup.set()

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _ROLE.DisplayRole) -> Any:
        return _TITLES[section] if role == _ROLE.DisplayRole and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: Index, role: int = _ROLE.DisplayRole) -> Any:
        run, title = self.runs[index.row()], _TITLES[index.column()]
        if run.id == self.shown[0] and self.shown[1]:
            run = replace(run, status=self.shown[1])
        if role == _ROLE.DisplayRole:
            return " ".join(run.comment[:400].split()) if title == "Rating" and run.comment else COLUMNS[title][1](run)
        if role == _ROLE.ToolTipRole:
            return plain_tooltip({"Started": run.id, "Graph": run.file}.get(title) or COLUMNS[title][1](run))
        if role == _ROLE.DecorationRole and title == "Status":
            return theme.status_icon(words.status_look(run.status))
        if role == _ROLE.DecorationRole and title == "Rating" and run.rating:
            return theme.icon(f"thumb-{run.rating}-outline", "error" if run.rating == "down" else "success")
        if role == _ROLE.DecorationRole and title == "Input" and run.rows is not None:
            return theme.icon("chevron-right")
        if role == _ROLE.ForegroundRole and title == "Reply" and run.status == "failed":
            return theme.color("error")
        return theme.color("accent") if role == _ROLE.ForegroundRole and run.id == self.shown[0] else None


async def _take(found: Iterator[RunSummary]) -> list[RunSummary]:
    return await in_thread(lambda: list(islice(found, _PAGE)))


async def _first(
    most: int, page: list[RunSummary], found: Iterator[RunSummary], column: int, descending: bool
) -> list[RunSummary]:
    """The store has only one order, so any other takes a look at every run."""
    _, text, key = COLUMNS[_TITLES[column]]
    choose, runs = heapq.nlargest if descending else heapq.nsmallest, list[RunSummary]()
    while page:
        runs, page = runs + page, await _take(found)
        if len(runs) > 2 * most or not page:
            runs = await in_thread(partial(choose, most, runs, key or (lambda run: text(run).casefold())))
    return runs
