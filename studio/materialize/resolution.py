"""Decides each setting of a node among the offers for it, and keeps the losers."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from studio.base.names import DELEGATES
from studio.base.problems import Place, StudioError
from studio.base.variables import substitute
from studio.document.text_files import with_files_replaced
from studio.materialize.binding import Binder, is_plain, keep_marks
from studio.materialize.declarations import Layers, Offer
from studio.materialize.rules import Rule, by_strength
from studio.materialize.scopes import Scope
from studio.materialize.validation import complaints, config_keys, is_verbatim
from studio.sdk.container import Container
from studio.sdk.node import Node, takes_delegates
from studio.sdk.plan import Origin, PlannedResource

_LISTS = ("nodes", "edges")
_ABSENT: Any = object()


@dataclass(eq=False, slots=True)
class Resolved:
    """The settings of every node that has the same layers, rules and scope."""

    rules: Sequence[Rule]
    config: dict[str, Any] = field(default_factory=dict)
    settings: Any = None
    origins: dict[str, Sequence[Origin]] = field(default_factory=dict)
    winners: dict[str, Offer] = field(default_factory=dict)
    """For each key of `origins`, the offer that won."""
    faults: list[tuple[str, Place | None]] = field(default_factory=list)
    """Messages and their places; None is the node's own."""
    shared_memories: Sequence[PlannedResource] = ()
    text_size: int = 0
    texts: dict[tuple[str, Path], str | None] = field(default_factory=dict)
    """What each `$file` held, by its name and folder. None if it could not be read."""
    shareable: bool = True
    taken: bool = False
    """Whether a node already has this result, which matters if it is not shareable."""

    def winner_for(self, key: str, entry: str) -> Offer:
        """The offer that gave one entry of a key."""
        return self.winners.get(f"{key}.{entry}") or self.winners.get(key) or self._any_under(key)

    def _any_under(self, key: str) -> Offer:
        return next(offer for offer in self.winners.values() if offer.key == key)


TextReader = Callable[[str, Path], str]


def resolve(layers: Layers, rules: Sequence[Rule], scope: Scope, read: TextReader = lambda *_: "") -> Resolved:
    return _Resolution(layers, rules, scope).run(read)


