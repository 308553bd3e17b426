"""Widgets that pick a resource, an agent's tools, or the source of a container's body."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QCheckBox
from shiboken6 import isValid

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.forms.base import MIXED, Editor
from studio.editor.forms.code import CodeEditor, add_function_items
from studio.editor.forms.context import FormContext
from studio.editor.forms.notation import same, summary
from studio.editor.forms.paths import add_browse_items
from studio.editor.forms.scalars import TextEditor
from studio.editor.forms.schema import UNSET, Setting, source_schema
from studio.editor.forms.tables import ListEditor, MakeEditor, ObjectEditor
from studio.editor.forms.widgets import Combo, IconButton, Link, Menu, Message, TickMenu
from studio.editor.kit.widgets import column, discard, holding, plain_tooltip, row
from studio.materialize.sources import source_types
from studio.sdk.memory import holds_conversation, holds_facts, is_carried
from studio.sdk.plan import PlannedResource

_LIFECYCLES = {"$shared": "one for all", "$factory": "one per node"}


def resource_names(context: FormContext, role: str) -> list[str]:
    return [name for name, resource in context.resources().items() if resource.kind and resource.kind.serves(role)]


class ResourceEditor(Editor):
    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.role = setting.schema["x-editor"].partition(":")[2]
        self._name: str | None = None
        self._mixed = False
        self.names = Combo(setting.title)
        self.names.setMinimumWidth(40)
        self.names.activated.connect(self._chosen)
        self.lifecycle = Combo(f"Sharing of {setting.title}", list(_LIFECYCLES.values()))
        self.lifecycle.setFixedWidth(self.fontMetrics().horizontalAdvance(_LIFECYCLES["$factory"]) + 32)
        self.lifecycle.activated.connect(self.choose)
        self.lifecycle.setToolTip(plain_tooltip("All nodes use the same instance, or each node gets a new one."))
        self.open_button = IconButton("pencil-outline", f"Edit {setting.title}", self._open)
        line = row((self.names, 1), self.lifecycle, self.open_button, spacing=3)
        self.column.addLayout(line)
        self.setFocusProxy(self.names)

    def value(self) -> Json:
        return UNSET if self._name is None else {list(_LIFECYCLES)[self.lifecycle.currentIndex()]: self._name}

    def set_value(self, value: Json) -> None:
        self._name, self._mixed = None, False
        if value is not UNSET:
            ((lifecycle, self._name),) = value.items()
            self.lifecycle.setCurrentIndex(list(_LIFECYCLES).index(lifecycle))
        self.refresh()

    def set_mixed(self) -> None:
        self._name, self._mixed = None, True
        self.refresh()

    def refresh(self) -> None:
        names = resource_names(self.context, self.role)
        nothing = "Choose…" if self.setting.required else "Default model" if self.setting.key == "model" else "None"
        items: list[tuple[str, str | None]] = [(nothing, None), *((name, name) for name in names)]
        if self._name is not None and self._name not in names:
            remark = "outer" if self._name in self.context.outer_resources() else "not found"
            items.append((f"{self._name} ({remark})", self._name))
        self._choices = [name for _, name in items]
        texts = [*(text for text, _ in items), *self.context.new_resources(self.role)]
        if texts != [self.names.itemText(index) for index in range(self.names.count())]:
            self.names.clear()
            self.names.addItems(texts)
        self.names.setPlaceholderText(MIXED)
        self.names.setCurrentIndex(-1 if self._mixed else self._choices.index(self._name))
        resource = self.context.resources().get(self._name or "")
        is_only_read = resource and resource.kind and resource.kind.takes_files
        self.lifecycle.setVisible(self._name is not None and not is_only_read)
        self.open_button.setVisible(self._name in names)

    def _chosen(self, index: int) -> None:
        if index < len(self._choices):
            self._pick(self._choices[index])
        else:
            self.context.new_resources(self.role)[self.names.itemText(index)](self._pick)

    def _pick(self, name: str | None) -> None:
        self._name, self._mixed = name, False
        self.refresh()
        self.choose()

    def _open(self) -> None:
        if self._name is not None:
            self.context.open_resource(self._name)


class _PickedList(ListEditor):
    def set_value(self, value: Json) -> None:
        self.show_rows([])  # A row's widget and place depend on its value.
        super().set_value(value)

    def offer_resources(self, menu: Menu, role: str) -> None:
        menu.addSeparator()
        for name in resource_names(self.context, role):
            menu.item(name, None if {"$shared": name} in self.value() else partial(self._add_resource, name))
        menu.addSeparator()
        for text, create in self.context.new_resources(role).items():
            menu.item(text, partial(create, self._add_resource))
        menu.show_below(self.add_button)

    def _add_resource(self, name: str) -> None:
        self._add({"$shared": name})

    def _add(self, item: Json) -> None:
        if not any(same(item, each) for each in self.value()):
            added = self.add_row(item)
            self.changed.emit()  # Before the focus moves, which would otherwise bring the old value back.
            added.editors[0].setFocus()
            self.finished.emit()


class _MemoryTick(QCheckBox):
    """Stands for those of an agent's memories that `fit`."""

    def __init__(self, text: str, fit: Callable[[PlannedResource], bool], pencil: str, context: FormContext) -> None:
        super().__init__(text)
        self.setMinimumHeight(22)
        self.fit = fit
        self.held: dict[int, str] = {}
        """The rows that belong to it, each with its memory's name."""
        self.hidden: list[str] = []
        """The memories that have no row in sight, and are opened by the pencil."""
        self.pencil = IconButton("pencil-outline", pencil, lambda: context.open_resource(self.hidden[0]))
        self.part = column(row(self, None, self.pencil), spacing=3)


