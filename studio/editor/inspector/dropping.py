"""Makes a resource of the folders and documents that are dropped on the canvas."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QPoint, QPointF

from studio import edits
from studio.base.problems import Place
from studio.editor.canvas import commands
from studio.editor.canvas.transfers import destination_at
from studio.editor.canvas.view import Canvas
from studio.editor.inspector.resource_dialog import open_resource
from studio.editor.kit.drops import Drops
from studio.editor.window.window import Window
from studio.sdk.plan import PlannedNode
from studio.sdk.resource import Resource


def install(window: Window, canvas: Canvas) -> None:
    DocumentDrops(window, canvas)


class DocumentDrops:
    def __init__(self, window: Window, canvas: Canvas) -> None:
        self._window, self._workspace = window, window.workspace
        self._canvas = canvas
        Drops(window, edits.kind_for_files, self._take, self._covers)

    def _covers(self, point: QPoint) -> bool:
        return not self._workspace.current or self._canvas.rect().contains(self._canvas.mapFrom(self._window, point))

    def _take(self, paths: list[Path], point: QPoint) -> None:
        if kind := edits.kind_for_files(paths):
            self._workspace.attempt(lambda: self._add(paths, kind, self._canvas.mapFrom(self._window, point)))

    def _add(self, paths: Sequence[Path], kind: type[Resource], point: QPoint) -> None:
        node = self._node_at(point, kind) if self._workspace.current else None
        session = self._workspace.current or self._workspace.new()
        session.commit_pending()
        document = commands.editable(self._canvas.stage) if node else session.document
        document, name = edits.ensure_resource(document, edits.resource_of_files(document, paths))
        if node:
            key = self._canvas.stage.contents.key(node.name)
            document = edits.give_resource(document, key, node, edits.setting_for(node, kind), name)
        session.apply(f"Add resource {name}", document)
        verb, setting = ("searches", "Documents") if kind.serves("memory") else ("can use", "Tools")
        hint = f"Added {name}. Choose it in a node's form, such as under an agent's {setting}."
        self._workspace.notify(f"{node.name} {verb} {name}." if node else hint)
        open_resource(self._window, session, Place(document.path, resource=name))

    def _node_at(self, point: QPoint, kind: type[Resource]) -> PlannedNode | None:
        """The one that can take it, which is then selected."""
        stage = self._canvas.stage
        on_canvas = stage.camera.to_scene(QPointF(point))
        level, card = destination_at(stage.top, on_canvas)
        if (under := card or level.scene.node_at(level.from_canvas(on_canvas))) is None:
            return None
        stage.session.fresh_plan()
        stage.session.go(level.location)
        stage.select([under.name])
        return next((node for node in stage.session.selected_nodes if edits.setting_for(node, kind)), None)
