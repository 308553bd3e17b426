"""Copy and paste as JSON text, so that nodes go between tabs, windows and text editors alike."""

from collections.abc import Callable

from PySide6.QtGui import QGuiApplication

from studio import edits
from studio.base.problems import StudioError
from studio.document.tree import Tree
from studio.editor.canvas import commands
from studio.editor.canvas.spatial import union
from studio.editor.canvas.stage import Stage
from studio.editor.templates import pasting
from studio.exchange.layout import ROW_GAP, Point


def can_copy(stage: Stage) -> bool:
    return bool(stage.session.selection.nodes or stage.picked_notes)


def copy(stage: Stage) -> None:
    QGuiApplication.clipboard().setText(edits.dump_fragment(_fragment(stage)))


def cut(stage: Stage) -> None:
    copy(stage)
    commands.delete(stage, "Cut")


def paste(stage: Stage, at: Point, notify: Callable[[str], object]) -> None:
    fragment = edits.parse_fragment(QGuiApplication.clipboard().text())
    if fragment is None:
        raise StudioError("The clipboard holds no nodes. Copy some from a canvas, or the text of a graph file.")
    commands.paste(stage, fragment, at, notify)


def duplicate(stage: Stage, notify: Callable[[str], object]) -> None:
    """The copies go under the originals."""
    copied = (*(stage.scene.nodes[name] for name in commands.chosen_names(stage)), *stage.notes)
    if box := union(item.box for item in copied):
        commands.paste(stage, _fragment(stage), (box[0], box[3] + ROW_GAP), notify, "Duplicate")


def _fragment(stage: Stage) -> Tree:
    notes = [note.key for note in stage.notes]
    names, container = commands.chosen_names(stage), stage.level.container.path
    return pasting.copied(stage.session, commands.pinned(stage), stage.contents.owner, names, notes, container)