class MemoriesEditor(_PickedList):
    """One setting in three parts: ticks for what a thread carries and for facts, over the list of all others."""

    def __init__(self, setting: Setting, context: FormContext, make: MakeEditor) -> None:
        super().__init__(setting, context, make)
        self.tick = _MemoryTick("Remember the conversation", is_carried, "How much it remembers", context)
        self.facts = _MemoryTick("Remember facts about the user", holds_facts, "See and change the facts", context)
        self.tick.clicked.connect(
            lambda on: context.add_memory((), self._add_resource) if on else self._drop(self.tick)
        )
        self.facts.clicked.connect(lambda on: context.add_facts(self._add_resource) if on else self._drop(self.facts))
        self.above = (holding(column(self.tick.part, self.facts.part, margin=(0, 3, 0, 3), spacing=0)),)

    def refresh(self) -> None:
        super().refresh()
        named = (each.editors[0].value() for each in self.rows)
        resources = [None if each is UNSET else self.context.resources().get(*each.values()) for each in named]
        for tick in (self.tick, self.facts):
            held = {index: each for index, each in enumerate(resources) if each and tick.fit(each)}
            tick.held, tick.hidden = {index: each.name for index, each in held.items()}, []
            for index, resource in held.items():
                is_plain = holds_conversation(resource) or (tick is self.facts and len(held) == 1)
                tick.part.addWidget(self.rows[index])
                self.rows[index].setVisible(not is_plain)
                tick.hidden += [resource.name] * is_plain
            tick.setChecked(bool(held))
            tick.pencil.setVisible(bool(tick.hidden))
        is_given = self.context.has_conversation() and not self.tick.held
        self.tick.setChecked(is_given or self.tick.isChecked())
        # A tick writes the whole list, which would take from each agent what it alone has.
        differ = "These agents' memories differ: select one at a time" * self.is_mixed
        self.tick.setEnabled(not (is_given or differ))
        self.tick.setToolTip("The members of a team share the conversation" * is_given or differ)
        self.facts.setEnabled(not differ)
        self.facts.setToolTip(differ or "It notes what is worth keeping, and knows that in later conversations")
        self._empty.setVisible(len(self.tick.held) + len(self.facts.held) == len(self.rows))

    def add_blank(self) -> None:
        menu = Menu(self)
        add_browse_items(menu, self, lambda paths: self.context.add_memory(paths, self._add_resource))
        self.offer_resources(menu, "memory")

    def _drop(self, tick: _MemoryTick) -> None:
        self.set_value([each.editors[0].value() for at, each in enumerate(self.rows) if at not in tick.held])
        self.choose()


