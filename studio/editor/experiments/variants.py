"""Makes, edits and adopts an experiment's variants."""

import copy
from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtWidgets import QScrollArea, QWidget

from studio import edits
from studio.base.problems import StudioError, counted
from studio.base.values import Json, thaw
from studio.editor.experiments.desk import Desk
from studio.editor.experiments.form import Form, TickList, checked_name
from studio.editor.forms.context import FormContext
from studio.editor.forms.notation import summary
from studio.editor.forms.scalars import LooseEditor, MultilineEditor, TextEditor
from studio.editor.forms.schema import Setting
from studio.editor.forms.widgets import IconButton, Link, Menu
from studio.editor.inspector.prompt_files import may_change
from studio.editor.kit.dialogs import confirm
from studio.editor.kit.widgets import ElidedLabel, column, discard, holding, line_edit, row
from studio.editor.kit.wording import below_root, in_words
from studio.editor.rules.report import describe_selector, describe_settings
from studio.editor.sessions.session import Session
from studio.rows.experiments import adoption
from studio.rows.experiments.variants import agents_of, instructing, model_variant, planned, written_instructions
from studio.user.host import MODEL_VARIABLE, make_host
from studio.user.settings import load_settings

_MOST_AGENTS_LISTED = 60


def describe(variant: Mapping[str, Json]) -> str:
    parts = [f"{name} is {summary(value, 30)}" for name, value in variant.get("vars", {}).items()]
    parts += map(_sentence, variant.get("rules", ()))
    parts += [] if parts else [f"another {name}" for name in variant.get("resources", {})]
    return "; ".join(parts) or "the graph as it is"


def is_adopted(session: Session, variant: Mapping[str, Json]) -> bool:
    return is_a_change(variant) and adoption.is_adopted(session.document, session.plan, variant, session.open_documents)


def is_a_change(variant: Mapping[str, Json]) -> bool:
    return any(variant.get(key) for key in ("vars", "resources", "rules"))


def adopt(desk: Desk, name: str) -> None:
    """The variant stays in the experiment, so that undoing this loses nothing."""
    session, variant = desk.tab, desk.file.variants[name]
    session.commit_pending()
    adopted = adoption.adopted(session.document, variant, session.open_documents, partial(may_change, session))
    desk.workspace.activate(session)
    session.apply(f"Adopt {name}", *adopted)
    desk.workspace.notify(f"The changes of {name} are now in the graph. Undo takes them back.")


def make_first(desk: Desk, name: str) -> None:
    desk.edit(desk.file.with_keys(variants={name: {}} | desk.file.variants))


async def delete_variant(desk: Desk, name: str) -> None:
    desk.require_editable()
    if await confirm(desk.window, f"Delete the variant {name}?", "This cannot be undone.", "Delete"):
        desk.edit(desk.file.with_entry("variants", name, name, None))


async def from_rules(desk: Desk, current: int | None) -> None:
    """`current` is the graph's rule to tick first."""
    desk.require_editable()
    session = desk.tab
    session.commit_pending()
    if not (rules := list(session.document.rules())):
        raise StudioError("The graph has no rules of its own yet. Add one in the Rules panel, then try it here.")
    about = "The ticked rules move out of the graph and into a variant, so that it is tried with and without them."
    form = Form(desk.window, "A Variant from Rules", about, "Make the Variant")
    name = line_edit("Name", "with-rules")
    listed = TickList("Rules", (f"{n}  {each.get('title') or _sentence(each)}" for n, each in enumerate(rules, 1)))
    listed.tick(len(rules) - 1 if current is None else current)
    form.add("Name", name)
    form.add("Rules", listed)

    def commit() -> None:
        if not listed.ticked:
            raise StudioError("Tick at least one rule.")
        graph = session.document
        for index in reversed(listed.ticked):
            graph = edits.remove_rule(graph, "", index)
        moved = [{key: value for key, value in rules[at].items() if key != "enabled"} for at in listed.ticked]
        new_name = checked_name(name.text() or name.placeholderText(), "", desk.file.variants)
        planned(graph, {"rules": moved}, {}, session.open_documents)
        desk.edit(desk.file.with_entry("variants", "", new_name, {"rules": moved}))
        session.apply(f"Move {counted(len(moved), 'rule')} to {new_name}", graph)

    await form.ask(commit)


async def from_models(desk: Desk) -> None:
    desk.require_editable()
    session, saved = desk.tab, load_settings().models
    declared = session.document.resources()
    own = [each.name for each in session.fresh_plan().resources if each.kind and each.kind.role == "model"]
    names = list(dict.fromkeys([*(name for name in own if name in declared), *saved]))
    about = "Each model becomes a variant in which every agent asks it."
    form = Form(desk.window, "Variants from Models", about, "Make the Variants")
    listed, typed = TickList("Models", names), line_edit("Other models", "their names, with commas between")
    typed.setToolTip("They are asked on the default model's server.")
    if names:
        form.add("Models", listed)
    form.add("Others" if names else "Models", typed)

    def commit() -> None:
        models = {name: config for name, config in saved.items() if name not in declared}
        others = [each.strip() for each in typed.text().split(",") if each.strip()]
        models |= {name: _like_the_default(desk, name) for name in others if name not in names}
        if not (chosen := dict.fromkeys([*(names[at] for at in listed.ticked), *others])):
            raise StudioError("Tick or name at least one model.")
        file = desk.file
        for name in chosen:
            planned(session.document, variant := model_variant(name, models, session.plan), {}, session.open_documents)
            file = file.with_variant(name, variant)[0]
        desk.edit(file)

    await form.ask(commit)


