"""Settings of the interpreter that keep the window quick, and safe, beside busy threads."""

import gc
import sys

from PySide6.QtCore import QObject, QTimer

_SWITCH_SECONDS = 0.0005
_COLLECT_MS = 5000
_YOUNG_OBJECTS, _YOUNG_PASSES, _MIDDLE_PASSES = 10_000, 5, 5


def favour_the_window(owner: QObject) -> None:
    # Many Qt calls let go of the GIL, and by default each then waits 5 ms to get it back from a busy thread.
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Left alone, the collector runs on whichever thread allocates, and a Qt object must not die on another's.
    gc.freeze()
    gc.disable()
    timer = QTimer(owner, interval=_COLLECT_MS)
    timer.timeout.connect(_collect)
    timer.start()


def _collect() -> None:
    young_objects, young_passes, middle_passes = gc.get_count()
    if young_objects > _YOUNG_OBJECTS:
        gc.collect(2 if middle_passes >= _MIDDLE_PASSES else 1 if young_passes >= _YOUNG_PASSES else 0)
