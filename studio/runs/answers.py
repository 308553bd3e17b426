"""Answers for barriers that are given beforehand, or by a function."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from studio.base.code import call_function
from studio.base.problems import StudioError, suggestion
from studio.base.values import Json
from studio.engine.execution.scope import Ask, Responder
from studio.sdk.output import Answer, Question

Answers: TypeAlias = Mapping[str, Json] | Callable[[Ask], Any]
"""A barrier's name or path, or `*` → the answers that it takes in turn. Or a function that is given each `Ask`."""

UNATTENDED_SECONDS = 60
"""With nobody to ask, a timeout this near is waited out. For a later one the run ends as waiting, its clock running."""

_YES_WORDS, _NO_WORDS = ("yes", "y", "approve", "true"), ("no", "n", "reject", "false")


def make_responder(
    answers: Answers | None,
    person: Responder | None = None,
    *,
    taken: Mapping[str, int] = {},
    waits: float = UNATTENDED_SECONDS,
) -> Responder:
    """Takes from `answers` while they last, and then asks `person`. `taken` is how many each path has already had."""
    script = None if answers is None or callable(answers) else _Script(answers, taken)

    async def respond(ask: Ask) -> Answer | None:
        if script and (given := await script.next_for(ask)):
            return as_answer(given[0], ask.question)
        if callable(answers) and (value := await call_function(answers, ask)) is not None:
            return as_answer(value, ask.question)
        if person and (answer := await person(ask)):
            return answer
        if ask.deadline is not None and ask.deadline - time.time() <= waits:
            await asyncio.Event().wait()
        return None

    return respond


async def assume_answer(ask: Ask) -> Answer | None:
    """Stands in for the person in an experiment: a barrier's default, else its first choice."""
    question = ask.question
    if question.purpose != "barrier":
        return None
    return question.default or (Answer(question.choices[0]) if question.choices else None)


def tidy_key(key: str) -> str:
    return ">".join(part.strip() for part in key.split(">"))


def answer_keys(path: str) -> list[str]:
    """Those under which answers for this node may be given, the most exact first, but for `*`."""
    names = path.split(">")
    return [">".join(names[start:]) for start in range(len(names))]


def as_answer(value: Json, question: Question) -> Answer:
    """A plain value, or `{"answer": …, "edit": {field: value}, "reason": …}`, or the edited fields alone; checked."""
    if isinstance(value, Mapping) and _is_spelled_out(value, question):
        chosen = value.get("answer", question.choices[0] if question.choices else "")
        value = Answer(chosen, value.get("edit") or {}, str(value.get("reason") or ""))
    elif isinstance(value, Mapping) and value.keys() & question.editable.keys():
        edits = {key: item for key, item in value.items() if key != "answer" or key in question.editable}
        return as_answer({**({"answer": value["answer"]} if "answer" in value else {}), "edit": edits}, question)
    answer = value if isinstance(value, Answer) else Answer(value)
    if not isinstance(answer.edits, Mapping):
        raise StudioError("the answer's 'edit' must be an object of fields")
    for key in answer.edits:
        if key not in question.editable:
            allowed = ", ".join(question.editable) or "none"
            raise StudioError(f"the answer edits '{key}', but the fields that may be edited are: {allowed}")
    return replace(answer, value=_choice(answer.value, question.choices)) if question.choices else answer


def _is_spelled_out(value: Mapping[str, Json], question: Question) -> bool:
    """Where any value is an answer, an object is taken apart only if it has an `edit`."""
    if (
        question.choices
        and "answer" in value
        and (question.purpose == "approval" or not value.keys() & question.editable.keys())
    ):
        return value.keys() <= {"answer", "edit", "reason"}
    return "edit" in value and value.keys() <= {"answer", "edit"}


def _choice(value: Json, choices: Sequence[str]) -> str:
    if value in choices:
        return str(value)
    typed = str(value).strip().casefold()
    words = next((group for group in (_YES_WORDS, _NO_WORDS) if typed in group), ())
    for spellings in ((typed,), words):
        if len(fitting := [choice for choice in choices if choice.strip().casefold() in spellings]) == 1:
            return fitting[0]
    raise StudioError(f"the answer {value!r} is not one of: {', '.join(choices)}{suggestion(typed, choices)}")


class _Script:
    def __init__(self, answers: Mapping[str, Json], taken: Mapping[str, int]) -> None:
        if not isinstance(answers, Mapping):
            raise StudioError("answers must be an object that maps a barrier's name or path, or *, to a list")
        self._answers = {
            tidy_key(key): given if isinstance(given, list | tuple) else [given] for key, given in answers.items()
        }
        self._taken = Counter(taken)

    async def next_for(self, ask: Ask) -> Sequence[Json]:
        """The next answer as a list of one, or an empty one. The most exact key decides."""
        keys = answer_keys(ask.path)
        if ask.question.purpose not in ("repeat", "again"):  # Consent to repeat side effects is never given in passing.
            keys.append("*")
        given = next((self._answers[key] for key in keys if key in self._answers), ())
        if len(given) > self._taken[ask.path]:
            for item in ask.earlier_items:  # The items of a map take their answers in order, not as they arrive.
                await item.wait()
        self._taken[ask.path] += 1
        return given[self._taken[ask.path] - 1 : self._taken[ask.path]]
