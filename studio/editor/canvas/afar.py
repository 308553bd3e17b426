"""Paints a graph from so far away that its nodes are blocks, in a few calls for each level."""

from collections import defaultdict
from collections.abc import Iterator

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from studio.editor.canvas.cards import paint_note
from studio.editor.canvas.geometry import rect_of
from studio.editor.canvas.levels import Level
from studio.editor.canvas.pens import font, tinted
from studio.editor.canvas.sight import Sight
from studio.editor.canvas.spatial import Box, touches
from studio.editor.kit import theme
from studio.exchange.layout import Point

_TITLED_PIXELS = 110


def paint_blocks(painter: QPainter, sight: Sight, box: Box, *, narrow: bool = False, lines: bool = True) -> None:
    """Each level that touches `box` whole, or if the box is `narrow` only what touches it."""
    camera = sight.camera
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    sheet, rim, line, block = (
        tinted("blue", 0.06),
        tinted("blue", 0.4),
        *map(theme.color, ("node_border", "border_strong")),
    )
    titles: list[tuple[QRectF, str]] = []
    for level, (x, y) in _levels_in(sight.level, box, (0, 0)):
        scene, lens = level.scene, camera.from_origin((x, y))
        painter.setTransform(lens.transform)
        if scene.framed:
            painter.setPen(QPen(rim, 0))
            painter.setBrush(sheet)
            painter.drawRect(rect_of(scene.box))
            if level.parent is sight.level and (scene.box[2] - scene.box[0]) * camera.zoom > _TITLED_PIXELS:
                titles.append((lens.rect_of(scene.box), level.container.title or level.container.name))
        for note in scene.notes.values():
            selected = level is sight.active and note.key in sight.of(level).notes
            paint_note(painter, rect_of(note.box), "", selected, with_text=False)
        if narrow:
            strip = box[0] - x, box[1] - y, box[2] - x, box[3] - y
            edges = [scene.lines[edge] for edge in scene.edge_index.within(strip)]
            nodes = [scene.blocks[node.name] for node in scene.node_index.within(strip) if not node.frame]
        else:
            edges, blocks = list(scene.lines.values()), scene.blocks
            nodes = [blocks[name] for name in blocks.keys() - level.inner.keys()] if level.inner else [*blocks.values()]
        if lines and edges:
            painter.setPen(QPen(line, 0))
            painter.drawLines(edges)
        if nodes:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(block)
            painter.drawRects(nodes)
        if (
            level is sight.active
            or level.looks.statuses
            or level.looks.lit
            or level.looks.marks.field
            or level.looks.changed
        ):
            _paint_marked(painter, sight.of(level))
    painter.resetTransform()
    painter.setFont(font(11, bold=True))
    painter.setPen(theme.color("text"))
    for rect, title in titles:
        painter.drawText(rect.adjusted(4, 1, -2, 0), Qt.TextFlag.TextSingleLine, title)


def _levels_in(level: Level, box: Box, origin: Point) -> Iterator[tuple[Level, Point]]:
    yield level, origin
    x, y = origin
    own = box[0] - x, box[1] - y, box[2] - x, box[3] - y
    for name, inner in level.inner.items():
        if touches((item := level.scene.nodes[name]).box, own):
            yield from _levels_in(inner, box, (x + item.x - inner.scene.box[0], y + item.y - inner.scene.box[1]))


def _paint_marked(painter: QPainter, sight: Sight) -> None:
    blocks, looks, inner = sight.scene.blocks, sight.looks, sight.level.inner
    groups: dict[str, list[str]] = defaultdict(list)
    for name, status in looks.statuses.items():
        groups[status].append(name)
    for color, names in (
        *groups.items(),
        *looks.changed.items(),
        ("highlight", looks.lit),
        ("teal", looks.field_users),
        ("accent", sight.nodes),
    ):
        # The outline keeps a marked node visible when it is smaller than a pixel.
        painter.setPen(QPen(theme.color(color), 0))
        for are_frames in (False, True):
            if marked := [blocks[name] for name in names if name in blocks and (name in inner) == are_frames]:
                painter.setBrush(Qt.BrushStyle.NoBrush if are_frames else theme.color(color))
                painter.drawRects(marked)
