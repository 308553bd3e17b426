"""Renders resources/icons/studio.png from the SVG. PyInstaller makes the ICO and ICNS forms from that PNG."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

ICONS = Path(__file__).resolve().parent.parent / "resources" / "icons"
SIZE = 512


def main() -> None:
    image = QImage(SIZE, SIZE, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(str(ICONS / "studio.svg")).render(painter)
    if not image.save(str(ICONS / "studio.png")):
        raise SystemExit(f"Could not write to {ICONS}.")


if __name__ == "__main__":
    main()
