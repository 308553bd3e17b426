"""One or several nodes, or a template, as the subject of a form."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from studio import edits
from studio.base.names import DELEGATES
from studio.base.problems import Place, Problem, counted
from studio.base.values import Json
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.document.tree import with_fields
from studio.editor.forms.context import Arriving
from studio.editor.forms.notation import same, summary
from studio.editor.forms.schema import UNSET, Setting, settings_of, with_given
from studio.editor.forms.subject import Jump, Notice, Shown, Subject
from studio.editor.inspector.arriving import arriving_for
from studio.editor.inspector.context import GraphContext
from studio.editor.inspector.destinations import ONLY_HERE, Destination, Spot, View, read_setting, write_to_rule
from studio.editor.inspector.provenance import concerns, describe, given_keys, offers
from studio.editor.kit.wording import capitalized
from studio.editor.sessions.buffers import is_editable
from studio.editor.sessions.session import Session
from studio.editor.templates.field_renaming import rename_output, renamed_output, waiting_for_names
from studio.editor.window.window import Window
from studio.materialize.mentions import setting_schema
from studio.sdk.container import STRUCTURE_KEYS
from studio.sdk.plan import Origin, PlannedNode

_FIELDS = (
    Setting("@title", {"type": "string", "description": "Shown in place of the name."}, "rare", label="title"),
    Setting("@description", {"x-editor": "multiline", "description": "What it is for."}, "rare", label="description"),
    Setting("@sealed", {"type": "boolean", "description": "Exempt from all rules."}, "rare", label="sealed"),
)
_PURPOSE = Setting(
    "@description",
    {"x-editor": "multiline", "x-placeholder": "Tell the other agents what it is good for"},
    label="description",
)
_MOST_BEATEN = 4
_SHORT = 30
"""Up to this length, a value with vars is also shown with them replaced. A prompt has its preview."""

Step = tuple[Place, Callable[[Document], Document]]


def view_of(session: Session) -> View:
    location = session.location
    home = Place(location.file or session.path, f"@{location.template}" if location.template else "")
    return View(session.shown_plan, tuple(session.trail), home)


class NodeSubject(Subject, GraphContext):
    """Keeps the nodes as they were last shown, so that a late write goes where the user saw it would."""

    def __init__(self, window: Window, session: Session, find: Callable[[], Sequence[PlannedNode]]) -> None:
        super().__init__(window, session)
        self.context, self._find = self, find
        self.chosen = ""
        """The label of the destination that the user picked."""
        self._before: dict[tuple[str, str], dict[Spot, Json]] = {}
        """For each destination and key that was edited here, what was written there at first."""
        self.start_over()

    def start_over(self) -> None:
        self.update()
        self._before.clear()
        self.chosen = ONLY_HERE if self._has_own_rule() else ""

    def update(self) -> None:
        self.nodes, self.view = list(self._find()), view_of(self.session)
        self.destinations = self.view.destinations(self.nodes, self.session.document_of(self.view.home).templates)
        node, place = self.nodes[0], self.view.place_of(self.nodes[0])
        known = self.view.plan.problems if self.view.home.declaration else self.session.problems
        alone = len(self.nodes) == 1
        self.problems: list[Problem] = [each for each in known if alone and concerns(each, node, place)]

    @property
    def destination(self) -> Destination:
        return next((each for each in self.destinations if each.label == self.chosen), self.destinations[0])

    def is_behind(self) -> bool:
        return not self.session.plan_is_current or self.view.plan is not self.session.shown_plan

    def settings(self) -> Sequence[Setting]:
        """Those that all the nodes have."""
        kinds = dict.fromkeys(node.kind for node in self.nodes)
        first, *others = (settings_of(kind.Config) if kind else [] for kind in kinds)
        shared = [setting for setting in first if all(setting in other for other in others)]
        given: dict[str, None] = {}
        for node in self.nodes:
            written = self._written(Spot(self.view.place_of(node))) if len(self.nodes) == 1 else {}
            values = {**written, **dict.fromkeys(node.origins), **node.config}
            keys = given_keys(shared, values)
            given |= {key: None for key in keys if node.body is None or key.partition(".")[0] not in STRUCTURE_KEYS}
        if others:
            given = {key: None for key in given if any(key.startswith(f"{setting.key}.") for setting in shared)}
        own = [each for each in with_given(map(waiting_for_names, shared), given) if each.key != DELEGATES]
        if not is_editable(self.nodes[0].place):
            return own
        if self.view.parent(self.nodes[0]).delegates or self.nodes[0].is_member:
            return [_PURPOSE, *own, *(each for each in _FIELDS if each.key != _PURPOSE.key)]
        return [*own, *_FIELDS]

    def has_conversation(self) -> bool:
        return all(node.is_member for node in self.nodes)

    def shown(self, key: str) -> Shown:
        if key.startswith("@"):
            return self._shown_field(key[1:])
        stacks = [offers(node, key) for node in self.nodes]
        owns = [read_setting(self._written(self._spot(node, key)), key) for node in self.nodes]
        resettable = any(
            read_setting(self._written(self.destination.spot(node)), key) is not UNSET for node in self.nodes
        )
        values = [stack[0].value if stack else own for stack, own in zip(stacks, owns, strict=True)]
        if isinstance(values[0], Mapping) and any(each.key == key and each.by_entry for each in self._own_settings()):
            return Shown(problem=self._problem(key))  # Its entries have rows of their own.
        mixed = not all(same(value, values[0]) for value in values)
        inherited = [each for each in stacks[0] if not self._is_at(self.destination.spot(self.nodes[0]), each)]
        return Shown(
            value=UNSET if mixed else values[0],
            own=owns[0] if all(same(own, owns[0]) for own in owns) else UNSET,
            resettable=resettable,
            inherits=bool(inherited) or mixed,
            mixed=mixed,
            source=self._source(stacks),
            beaten=self._beaten(stacks),
            notices=[
                *self._expansion(key, values[0], mixed),
                *self._overruling(key, stacks, owns),
                *self._ruling(key, values[0]),
            ],
            problem=self._problem(key),
        )

    def write(self, key: str, value: Json, merge: str) -> None:
        label = f"{'Reset' if value is UNSET else 'Set'} {key.removeprefix('@')}"
        if key.startswith("@"):
            places = [self.view.place_of(node) for node in self.nodes]
            self._apply(label, [(place, partial(self._set_field, place, key[1:], value)) for place in places], merge)
        else:
            spots = dict.fromkeys(
                self.destination.spot(node) if value is UNSET else self._spot(node, key) for node in self.nodes
            )
            before = {spot: read_setting(self._written(spot), key) for spot in spots}
            self._before.setdefault((self.destination.label, key), before)
            steps = [(spot.place, partial(spot.write, key=key, value=value)) for spot in spots]
            if renamed := self._renamed_output(key, value):
                rename_output(self.window.workspace, self.session, *renamed, partial(self._apply, label, steps, ""))
            else:
                self._apply(label, steps, merge)

    def _spot(self, node: PlannedNode, key: str) -> Spot:
        """Typing edits the value in effect, so that a value which a rule hides is not lost unseen."""
        spot, stack = self.destination.spot(node), offers(node, key)
        if spot.path or not stack or stack[0].kind != "override":
            return spot
        if is_editable(stack[0].place):
            return Spot(replace(stack[0].place, key=""))
        return self.view.exact(self.view.trail[0], node)

    def _renamed_output(self, key: str, value: Json) -> tuple[str, str] | None:
        node = self.nodes[0]
        was = read_setting(node.config, key)
        was = getattr(node.settings, key, None) if was is UNSET else was
        return renamed_output(setting_schema(node.kind, key), key, was, value) if node.kind else None

    # What the widgets may know

    def place(self) -> Place:
        return self.destination.spot(self.nodes[0]).place

    def container(self) -> PlannedNode:
        spot = self.destination.spot(self.nodes[0])
        parent = self.view.parent(self.nodes[0])
        if parent.body and parent.body.nodes_place.file == spot.place.file:
            return parent
        # Names resolve in the file where they are written, which is not the module's.
        inside = (each for each in reversed(self.view.holders(self.nodes[0])) if each.body)
        return next((each for each in inside if each.body and each.body.nodes_place.file == spot.place.file), parent)

    def outer_resources(self) -> Collection[str]:
        holders = (self.view.plan.root, *self.view.holders(self.nodes[0]))
        is_ruled = any(each.place.rule is not None for stack in self.nodes[0].origins.values() for each in stack)
        return {name for each in holders if each.body and is_ruled for name in each.body.resources}

    def targets(self) -> Sequence[str]:
        return [edge.target for edge in self.nodes[0].outgoing]

    def tool_names(self) -> Mapping[str, str]:
        kind = self.nodes[0].sound_kind
        return {"*": "all tools", **((kind.known_tools(self.nodes[0]) if kind else None) or {})}

    def arriving(self, key: str) -> Arriving:
        return arriving_for(self.view, self.nodes, key, self.last_values(self.nodes[0].path))

    def last_failure(self, key: str, value: Json) -> str:
        return self.session.runs.last_failure(self.nodes[0].path, key, value)

    # Provenance

    def _own_settings(self) -> Sequence[Setting]:
        kind = self.nodes[0].kind
        return settings_of(kind.Config) if kind else ()

    def _written(self, spot: Spot) -> Mapping[str, Json]:
        return spot.written(self.session.document_of(spot.place)) if is_editable(spot.place) else {}

    def _is_at(self, spot: Spot, origin: Origin) -> bool:
        return is_editable(spot.place) and spot.holds(self.session.document_of(spot.place), origin.place)

    def _has_own_rule(self) -> bool:
        spot = self.view.only_here(self.nodes[0])
        return bool(spot.path and self._written(spot))

    def _words(self, origin: Origin, node: PlannedNode) -> str:
        here = self.view.only_here(node)
        if self._is_at(here, origin):
            return "only here" if here.path else "this template" if origin.kind == "template" else "this node"
        return describe(origin, self.view.home)

    def _jump(self, origin: Origin, node: PlannedNode, text: str, tone: str) -> Jump:
        is_here = origin.place.rule is None and self._is_at(self.view.only_here(node), origin)
        command = None if is_here or not is_editable(origin.place) else partial(self._reveal, origin.place)
        return Jump(
            text, command, tone if command else "muted", f"{self._words(origin, node)}: {summary(origin.value, 400)}"
        )

    def _reveal(self, place: Place) -> None:
        self.window.workspace.attempt(lambda: self.session.reveal(place))

    def _source(self, stacks: Sequence[Sequence[Origin]]) -> Jump | None:
        pairs = [(stack[0], node) for stack, node in zip(stacks, self.nodes, strict=True) if stack]
        words = {self._words(*pair) for pair in pairs}
        if len(words) != 1 or len(pairs) != len(stacks):
            return None
        (winner, node), origin = pairs[0], words.pop()
        if origin in ("this node", "this template"):
            return None
        text = "← " + re.sub(r"^(template|module) ", "", origin)
        jump = self._jump(winner, node, text, "accent" if winner.place.rule is None else "highlight")
        if len({origin.place for origin, _ in pairs}) > 1:
            return Jump(jump.text, tone="muted")
        return jump

    def _beaten(self, stacks: Sequence[Sequence[Origin]]) -> list[Jump]:
        node = self.nodes[0]
        return [
            self._jump(origin, node, f"beats {self._words(origin, node)}: {summary(origin.value)}", "muted")
            for origin in (stacks[0][1 : 1 + _MOST_BEATEN] if len(stacks) == 1 else ())
        ]

    def _expansion(self, key: str, value: Json, mixed: bool) -> list[Notice]:
        if mixed or value is UNSET or len(self.nodes) > 1 or not variable_names(value) or len(str(value)) > _SHORT:
            return []
        resolved = read_setting(self.nodes[0].config, key)
        return (
            [] if resolved is UNSET or same(resolved, value) else [Notice(f"= {summary(resolved, 90)}", tone="muted")]
        )

    def _problem(self, key: str) -> Notice | None:
        return next((Notice.of(each) for each in self.problems if each.place.key == key), None)

    def _overruling(self, key: str, stacks: Sequence[Sequence[Origin]], owns: Sequence[Json]) -> list[Notice]:
        """Says so if an edit that was just made has no effect on these nodes."""
        if (self.destination.label, key) not in self._before or self.is_behind():
            return []
        lost = {
            node: (stack[0] if stack else None, own)
            for node, stack, own in zip(self.nodes, stacks, owns, strict=True)
            if own is not UNSET and not (stack and self._is_at(self._spot(node, key), stack[0]))
        }
        if not lost:
            return []
        node, (winner, own) = next(iter(lost.items()))
        if node.sealed and self.destination.spot(node).path:
            return [Notice("This has no effect: the node is sealed, and “only here” is a rule.")]
        if winner is None:
            return []
        words = self._words(winner, node)
        who = "Its own value" if words in ("only here", "this node") else capitalized(words)
        where = f"on {len(lost)} of {len(self.nodes)} nodes" if len(self.nodes) > 1 else "here"
        jumps = []
        if winner.kind == "override" and is_editable(winner.place):
            jumps.append(Jump("Change the rule", partial(self._move_to_rule, key, own, winner.place, list(lost))))
        if winner.kind == "override" and words != "only here" and not self.view.home.declaration:
            jumps.append(Jump("Make an exception", partial(self._make_exception, key, own, list(lost))))
        return [Notice(f"{who} overrides this {where}, so “{summary(own, 30)}” has no effect.", jumps)]

    def _ruling(self, key: str, value: Json) -> list[Notice]:
        """Says so where typing would change a rule that other nodes go by too."""
        rule = self._spot(self.nodes[0], key).place
        won = next((each.won for each in self.view.plan.rules if each.place == rule), ())
        others = len(set(won) - {node.path for node in self.nodes})
        if not others:
            return []
        is_possible = not self.view.home.declaration and value is not UNSET
        only = Jump("Only here", partial(self._make_exception, key, value, self.nodes))
        text = f"Edits change the rule, and so {counted(others, 'other node')}."
        return [Notice(text, [only] if is_possible else [], "muted")]

    # Writing

    def _taking_back(self, key: str, nodes: Sequence[PlannedNode]) -> list[Step]:
        """Steps that restore what was written before the edit that had no effect."""
        before = self._before.pop((self.destination.label, key), {})
        spots = dict.fromkeys(self._spot(node, key) for node in nodes)
        return [(spot.place, partial(spot.write, key=key, value=before[spot])) for spot in spots if spot in before]

    def _move_to_rule(self, key: str, value: Json, rule: Place, nodes: Sequence[PlannedNode]) -> None:
        step = (rule, partial(write_to_rule, rule=rule, key=key, value=value))
        self._apply(f"Set {key} in the rule", [step, *self._taking_back(key, nodes)], "")

    def _make_exception(self, key: str, value: Json, nodes: Sequence[PlannedNode]) -> None:
        """Nothing beats the last override of the root."""
        spots = [self.view.exact(self.view.trail[0], node) for node in nodes]
        steps = [(spot.place, partial(spot.write_last, key=key, value=value)) for spot in spots]
        self._apply(f"Override {key} here", [*self._taking_back(key, nodes), *steps], "")

    def _apply(self, label: str, steps: Sequence[Step], merge: str) -> None:
        edited: dict[Path | None, Document] = {}
        for place, step in steps:
            edited[place.file] = step(edited.get(place.file) or self.session.document_of(place))
        self.session.apply(label, *edited.values(), merge=merge)

    def _shown_field(self, name: str) -> Shown:
        places = [self.view.place_of(node) for node in self.nodes]
        owns = [(self.session.document_of(at).declaration(at.declaration) or {}).get(name, UNSET) for at in places]
        values = [node.sealed or UNSET for node in self.nodes] if name == "sealed" else owns
        if any(not same(value, values[0]) for value in values):
            return Shown(resettable=True, mixed=True)
        shown = replace(Shown.plain(owns[0]), value=values[0])
        return shown if self.view.is_local(self.nodes[0]) else replace(shown, source=Jump("for all uses", tone="muted"))

    @staticmethod
    def _set_field(place: Place, name: str, value: Json, document: Document) -> Document:
        inherited = (document.declaration(key) or {} for key in document.template_chain(place.declaration)[1:])
        if value is False and any(template.get(name) for template in inherited):
            return with_fields(document, place.declaration, {name: False})
        return edits.set_field(document, place.declaration, name, None if value is UNSET else value)