class _Resolution:
    def __init__(self, layers: Layers, rules: Sequence[Rule], scope: Scope) -> None:
        self._layers = layers
        self._kind = layers.kind or Node
        self._is_container = issubclass(self._kind, Container)
        self._lists = _LISTS if self._is_container else (DELEGATES,) if takes_delegates(self._kind) else ()
        self._scope = scope
        self._result = Resolved(rules)
        self._values: dict[str, Any] = {}
        self._binder = Binder()
        # The user's own node type may change its config, so its nodes get a copy each.
        self._copies = not self._kind.__module__.startswith("studio.")

    def run(self, read: TextReader) -> Resolved:
        self._read = read
        result = self._result
        stacks: dict[str, list[Offer]] = {}
        dotted = set()
        for offer in by_strength(self._layers.offers, result.rules, self._kind):
            stacks.setdefault(offer.key, []).append(offer)
            if offer.entry:
                dotted.add(offer.key)
        for key, stack in stacks.items():
            if key in dotted:
                self._merge(key, stack)
            else:
                self._record(key, stack)
                self._take(key, stack[-1])
        if self._layers.kind:
            self._validate()
        result.shared_memories, result.text_size = self._binder.shared_memories, self._binder.text_size
        result.shareable = not (self._binder.made_objects or self._copies)
        return result

    def _record(self, key: str, stack: Sequence[Offer]) -> None:
        self._result.origins[key] = [offer.origin for offer in reversed(stack)]
        self._result.winners[key] = stack[-1]

    def _take(self, key: str, offer: Offer) -> None:
        if key not in self._lists:
            shown, value = self._bound(offer)
            self._result.config[key] = shown
            if value is not _ABSENT:
                self._values[key] = value

    def _bound(self, offer: Offer) -> tuple[Any, Any]:
        value = offer.origin.value
        if self._is_container and offer.key == "resources":
            return value, value  # Its vars are replaced on opening.
        if offer.plain is None:
            offer.plain = is_plain(value)
        if offer.plain and not self._copies:
            return value, value
        scope = offer.scope or self._scope
        try:
            if offer.key not in ("source", "vars"):
                value = with_files_replaced(value, lambda name: self._text(name, offer.unit.folder))
            if is_verbatim(self._kind.Config, offer.key):
                return value, value
            if self._is_container and offer.key == "source" and not offer.entry and isinstance(value, dict):
                variables = scope.vars_for(offer.unit)
                source = {key: item if key == "graph" else substitute(item, variables) for key, item in value.items()}
                return source, source
            holds_data = offer.key in ("attributes", "vars")
            return self._binder.bind(value, offer.unit, scope, None if holds_data else self._scope)
        except StudioError as error:
            self._result.faults.append((str(error), offer.origin.place))
            return value, _ABSENT

    def _text(self, name: str, folder: Path) -> str:
        self._result.texts[name, folder] = None
        text = self._result.texts[name, folder] = self._read(name, folder)
        return text

    def _merge(self, key: str, stack: list[Offer]) -> None:
        """Combine whole and dotted offers: the strongest whole one, and the dotted ones that it leaves standing."""
        wholes = [offer for offer in stack if not offer.entry]
        if wholes:
            self._record(key, wholes)
            self._take(key, wholes[-1])
        elif isinstance(default := self._default(key), dict):
            self._result.config[key] = self._values[key] = copy.deepcopy(default)
        for entry in sorted(dict.fromkeys(offer.entry for offer in stack if offer.entry), key=len):
            rivals = [
                offer for offer in stack if offer.entry == entry[: len(offer.entry)] and self._speaks(offer, entry)
            ]
            winner = rivals[-1]
            if winner.origin.kind == "default":
                rivals = [offer for offer in rivals if offer.entry == entry or self._holds(offer, entry)]
            elif winner.entry != entry and not self._holds(winner, entry) and winner.origin.kind != "override":
                # A default fills an entry that the node and its templates left out.
                defaults = [offer for offer in rivals if offer.entry == entry and offer.origin.kind == "default"]
                rivals = defaults or rivals
            self._record(".".join((key, *entry)), rivals)
            if rivals[-1].entry == entry:
                self._set_entry(rivals[-1])

    def _speaks(self, offer: Offer, entry: tuple[str, ...]) -> bool:
        return offer.entry == entry or offer.origin.kind != "default" or self._holds(offer, entry)

    def _holds(self, offer: Offer, entry: tuple[str, ...]) -> bool:
        value = offer.origin.value
        if isinstance(value, str) and offer is self._result.winners.get(offer.key):
            value = self._result.config.get(offer.key)  # A lone ${NAME} may stand for an object.
        for name in entry[len(offer.entry) :]:
            if not isinstance(value, dict) or name not in value:
                return False
            value = value[name]
        return True

    def _set_entry(self, offer: Offer) -> None:
        shown, value = self._bound(offer)
        try:
            if offer.key in self._lists:
                raise StudioError(f"'{offer.key}' is a list, so a dotted key cannot set part of it")
            config = self._result.config
            config[offer.key] = _with_entry(config.get(offer.key), offer.key, offer.entry, shown)
            if value is not _ABSENT:
                self._values[offer.key] = _with_entry(self._values.get(offer.key), offer.key, offer.entry, value)
        except StudioError as error:
            self._result.faults.append((str(error), offer.origin.place))

    def _default(self, key: str) -> Any:
        name = config_keys(self._kind.Config).get(key)
        return self._kind.Config.model_fields[name].default if name else None

    def _validate(self) -> None:
        result, model = self._result, self._kind.Config
        unbound = set(result.config) - set(self._values)
        try:
            settings = model.model_validate(self._values)
        except ValidationError as error:
            for path, _, message, _ in complaints(error, model, f"the type '{self._layers.type_name}'"):
                if not path or path[0] not in unbound:
                    result.faults.append((message, self._place_of(path)))
        else:
            if not result.faults:
                result.settings = keep_marks(settings, self._values) if self._binder.replaced_vars else settings

    def _place_of(self, path: Sequence[str]) -> Place | None:
        for length in range(len(path), 0, -1):
            if offer := self._result.winners.get(".".join(path[:length])):
                return offer.origin.place
        return next((offer.origin.place for offer in self._result.winners.values() if offer.key in path[:1]), None)


def _with_entry(holder: Any, name: str, entry: Sequence[str], value: Any) -> Mapping[str, Any]:
    if holder is None:
        holder = {}
    if not isinstance(holder, dict):
        raise StudioError(f"'{name}' is not an object, so it has no entry '{entry[0]}'")
    first, *rest = entry
    return {**holder, first: _with_entry(holder.get(first), first, rest, value) if rest else value}
