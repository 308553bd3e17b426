"""Adds and edits an experiment's scores."""

from PySide6.QtWidgets import QSpinBox

from studio.base.code import Code
from studio.base.names import as_name
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.experiments.desk import Desk
from studio.editor.experiments.form import Form, checked_name
from studio.editor.forms.context import Arriving, FormContext
from studio.editor.forms.prompt import PromptLine
from studio.editor.forms.scalars import ExpressionEditor, TextEditor
from studio.editor.forms.schema import Setting
from studio.editor.forms.widgets import Combo
from studio.editor.inspector.arriving import arriving_at
from studio.editor.kit.dialogs import confirm
from studio.editor.kit.widgets import line_edit
from studio.rows.experiments.scores import Check, check_question
from studio.rows.experiments.variants import model_variant
from studio.user.settings import load_settings

_ABOUT = {
    "check": "An expression over the row's columns and the result's fields: true or false, or a number from 0 to 1.",
    "judge": "A model answers your question with yes or no, and gives its reason. Type { to quote a column or field.",
    "call": "A function that is given the row's columns and the result's fields as one dict. It returns true or false, "
    "or a number from 0 to 1, alone or in a pair with a reason.",
}
_FIELDS: dict[str, tuple[type[TextEditor], str, str]] = {
    "check": (ExpressionEditor, "Passes if", "{field} == {expected}"),
    "judge": (PromptLine, "Question", "Is this polite? {{{field}}}"),
    "call": (TextEditor, "Function", "scores.py:overlap"),
}
TITLES = {"check": "Check", "judge": "Judge", "call": "Python Function"}
_DEFAULT_MODEL = "The default model"


class _Fields(FormContext):
    def __init__(self, desk: Desk) -> None:
        plan = desk.tab.fresh_plan()
        results = arriving_at(plan, f"{plan.root.path}>EXIT").sources
        self._sources = {**dict.fromkeys([*desk.subject().inputs, *desk.survey.columns], "the row"), **results}
        self.last_written = ["answer", *results][-1]

    def arriving(self, key: str) -> Arriving:
        return Arriving(self._sources)


def kind_of(score: Json) -> str:
    return next(kind for kind in _FIELDS if score.get(kind))


def model_combo(desk: Desk, name: str, current: Json = None) -> Combo:
    """Its `currentData()` names a model of the graph, the experiment or the settings; None is the default one."""
    declared = [each.name for each in desk.tab.plan.resources if each.kind and each.kind.role == "model"]
    names = [name for name in declared if name in desk.tab.document.resources()]
    combo = Combo(name)
    combo.addItem(_DEFAULT_MODEL, None)
    known = [*names, *desk.file.draft_spec.resources, *load_settings().models]
    for each in dict.fromkeys([*known, *([current] if isinstance(current, str) else [])]):
        combo.addItem(each, each)
    combo.setCurrentIndex(max(combo.findData(current), 0) if isinstance(current, str) else 0)
    return combo


async def edit_score(desk: Desk, old_name: str = "", kind: str = "") -> None:
    """Without a name it adds one of this kind."""
    desk.require_editable()
    spec = desk.file.draft_spec
    score = desk.file.data.get("scores", {}).get(old_name, {})
    kind = kind or kind_of(score)
    editor_class, caption, example = _FIELDS[kind]
    form = Form(desk.window, TITLES[kind], _ABOUT[kind], "Save" if old_name else "Add")
    name = line_edit("Name", "right" if kind == "check" else "polite" if kind == "judge" else "overlap")
    name.setText(old_name)
    fields = _Fields(desk)
    example = example.format(field=fields.last_written, expected=next(iter(spec.expect), "expected"))
    editor = editor_class(Setting(kind, {"x-placeholder": f"such as: {example}"}, label=caption), fields)
    editor.set_value(score.get(kind, ""))
    model = model_combo(desk, "Model", score.get("model"))
    least = QSpinBox(minimum=0, maximum=100, suffix="% or more", value=round(spec.require.get(old_name, 0) * 100))
    least.setSpecialValueText("Nothing")
    least.setAccessibleName("Required")
    least.setToolTip("A variant whose mean is lower fails the experiment.")
    shown_least = least.value()
    form.add("Name", name)
    form.add(caption, editor)
    if kind == "judge" and not isinstance(score.get("model"), dict):
        form.add("Model", model)
    form.add("Required", least)

    def commit() -> None:
        new_name = checked_name(name.text() or name.placeholderText(), old_name, spec.scores)
        _check(kind, text := editor.text().strip(), desk)
        chosen = score["model"] if isinstance(score.get("model"), dict) else model.currentData()
        entry = {key: value for key, value in {**score, kind: text, "model": chosen}.items() if value is not None}
        required = spec.require.get(old_name) if least.value() == shown_least else least.value() / 100 or None
        file = desk.file.with_entry("scores", old_name, new_name, entry)
        if isinstance(chosen, str) and chosen not in {*spec.resources, *desk.tab.document.resources()}:
            # Declared in the file, so that the judge is the same on a machine without these settings.
            declared = model_variant(chosen, load_settings().models, desk.tab.plan).get("resources", {})
            file = file.with_entry("scores", new_name, new_name, entry | {"model": as_name(chosen)})
            file = file.with_keys(resources={**declared, **spec.resources} or None)
        desk.edit(file.with_entry("require", old_name, new_name, required))

    await form.ask(commit)


async def delete_score(desk: Desk, name: str) -> None:
    desk.require_editable()
    if await confirm(desk.window, f"Delete the score {name}?", "This cannot be undone.", "Delete"):
        desk.edit(desk.file.with_entry("scores", name, name, None).with_entry("require", name, name, None))


def _check(kind: str, text: str, desk: Desk) -> None:
    if not text:
        raise StudioError(f"Fill in '{_FIELDS[kind][1]}'.")
    if kind == "check":
        Check(text)
    elif kind == "judge":
        check_question(text)
    elif problem := Code(text, desk.file.path.parent).problem():
        raise StudioError(problem)
