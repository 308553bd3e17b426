"""Where the stand-alone app starts."""

import os
import sys

from studio.cli import main

if sys.platform == "linux":
    # PyInstaller points this at the bundled libraries, which tool servers and browsers must not inherit.
    os.environ.pop("LD_LIBRARY_PATH", None)
    if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
        os.environ["LD_LIBRARY_PATH"] = original

sys.exit(main())
