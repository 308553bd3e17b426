"""The sizes of nodes and of the gaps between them."""

from studio.base.names import CONTROLLER, ENTRY, EXIT, RESERVED_NAMES, TERMINATE

Point = tuple[float, float]
"""The top left corner of a node."""
Size = tuple[float, float]
Pair = tuple[str, str]
Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""
NODE_SIZE = (200, 90)
PORT_SIZE = (130, 50)
GRID = 10
COLUMN_GAP = 110
"""Room for an edge's label."""
ROW_GAP = 50
COLUMN_STEP = NODE_SIZE[0] + COLUMN_GAP
ROW_STEP = NODE_SIZE[1] + ROW_GAP
STARTS, ENDS = (ENTRY, CONTROLLER), (EXIT, TERMINATE)


def size_of(name: str) -> Size:
    return PORT_SIZE if name in RESERVED_NAMES else NODE_SIZE


def snapped(value: float) -> int:
    return int((value + GRID / 2) // GRID) * GRID
