"""Asks a model for better instructions, and makes its answer fit to use."""

import re
from collections.abc import Mapping, Sequence

from studio.base.placeholders import placeholders
from studio.base.values import Json
from studio.base.variables import as_text, variable_names

_LONGEST_PART = 1500
_VARIABLE = re.compile(r"(?<!\$)\$\{(\w*)")


def question(instructions: str, examples: Sequence[Mapping[str, Json]]) -> str:
    parts = [f"An agent has these instructions:\n```\n{instructions}\n```", "This is how it did on some cases."]
    for number, example in enumerate(examples, 1):
        lines = (f"{label}: {as_text(text)[:_LONGEST_PART]}" for label, text in example.items() if text != "")
        parts.append("\n".join([f"Case {number}", *lines]))
    kept = f" Keep these exactly as they are: {', '.join(marks)}." if (marks := _marks(instructions)) else ""
    task = (
        "Work out why it lost points, and write instructions with which it would do better on new cases of this "
        f"kind. State general rules and facts that it needs, and do not copy the cases.{kept} "
        "Reply with the whole new instructions between two lines of ```."
    )
    return "\n\n".join([*parts, task])


def fitted(reply: str, old: str) -> str:
    """The instructions in `reply`, with every placeholder and var of `old`, and no other."""
    fenced = re.search(r"```(?:[\w-]*\n)?(.*)```", reply, re.S)
    text = (fenced[1] if fenced else re.sub(r"^\s*```[\w-]*|```\s*$", "", reply)).strip()
    if not text:
        return old
    names, known = variable_names(old), _marks(old)
    text = _VARIABLE.sub(lambda found: found[0] if found[1] in names else f"${found[0]}", text)
    for each in reversed(placeholders(text)):
        if str(each) not in known and not (text[: each.start].endswith("$") and each.field in names):
            text = f"{text[: each.start]}{{{each}}}{text[each.end :]}"
    for line in old.splitlines():
        if not set(_marks(line)) <= set(_marks(text)):
            text += f"\n{line}"
    return text


def _marks(text: str) -> list[str]:
    fields = [str(each) for each in placeholders(text) if not text[: each.start].endswith("$")]
    return list(dict.fromkeys([*fields, *(f"${{{name}}}" for name in variable_names(text))]))
