"""Makes up an agent's reply for a dry run, so that the rest of the graph can work with it."""

import json
import random
from collections.abc import Collection, Mapping

from studio.plugins.agent.field_uses import Use, uses_in
from studio.plugins.agent.outputs import ObjectFormat, ReplyFormat, is_typed
from studio.plugins.agent.samples import LABEL, sample
from studio.sdk import Json, Plan
from studio.sdk.helpers import schema_fault, stack_of

_VARIANTS = 4
_OWN_CHOICES = {"const", "examples", "enum", "maximum", "exclusiveMaximum"}
_DEEPEST = 8


class MadeUpReply:
    """Values that conditions test change from round to round, which is what lets a cycle end."""

    def __init__(self, span: str, uses: Mapping[str, Use], fields: Collection[str]) -> None:
        frames = stack_of(span)
        self._span = span
        self._speaker = frames[-1].name
        self._round = sum(number - 1 for frame in frames for number in (*frame.rounds, frame.iteration or 1))
        self._in_map = any(frame.item for frame in frames)
        self._uses = uses
        self._fields = fields

    def text(self, reply_format: ReplyFormat) -> str:
        if reply_format.schemas is not None:
            values = {key: self._value(key, schema) for key, schema in reply_format.schemas.items()}
            return json.dumps(values, ensure_ascii=False)
        plain = f"{LABEL} A stand-in for the reply of {self._speaker}. No model was asked."
        use = self._use_of(next(iter(self._fields), "")) or Use()
        wanted = [str(value) for value in use.values if not isinstance(value, bool | list) and value != ""]
        is_number = any(isinstance(value, int | float) and not isinstance(value, bool) for value in use.values)
        return str(self._pick("", wanted if is_number else [*wanted, *_with_phrases(plain, use)]))

    def _use_of(self, key: str) -> Use | None:
        use = self._uses.get(key)
        return use.items if use and use.items and self._in_map else use  # The map makes the list.

    def _value(self, key: str, schema: Json) -> Json:
        use = self._use_of(key)
        if not is_typed(schema):
            return self._untyped(key, use or Use(), 0)
        if use is None and key in self._fields:
            return sample(schema, key)
        samples = [sample(schema, key, variant) for variant in range(max(_VARIANTS, len(schema.get("enum", ()))))]
        wanted = [*use.values, *_with_phrases(f"{LABEL} {key}", use)[:-1]] if use else []
        if use and (use.entries or use.items) and not schema.keys() - {"type", "description", "title"}:
            samples.insert(0, self._untyped(key, use, 0))
        options = [*samples, *wanted] if schema.keys() & _OWN_CHOICES else [*wanted, *samples]
        return self._pick(key, [each for each in options if not schema_fault(key, schema, each)] or samples)

    def _untyped(self, name: str, use: Use, depth: int) -> Json:
        if use.items and depth < _DEEPEST:
            return [self._untyped(f"{name} {number}", use.items, depth + 1) for number in (1, 2)]
        if use.entries and depth < _DEEPEST:
            return {key: self._untyped(key, inner, depth + 1) for key, inner in use.entries.items()}
        texts = [value for value in use.values if isinstance(value, str)]
        if use.values and not texts and not use.phrases:
            return self._pick(name, use.values)
        return self._pick(name, [*texts, *_with_phrases(f"{LABEL} {name}", use), *([""] if use.measured else [])])

    def _pick(self, name: str, options: list[Json]) -> Json:
        """In later rounds at random, so that every combination of several values comes up."""
        if self._round < 2:
            return options[self._round % len(options)]
        return random.Random(f"{self._span} {name}").choice(options)


def made_up_value(plan: Plan, path: str, field: str) -> Json:
    """For a node that a dry run does not execute, shaped as the rest of the graph uses it."""
    return json.loads(MadeUpReply(path, uses_in(plan), [field]).text(ObjectFormat({field: {}})))[field]


def _with_phrases(plain: str, use: Use) -> list[str]:
    return [*(f"{plain} {phrase}" for phrase in use.phrases), plain]