def _like_the_default(desk: Desk, model_name: str) -> dict[str, Json]:
    """Its prices and fallback are the default model's own, so they stay behind."""
    default = make_host(desk.tab.path, model=desk.workspace.model).default_model
    name = default.resource.name if default else MODEL_VARIABLE
    config = load_settings().models.get(name, {})
    kept = {key: value for key, value in config.items() if not key.endswith("_price") and key != "fallback"}
    return kept | {"model_name": model_name}


async def edit_variant(desk: Desk, old_name: str = "") -> None:
    """Without a name it adds one, which begins with the instructions of the selected agents."""
    desk.require_editable()
    session = desk.tab
    about = "It is the graph with these changes. For any other setting, write a rule and make a variant from that."
    form = Form(desk.window, "Variant", about, "Save" if old_name else "Add", 680)
    name = line_edit("Name", desk.file.with_variant("variant", {})[1])
    name.setText(old_name)
    changes = _Changes(desk, desk.file.variants.get(old_name, {}))
    agents = agents_of(session.fresh_plan())
    selected = [node.path for node in session.selected_nodes if node.path in agents]
    for path in () if old_name else selected or list(agents) * (len(agents) == 1):
        changes.add_instructions(path)
    form.add("Name", name)
    form.fields.addRow(changes)
    form.fields.addRow(changes.links)

    def commit() -> None:
        new_name = checked_name(name.text() or name.placeholderText(), old_name, desk.file.variants)
        planned(session.document, variant := changes.variant(), {}, session.open_documents)
        desk.edit(desk.file.with_entry("variants", old_name, new_name, variant))

    await form.ask(commit)


class _Changes(QScrollArea):
    """A field for each var and each setting of a variant."""

    def __init__(self, desk: Desk, variant: Mapping[str, Json]) -> None:
        super().__init__(widgetResizable=True)
        self._session, self._original = desk.tab, variant
        self._variant = {"vars": {}, "rules": [], **copy.deepcopy(thaw(variant))}
        self._column = column(None, spacing=10)
        self.setWidget(holding(self._column))
        self.setMinimumHeight(260)
        self._agent = Link("Change an agent's instructions", self._offer_agents, icon="plus")
        self._var = Link("Change a var", self._offer_vars, icon="plus")
        self.links = row(self._agent, self._var, None, spacing=16)
        if not self._session.document.vars():
            self._var.hide()
        for name in self._variant["vars"]:
            self._add_field(f"The var {name}", self._variant["vars"], name)
        for rule in self._variant["rules"]:
            self._add_rule(rule)

    def variant(self) -> dict[str, Json]:
        made = self._variant | {"rules": [rule for rule in self._variant["rules"] if rule["set"]]}
        made = {key: value for key, value in made.items() if value}
        if made != self._original:  # It told of what the variant was before.
            made.pop("description", None)
        return made

    def add_instructions(self, path: str) -> None:
        text = written_instructions(self._session.plan.nodes[path], self._session.document.vars())
        self._variant["rules"].append(rule := instructing(self._session.plan.nodes[path], text))
        self._add_rule(rule)

    def _add_var(self, name: str) -> None:
        self._variant["vars"][name] = self._session.document.vars()[name]
        self._add_field(f"The var {name}", self._variant["vars"], name)

    def _add_rule(self, rule: dict[str, Json]) -> None:
        for key in rule["set"]:
            self._add_field(f"{in_words(key)} of {describe_selector(rule.get('select') or {})}", rule["set"], key)

    def _add_field(self, caption: str, holder: dict[str, Json], key: str) -> None:
        kind: type[TextEditor] = MultilineEditor if isinstance(holder[key], str) else LooseEditor
        editor, part = kind(Setting(key, {}, label=caption), FormContext()), QWidget()
        editor.set_value(holder[key])
        editor.changed.connect(lambda: holder.update({key: editor.value()}))

        def remove() -> None:
            del holder[key]
            discard(part)

        heading = row(ElidedLabel(caption), None, IconButton("close", f"Remove: {caption}", remove))
        part.setLayout(column(heading, editor, spacing=2))
        self._column.insertWidget(self._column.count() - 1, part)
        if self.isVisible():
            editor.setFocus()

    def _offer_agents(self) -> None:
        paths = list(agents_of(self._session.plan))[:_MOST_AGENTS_LISTED]
        self._offer(self._agent, {below_root(path): partial(self.add_instructions, path) for path in paths})

    def _offer_vars(self) -> None:
        names = [name for name in self._session.document.vars() if name not in self._variant["vars"]]
        self._offer(self._var, {name: partial(self._add_var, name) for name in names})

    def _offer(self, link: Link, commands: Mapping[str, Callable[[], None]]) -> None:
        menu = Menu(self)
        for caption, command in commands.items():
            menu.item(caption, command)
        if not commands:
            menu.item("There are none left")
        menu.show_below(link)


def _sentence(rule: Mapping[str, Json]) -> str:
    where = f" for {describe_selector(rule['select'])}" if rule.get("select") else ""
    return describe_settings(rule) + where
