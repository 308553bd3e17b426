"""Gives the files that are dropped on the Run tab to an input, which is declared if there is none."""

from itertools import count
from pathlib import Path

from PySide6.QtWidgets import QWidget

from studio import edits
from studio.base.problems import counted
from studio.base.values import Json, thaw
from studio.editor.kit import dialogs
from studio.editor.runs.controller import RunController

_NEW = "A New Input"
_MOST_OFFERED = 3


async def take_dropped(panel: QWidget, controller: RunController, paths: list[Path], aimed_at: str) -> None:
    """`aimed_at` is the field under the mouse, if any."""
    controller.session.commit_pending()
    controller.session.fresh_plan()
    inputs = controller.inputs
    names = sorted(inputs.file_fields(), key=lambda name: (name != aimed_at, bool(inputs.typed.get(name))))
    if name := names[0] if names else await _declare(panel, controller, paths):
        inputs.add_files(name, paths)
        controller.changed.emit()


async def _declare(panel: QWidget, controller: RunController, paths: list[Path]) -> str:
    session, inputs, fields = controller.session, controller.inputs, controller.inputs.fields()
    what = paths[0].name if len(paths) == 1 else counted(len(paths), "file")
    texts = [name for name in fields if (inputs.schemas or {}).get(name, {}).get("type", "string") == "string"]
    about = "This graph takes no file yet. The input that you choose is declared as a file, on the ENTRY card."
    choices = [*texts[:_MOST_OFFERED], _NEW, dialogs.CANCEL]
    if not (name := await dialogs.choose(panel, f"Which input takes {what}?", about, choices)) or controller.is_closed:
        return ""
    is_many = len(paths) > 1 or paths[0].is_dir()
    if name == _NEW:
        numbered = (f"document{'s' * is_many}{number if number > 1 else ''}" for number in count(1))
        name = next(each for each in numbered if each not in fields)
    declared: Json = thaw(session.document.data.get("inputs")) or {each: fields[each] or "string" for each in fields}
    kind: Json = {"type": "array", "items": {"type": "file"}} if is_many else {"type": "file"}
    declared[name] = kind | ({"description": fields[name]} if fields.get(name) else {})
    session.apply(f"Declare {name} as a file", edits.set_field(session.document, "", "inputs", declared))
    session.fresh_plan()
    inputs.typed.pop(name, None)
    return name