class ToolsEditor(_PickedList):
    """Python functions and tool resources, picked from one menu."""

    def new_editors(self, *values: Json) -> Sequence[Editor]:
        if isinstance(values[0], str):
            return [CodeEditor(self.part({}, "function"), self.context)]
        return [ResourceEditor(self.part({"x-editor": "resource:tool"}, "resource"), self.context)]

    def add_blank(self) -> None:
        menu = Menu(self)
        add_function_items(menu, self.add_button, self.context.folder(), self._add)
        menu.item("Type module:function", lambda: self._add(""))
        self.offer_resources(menu, "tool")


class ToolNamesEditor(ListEditor):
    """Names of tools, typed or ticked. A server is asked for its tools only when the user says so."""

    def __init__(self, setting: Setting, context: FormContext, make: MakeEditor) -> None:
        super().__init__(
            replace(setting, schema={"x-empty": "All" if setting.key == "only" else "None"}), context, make
        )
        self._default = [] if setting.default is UNSET else setting.default
        self.status = Message()
        self.column.addWidget(self.status)
        self.list_link = Link("List its tools", self._ask, icon="format-list-checks")
        self.list_link.setToolTip("Starts or contacts the server as it is set here")
        if context.tool_lister():
            self.tools = (self.list_link, *self.tools)
        self._listing: asyncio.Future[Mapping[str, str]] | None = None

    def new_editors(self, *values: Json) -> Sequence[Editor]:
        return [TextEditor(self.part({"examples": list(self.context.tool_names())}, "item"), self.context)]

    def set_value(self, value: Json) -> None:
        super().set_value(self._default if value is UNSET else value)

    def is_empty(self, value: Json) -> bool:
        return value is UNSET or value == self._default

    def _ask(self) -> None:
        lister = self.context.tool_lister()
        if lister and (self._listing is None or self._listing.done()):
            self.status.say("Asking the server…", "muted")
            self._listing = listing = asyncio.ensure_future(lister())
            listing.add_done_callback(self._offer)
            self.destroyed.connect(lambda: listing.cancel())

    def _offer(self, listing: asyncio.Future[Mapping[str, str]]) -> None:
        if listing.cancelled() or not isValid(self):
            return
        try:
            tools = listing.result()
        except StudioError as error:
            self.status.say(str(error))
            return
        self.status.say("" if tools else "It has no tools.", "muted")
        menu = TickMenu(self)
        for name, about in tools.items():
            caption = f"{name}  –  {summary(about, 50)}" if about else name
            menu.item(caption, partial(self._toggle, name), checked=name in self.value())
        menu.show_below(self.list_link)

    def _toggle(self, name: str) -> None:
        names = self.value()
        self.set_value([each for each in names if each != name] if name in names else [*names, name])
        self.choose()


class SourceEditor(Editor):
    """A source type, and the form that its config class gives."""

    def __init__(self, setting: Setting, context: FormContext, make: MakeEditor) -> None:
        super().__init__(setting, context)
        self._make = make
        self._types = ["", *(name for name in source_types() if name != "inline")]
        self.types = Combo(f"Type of {setting.title}", ["Drawn on the canvas", *self._types[1:]])
        self.types.activated.connect(self._chosen)
        self.column.addWidget(self.types)
        self.setFocusProxy(self.types)
        self.fields: ObjectEditor | None = None
        self._type = ""

    def value(self) -> Json:
        return {"type": self._type, **(self.fields.value() if self.fields else {})} if self._type else UNSET

    def set_value(self, value: Json) -> None:
        self._show_type("" if value is UNSET else value["type"])
        if self.fields:
            self.fields.set_value({key: part for key, part in value.items() if key != "type"})

    def _show_type(self, name: str) -> None:
        self.types.setCurrentIndex(self._types.index(name))
        if name == self._type:
            return
        if self.fields:
            discard(self.fields)
        self._type, self.fields = name, None
        self.types.setToolTip(plain_tooltip(source_types()[name].description if name else ""))
        if name:
            self.fields = ObjectEditor(replace(self.setting, schema=source_schema(name)), self.context, self._make)
            self.fields.set_value(UNSET)
            self.forward(self.fields)
            self.column.addWidget(self.fields)

    def _chosen(self, index: int) -> None:
        self._show_type(self._types[index])
        self.choose()
