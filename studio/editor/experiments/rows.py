"""Chooses, pastes and edits an experiment's rows. A table that the user chose is never written to."""

import itertools
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from studio.base.code import in_thread
from studio.base.file_values import BLOB, is_data_url, map_files
from studio.base.files import free_path, write_atomically
from studio.base.problems import StudioError, counted, writing
from studio.base.rows import read_rows
from studio.base.values import Json
from studio.base.workbooks import WORKBOOK_SUFFIXES
from studio.editor.experiments.desk import Desk
from studio.editor.experiments.form import Form
from studio.editor.forms.context import FormContext
from studio.editor.forms.notation import read_loose, to_json
from studio.editor.forms.scalars import TextEditor
from studio.editor.forms.schema import Setting
from studio.editor.kit import theme
from studio.editor.kit.dialogs import ask_folder, ask_open_path, ask_text, confirm
from studio.editor.shell.saving import is_original, working_folder
from studio.edits.paths import relative_path
from studio.rows.conversations import CONVERSATION
from studio.rows.table import table_rows
from studio.runs.inputs import takes_file
from studio.runs.previews import bytes_of
from studio.user.settings import home

Row = dict[str, Json]
SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES, ".jsonl", ".txt")
_ROW_FILES = f"Rows ({' '.join(f'*{suffix}' for suffix in SUFFIXES)})"
_OWN_SUFFIX = ".rows.jsonl"


async def choose_file(desk: Desk) -> None:
    desk.require_editable()
    if path := await ask_open_path(desk.window, "Choose the rows", working_folder(desk.tab), _ROW_FILES):
        expect = desk.file.draft_spec.expect
        known = [*expect, *desk.subject().inputs]
        columns = await in_thread(lambda: {name: None for row in read_rows(path, known) for name in row})
        kept = [name for name in columns if name in expect or _looks_expected(desk, name)]
        desk.edit(desk.file.with_keys(rows=relative_path(path, desk.file.path.parent), expect=kept or None))


async def choose_folder(desk: Desk) -> None:
    desk.require_editable()
    if path := await ask_folder(desk.window, "Choose a folder: each file is a row", working_folder(desk.tab)):
        await in_thread(partial(table_rows, path, desk.tab.plan, ()))  # It refuses a graph that takes no file.
        desk.edit(desk.file.with_keys(rows=relative_path(path, desk.file.path.parent), expect=None))


def _looks_expected(desk: Desk, column: str) -> bool:
    return column.casefold().startswith("expected") and column not in desk.subject().inputs


def toggle_expected(desk: Desk, column: str) -> None:
    expect = desk.file.draft_spec.expect
    names = [name for name in expect if name != column] if column in expect else [*expect, column]
    desk.edit(desk.file.with_keys(expect=names or None))


async def add_expected_column(desk: Desk) -> None:
    def check(name: str) -> None:
        if name in desk.survey.columns:
            raise StudioError("There is such a column already.")

    prompt = "Name a column for the right answers. Double-click a row to fill it in."
    if name := await ask_text(desk.window, "Add an Expected Column", prompt, "expected", check):
        await _rewrite(desk, lambda rows: ({**row, name: ""} for row in rows))
        toggle_expected(desk, name)


