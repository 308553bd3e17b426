"""A rule as the subject of two forms: which nodes it selects, and what it sets."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from studio import edits
from studio.base.problems import Place, Problem
from studio.base.values import Json
from studio.document.spec import SelectorSpec
from studio.document.tree import changed
from studio.editor.forms import assist
from studio.editor.forms.assist import Completion
from studio.editor.forms.base import Editor
from studio.editor.forms.context import Arriving, FormContext
from studio.editor.forms.scalars import TextEditor
from studio.editor.forms.schema import UNSET, Setting, Tier, kind_of, settings_of, with_given
from studio.editor.forms.subject import Notice, Shown, Subject
from studio.editor.inspector.arriving import arriving_at
from studio.editor.inspector.context import GraphContext
from studio.editor.inspector.destinations import changes_for, read_setting, write_to_rule
from studio.editor.inspector.provenance import given_keys
from studio.editor.rules.completion import PathCompleter
from studio.editor.rules.path_field import PathEditor
from studio.editor.rules.report import Rule, owners_of
from studio.editor.sessions.session import Session
from studio.editor.templates.catalog import offered_types
from studio.editor.templates.field_renaming import rename_output, renamed_output, waiting_for_names
from studio.editor.window.window import Window
from studio.materialize.config_schema import schema_of
from studio.sdk.node import Node
from studio.sdk.plan import Plan, PlannedNode
from studio.sdk.registry import node_types, type_names

_SAMPLE = 200
"""Of this many matches, the types and arriving fields are looked at."""
_PARTS: dict[str, tuple[Tier, dict[str, Json]]] = {
    "path": ("common", {"type": "string"}),
    "type": ("common", {"x-placeholder": "any type"}),
    "name": ("common", {"x-placeholder": "any name"}),
    "template": ("common", {"x-placeholder": "any template"}),
    "name_regex": ("rare", {"type": "string"}),
    "where": ("rare", {"x-editor": "expression", "x-placeholder": 'name != "judge"'}),
    "exact": ("rare", {"type": "boolean"}),
}


class Reach:
    """What a rule can select in one plan. Each part is worked out once, when first needed."""

    def __init__(self, plan: Plan, place: Place) -> None:
        self.plan = plan
        self.owners = owners_of(plan, place)
        self.completers = {exact: PathCompleter(self.owners, exact=exact) for exact in (False, True)}

    @cached_property
    def known(self) -> dict[str, dict[str, str]]:
        """For `type`, `name` and `template`: each word that selects something, and how many nodes."""
        nodes = [node for owner in self.owners for node in owner.walk()]
        types = Counter(dict.fromkeys(offered_types(self.plan), 0))
        for kind, count in Counter(node.kind for node in nodes).items():
            types.update(dict.fromkeys(type_names(kind) - {"node"} if kind else (), count))
        counters = {
            "type": types,
            "name": Counter(node.name for node in nodes),
            "template": Counter(name for node in nodes for name in node.templates),
        }
        return {key: {word: f"{count}×" for word, count in found.most_common()} for key, found in counters.items()}


class WrittenRule(GraphContext):
    """One rule of a tab, read from its document."""

    def __init__(self, window: Window, session: Session, place: Place) -> None:
        super().__init__(window, session)
        self.at = place
        self.matches: Sequence[str] = ()
        self._reach: Reach | None = None

    @property
    def rule(self) -> Rule:
        rules, index = self.session.document_of(self.at).rules(self.at.declaration), self.at.rule or 0
        return rules[index] if index < len(rules) else {}

    @property
    def selector(self) -> dict[str, Json]:
        return dict(self.rule.get("select") or {})

    @property
    def reach(self) -> Reach:
        if self._reach is None or self._reach.plan is not self.session.shown_plan:
            self._reach = Reach(self.session.shown_plan, self.at)
        return self._reach

    def sample(self) -> list[PlannedNode]:
        nodes = self.reach.plan.nodes
        return [nodes[path] for path in self.matches[:_SAMPLE] if path in nodes]

    def problems(self) -> list[Problem]:
        return [each for each in self.session.problems if each.place.rule is not None and self._is_here(each.place)]

    def update(self, label: str, changes: Mapping[str, Json], merge: str = "") -> None:
        document = edits.update_rule(self.session.document_of(self.at), self.at.declaration, self.at.rule or 0, changes)
        self.session.apply(label, document, merge=merge)

    def place(self) -> Place:
        return self.at

    def container(self) -> PlannedNode:
        return next(iter(self.reach.owners), self.reach.plan.root)

    def arriving(self, key: str) -> Arriving:
        paths = [node.path for node in self.sample()[:20] if node.body is None]
        return arriving_at(self.reach.plan, *paths) if paths else Arriving()

    def _is_here(self, place: Place) -> bool:
        return replace(place, key="") == self.at


class NamesEditor(TextEditor):
    """One name, or several with commas between them."""

    def __init__(self, setting: Setting, known: Callable[[], Mapping[str, str]]) -> None:
        super().__init__(setting, FormContext())
        self._known = known
        self.box.offers_on_click = True

    def value(self) -> Json:
        names = [name.strip() for name in self.text().replace("，", ",").split(",") if name.strip()]
        return names[0] if len(names) == 1 else names

    def written(self, value: Json) -> str:
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    def complete(self, before: str, asked: bool) -> Completion | None:
        typed = before.rpartition(",")[2].lstrip()
        return assist.completion(typed, self._known(), everything=asked) if before or asked else None


class WhereContext(FormContext):
    def arriving(self, key: str) -> Arriving:
        return Arriving(dict.fromkeys(("name", "type", "path"), "of the node"), open=False)


class SelectorSubject(Subject):
    context = WhereContext()

    def __init__(self, rule: WrittenRule) -> None:
        self._rule = rule

    def settings(self) -> Sequence[Setting]:
        described = schema_of(SelectorSpec)["properties"]
        parts = [
            Setting(key, {**schema, "description": described[key]["description"]}, tier, inline=True)
            for key, (tier, schema) in _PARTS.items()
        ]
        title = Setting("title", {"type": "string", "description": "Shown in the list of rules."}, "rare", inline=True)
        return [*parts, title, *with_given((), self._rule.selector.keys() - _PARTS)]

    def shown(self, key: str) -> Shown:
        value = (self._rule.rule if key == "title" else self._rule.selector).get(key)
        return Shown.plain(UNSET if value is None else value)

    def write(self, key: str, value: Json, merge: str) -> None:
        if value is False or (isinstance(value, str) and not value.strip()):
            value = UNSET
        if key == "title":
            self._rule.update("Set the rule's title", {"title": None if value is UNSET else value}, merge)
        else:
            selector = changed(self._rule.selector, changes_for({}, key, value))
            self._rule.update(f"Set the rule's {key}", {"select": selector or None}, merge)

    def special_editor(self, setting: Setting) -> Editor | None:
        rule = self._rule
        if setting.key == "path":
            return PathEditor(setting, lambda: rule.reach.completers[rule.selector.get("exact") is True])
        if setting.key in ("type", "name", "template"):
            return NamesEditor(setting, lambda: rule.reach.known[setting.key])
        return None


class SettingsSubject(Subject):
    def __init__(self, rule: WrittenRule) -> None:
        self.context = self._rule = rule

    def settings(self) -> Sequence[Setting]:
        """Those of the types that it matches, and those of other types that it sets already."""
        written = self._written()
        matched = [kind for kind, _ in Counter(node.kind for node in self._rule.sample()).most_common() if kind]
        heads = {key.partition(".")[0] for key in written}
        known: dict[str, Setting] = {}
        for kind in dict.fromkeys([*sorted(matched, key=_is_minor), *sorted(node_types().values(), key=_is_minor)]):
            for setting in settings_of(kind.Config):
                if kind in matched or not matched or setting.key in heads:
                    known.setdefault(setting.key, replace(setting, tier="optional", required=False))
        settings = list(map(waiting_for_names, known.values()))
        return with_given(settings, given_keys(settings, written))

    def shown(self, key: str) -> Shown:
        value = read_setting(self._written(), key)
        if isinstance(value, dict) and value and any(each.by_entry and each.key == key for each in self.settings()):
            value = UNSET  # Its entries have rows of their own.
        found = (Notice.of(each) for each in self._rule.problems() if each.place.key == key)
        # "Default model" is a value that a rule can give, and not the lack of one.
        is_resource = any(each.key == key and kind_of(each.schema) == "resource" for each in self.settings())
        shown = Shown.plain(value, next(found, None) if value is not UNSET else None)
        return replace(shown, inherits=is_resource or value is not UNSET)

    def write(self, key: str, value: Json, merge: str) -> None:
        session, at = self._rule.session, self._rule.at
        write = partial(session.apply, f"Set {key} in the rule", write_to_rule(session.document_of(at), at, key, value))
        schema = next((each.schema for each in self.settings() if each.key == key), {})
        if renamed := renamed_output(schema, key, read_setting(self._written(), key), value):
            rename_output(self._rule.window.workspace, session, *renamed, write)
        else:
            write(merge=merge)

    def _written(self) -> dict[str, Json]:
        return dict(self._rule.rule.get("set") or {})


def _is_minor(kind: type[Node]) -> bool:
    """Rules mostly retune agents, so their settings are offered first."""
    return not kind.kind_metadata.token_cost or bool(kind.names_nodes)
