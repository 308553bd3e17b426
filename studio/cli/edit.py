"""`studio [FILE...]`."""

import argparse
import gc
import os
import sys
from pathlib import Path

from studio.base.problems import StudioError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")


def main(args: argparse.Namespace) -> int:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise StudioError("the editor needs a display, and there is none; studio --help lists what works without")
    gc.disable()  # Starting makes next to no garbage, and the window then collects by itself.
    try:
        from studio.editor.app import main as open_editor
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("PySide6", "qasync", "qtawesome"):
            raise
        raise StudioError(
            'the editor is not installed; in the project\'s folder, run: pip install ".[editor]"'
        ) from None
    except ImportError as error:
        raise StudioError(f"Qt lacks a system library ({error}); docs/install.md lists the packages") from None
    else:
        return open_editor(args.files)
    finally:
        gc.enable()
