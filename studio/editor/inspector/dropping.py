"""Makes a knowledge resource of the folders and documents that are dropped on the canvas."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QDropEvent

from studio import edits
from studio.base.names import as_name, unique_name
from studio.base.problems import Place
from studio.base.values import Json
from studio.document.document import Document
from studio.editor.canvas import commands
from studio.editor.canvas.transfers import destination_at
from studio.editor.canvas.view import Canvas
from studio.editor.inspector.resource_dialog import open_resource
from studio.editor.window.window import Window
from studio.edits.paths import relative_path
from studio.plugins.knowledge import SUFFIXES, Knowledge
from studio.sdk.plan import PlannedNode

_TAKERS = ("knowledge", "memories")
"""The settings of a node that can take documents."""


def install(window: Window, canvas: Canvas) -> None:
    window.windowHandle().installEventFilter(DocumentDrops(window, canvas))


class DocumentDrops(QObject):
    def __init__(self, window: Window, canvas: Canvas) -> None:
        super().__init__(window)
        self._window, self._workspace = window, window.workspace
        self._canvas = canvas

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent):
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if not paths or not all(path.is_dir() or path.suffix.lower() in SUFFIXES for path in paths):
            return False
        point = self._canvas.mapFrom(self._window, event.position().toPoint())
        if self._workspace.current and not self._canvas.rect().contains(point):
            if event.type() != QEvent.Type.DragEnter:
                return False
            event.accept()  # A drag that is refused where it enters is not offered again over the canvas.
            return False
        event.setDropAction(Qt.DropAction.CopyAction)  # A move would make the file manager delete the files.
        event.accept()
        if event.type() == QEvent.Type.Drop:
            self._workspace.attempt(lambda: self._add(paths, point))
        return True

    def _add(self, paths: Sequence[Path], point: QPoint) -> None:
        node = self._node_at(point) if self._workspace.current else None
        session = self._workspace.current or self._workspace.new()
        session.commit_pending()
        document = commands.editable(self._canvas.stage) if node else session.document
        # A graph without a file has no folder to be relative to.
        written = [relative_path(path, document.folder) if document.path else path.as_posix() for path in paths]
        document, name = _with_resource(document, written, paths[0].stem if len(paths) == 1 else "documents")
        if node:
            document = _given(document, self._canvas.stage.contents.key(node.name), node, {"$shared": name})
        session.apply(f"Add resource {name}", document)
        hint = f"Added {name}. Choose it in an agent's memories or tools, or in a Search documents node."
        self._workspace.notify(f"{node.name} searches {name}." if node else hint)
        open_resource(self._window, session, Place(document.path, resource=name))

    def _node_at(self, point: QPoint) -> PlannedNode | None:
        """The one that can take documents, which is then selected."""
        stage = self._canvas.stage
        on_canvas = stage.camera.to_scene(QPointF(point))
        level, card = destination_at(stage.top, on_canvas)
        if (under := card or level.scene.node_at(level.from_canvas(on_canvas))) is None:
            return None
        stage.session.fresh_plan()
        stage.session.go(level.location)
        stage.select([under.name])
        return next((node for node in stage.session.selected_nodes if _taker(node)), None)


def _taker(node: PlannedNode) -> str:
    return next((key for key in _TAKERS if node.kind and key in node.kind.Config.model_fields), "")


def _with_resource(document: Document, paths: list[str], wanted: str) -> tuple[Document, str]:
    """One that already has these paths is used again."""
    resources = document.resources("")
    for name, other in resources.items():
        if isinstance(other, dict) and (other.get("type"), other.get("paths")) == (Knowledge.type_name, paths):
            return document, name
    name = unique_name(as_name(wanted), set(resources))
    return edits.set_resource(document, "", name, {"type": Knowledge.type_name, "paths": paths}), name


def _given(document: Document, key: str, node: PlannedNode, reference: Json) -> Document:
    setting = _taker(node)
    if setting == "knowledge":
        return edits.set_config(document, key, setting, reference)
    before = origins[0].value if (origins := node.origins.get(setting)) else []
    others = [each for each in before if each != reference] if isinstance(before, list) else []
    return edits.set_config(document, key, setting, [*others, reference])