async def paste(desk: Desk) -> None:
    desk.require_editable()
    inputs = desk.subject().inputs
    about = "A table from a spreadsheet, with the columns' names in its first line; or CSV, or JSON Lines."
    about += f" Plain lines are each a row's {inputs[0]}." if len(inputs) == 1 else ""
    form = Form(desk.window, "Paste Rows", about, "Add the Rows", 680)
    box = QPlainTextEdit(QGuiApplication.clipboard().text(), lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
    box.setAccessibleName("Rows to add")
    box.setFont(theme.mono_font())
    box.setMinimumHeight(240)
    form.fields.addRow(box)
    added: list[Row] = []
    if await form.ask(lambda: added.extend(pasted(box.toPlainText(), inputs, desk.survey.columns))):
        new = [name for name in added[0] if name not in [*desk.survey.columns, *desk.file.draft_spec.expect]]
        await add(desk, added)
        for name in filter(partial(_looks_expected, desk), new):
            toggle_expected(desk, name)


def pasted(text: str, inputs: Sequence[str], columns: Sequence[str]) -> list[Row]:
    """Raises `StudioError` unless every row has the graph's inputs."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if len(inputs) == 1 and lines and not _names(lines[0], inputs[0]) and "\t" not in text and lines[0][0] not in "{[":
        return [{inputs[0]: line} for line in lines]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "pasted text")).write_text(text, encoding="utf-8", errors="replace")
        rows = list(read_rows(path, [*columns, *inputs]))
    if not rows:
        raise StudioError("There are no rows: the first line names the columns, and each later line is a row.")
    if (wanted := [*inputs, *columns]) and not any(name in rows[0] for name in wanted):
        raise StudioError(f"The first line must name the columns, such as {', '.join(dict.fromkeys(wanted))}.")
    return rows


def _names(header: str, column: str) -> bool:
    cells = re.split(r"[,;|]", header.casefold())
    return any(re.sub(r"[\s-]", "_", cell.strip(' "')) == column.casefold() for cell in cells)


async def type_row(desk: Desk) -> None:
    desk.require_editable()
    form = Form(desk.window, "Add a Row", "One input for the graph.", "Save")
    names = [name for name in (*desk.survey.columns, *desk.subject().inputs) if name != CONVERSATION]
    if row := await ask_row(form, dict.fromkeys(names or ["message"], ""), desk.file.draft_spec.expect):
        await add(desk, [row])


async def edit_row(desk: Desk, number: int) -> None:
    desk.require_editable()
    subject = desk.subject()
    old = await in_thread(lambda: next(itertools.islice(subject.rows(), number - 1, None), {}))
    form = Form(desk.window, f"Row {number}", "Expected columns reach the scores, and never the graph.", "Save")
    new = await ask_row(form, old or dict.fromkeys(desk.survey.columns or ["message"], ""), desk.file.draft_spec.expect)
    if new and new != old:
        await _rewrite(
            desk, lambda rows: (new if at == number and row == old else row for at, row in enumerate(rows, 1))
        )


async def delete_rows(desk: Desk, numbers: set[int]) -> None:
    desk.require_editable()
    if await confirm(desk.window, f"Delete {counted(len(numbers), 'row')}?", "This cannot be undone.", "Delete"):
        await _rewrite(desk, lambda rows: (row for at, row in enumerate(rows, 1) if at not in numbers))


async def ask_row(
    form: Form,
    row: Mapping[str, Json],
    expect: Sequence[str],
    below: QWidget | None = None,
    *,
    needs_answer: bool = False,
) -> Row | None:
    editors: dict[str, TextEditor] = {}
    for name in dict.fromkeys([*row, *expect]):
        editors[name] = editor = _CellEditor(Setting(name, {}), FormContext())
        editor.set_value(value if isinstance(value := row.get(name, ""), str) else to_json(value))
        form.add(name, editor)
    if below:
        form.add("", below)
    blank = [name for name in (expect if needs_answer else editors) if not row.get(name)]
    editors[next(iter(blank or editors))].setFocus()
    typed: Row = {}

    def read() -> None:
        for name, editor in editors.items():
            typed[name] = editor.text() if isinstance(row.get(name, ""), str) else read_loose(editor.text())
        if needs_answer and not any(editors[name].text().strip() for name in expect):
            raise StudioError(f"Fill in '{expect[0]}'.")

    return typed if await form.ask(read) else None


class _CellEditor(TextEditor):
    lines = (1, 8)
    multiline = True


async def add(desk: Desk, added: Sequence[Row]) -> None:
    if added:
        blanks = dict.fromkeys(desk.file.draft_spec.expect, "")
        await _rewrite(desk, lambda rows: itertools.chain(rows, (row | (blanks | row) for row in added)))


async def _rewrite(desk: Desk, change: Callable[[Iterable[Row]], Iterable[Row]]) -> None:
    desk.require_editable()
    file, subject = desk.file, desk.subject()
    source = file.beside(file.data["rows"]) if "rows" in file.data else None
    if source and source.name.endswith(_OWN_SUFFIX) and not is_original(source):
        target = source
    else:
        target = free_path(home() / "experiments" if desk.is_held else file.path.parent, file.name, _OWN_SUFFIX)

    def moved(row: Row) -> Row:
        """A file's path starts at the table, and this may be another."""
        start = target.parent if source is None else source if source.is_dir() else source.parent
        names = [name for name, schema in (subject.plan.inputs or {}).items() if takes_file(schema)]
        paths = {name: row[name] for name in names if isinstance(row.get(name), str) and not is_data_url(row[name])}
        return row | {
            name: relative_path(start / Path(path).expanduser(), target.parent) for name, path in paths.items() if path
        }

    def saved(file: Mapping[str, Json]) -> str:
        """A row that comes from a run gets a copy of its file, since the run may be deleted."""
        path = target.with_suffix(".files") / file[BLOB][:12] / Path(file["name"]).name
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, bytes_of(file))
        return relative_path(path, target.parent)

    def write() -> None:
        rows = (map_files(row if source == target else moved(row), saved) for row in change(subject.rows()))
        text = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, text.encode(errors="backslashreplace"))

    await in_thread(write)
    if desk.file.path != file.path:
        raise StudioError(f"Another experiment was opened meanwhile. The rows are in {target}.")
    desk.edit(desk.file.with_keys(rows=relative_path(target, file.path.parent)))
    if source and source != target:
        desk.workspace.notify(f"{source.name} is unchanged. The experiment now has its own copy, {target.name}.")
