"""Asks a person at the terminal, one question at a time."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import replace
from weakref import WeakKeyDictionary

from studio.base.files import parse_json
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.base.variables import as_text
from studio.cli.console import say
from studio.engine.execution.scope import Ask
from studio.runs.answers import as_answer
from studio.sdk.output import Answer, Question

_EDIT = "edit"


_reading: list[Future[bytes]] = []
"""A read cannot be cancelled. One that a timeout or a stop left behind must serve whoever next wants a line."""


def next_line(prompt: str) -> str:
    """As `input`, between two runs that may have asked questions."""
    if not _reading:
        return input(prompt)
    print(prompt, end="", file=sys.stderr, flush=True)
    return _taken(_reading[0].result())


def _read_line() -> Future[bytes]:
    def read(line: Future[bytes]) -> None:
        try:
            line.set_result(os.read(sys.stdin.fileno(), 65_536))
        except OSError:  # The terminal is gone.
            line.set_result(b"")

    if not _reading:
        _reading.append(Future())
        _reading[0].set_running_or_notify_cancel()
        threading.Thread(target=read, args=(_reading[0],), daemon=True).start()
    return _reading[0]


def _taken(data: bytes) -> str:
    _reading.clear()
    if not data:
        raise EOFError
    return data.decode(sys.stdin.encoding, "replace").rstrip("\r\n")


class Terminal:
    def __init__(self, hide_progress: Callable[[], AbstractContextManager[None]]) -> None:
        self._hide_progress = hide_progress
        self._turns: WeakKeyDictionary[object, asyncio.Lock] = WeakKeyDictionary()
        """By loop: each turn of a chat has its own."""

    async def ask(self, ask: Ask) -> Answer | None:
        """None after Ctrl+D, which leaves the run waiting."""
        async with self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            with self._hide_progress():
                say(f"\n{ask.span} asks: {ask.question.prompt}")
                try:
                    if ask.question.purpose == "approval":
                        return await self._approval(ask.question)
                    edits = await self._edits(ask.question)
                    return Answer(await self._value(ask.question), edits)
                except EOFError:
                    return None

    async def _approval(self, question: Question) -> Answer:
        approve, *_ = question.choices
        chosen = await self._value(replace(question, choices=[*question.choices, *[_EDIT][: len(question.editable)]]))
        if chosen == _EDIT:
            edits = await self._edits(question)
            say(as_text({**question.editable, **edits}))
            return replace(await self._approval(replace(question, editable={})), edits=edits)
        return Answer(chosen, reason="" if chosen == approve else await self._line("why (the model is told)"))

    async def _edits(self, question: Question) -> dict[str, Json]:
        edits = {}
        for key, value in question.editable.items():
            say(f"{key} is now:\n{as_text(value)}")
            while typed := await self._line(f"new {key} (Enter keeps it)"):
                try:
                    edits[key] = typed if isinstance(value, str) else parse_json(typed, key)
                    break
                except StudioError as error:
                    say(str(error))
        return edits

    async def _value(self, question: Question) -> Json:
        numbered = {str(number): choice for number, choice in enumerate(question.choices, 1)}
        while True:
            typed = await self._line("  ".join(f"{number}) {choice}" for number, choice in numbered.items()))
            try:
                return as_answer(typed if typed in question.choices else numbered.get(typed, typed), question).value
            except StudioError as error:
                say(str(error))

    async def _line(self, prompt: str) -> str:
        print(f"{prompt} > ".lstrip(), end="", file=sys.stderr, flush=True)
        return _taken(await asyncio.wrap_future(_read_line()))
