# PyInstaller's recipe for the installed package. packaging/build_app.py runs it.
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from pydantic_monty._binary import find_monty_binary
from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

NAME = "agent-graph-studio"
TITLE = "Agent Graph Studio"
HERE = Path(SPECPATH)
ICON = str(HERE.parent.parent / "resources" / "icons" / "studio.png")

# readline and gdbm are under the GPL; the others are large and of no use to a graph.
LEFT_OUT = {
    "readline", "_gdbm", "tkinter", "_tkinter", "turtle", "turtledemo", "idlelib", "lib2to3", "distutils", "ensurepip",
    "venv", "pydoc_data", "test", "antigravity", "this", "setuptools",
}  # fmt: skip
BY_NAME = ["psycopg_binary", *collect_submodules("pydantic_monty")]


def standard_library():
    """A graph's own Python files may import any of it, which no analysis of ours could foresee."""
    names = sorted(name for name in sys.stdlib_module_names - LEFT_OUT if not name.startswith("_") and find_spec(name))
    packages = ["concurrent", "email", "html", "http", "importlib", "logging", "urllib", "xml"]
    return names + [module for package in packages for module in collect_submodules(package)]


analysis = Analysis(
    [str(HERE / "entry.py")],
    # Node types, commands and the editor's features are imported by name, when first needed.
    hiddenimports=[*collect_submodules("studio", on_error="raise"), *standard_library(), *BY_NAME],
    binaries=[(find_monty_binary(), ".")],  # The sandbox is a program of its own.
    datas=[
        *collect_data_files("studio", excludes=["resources"]),
        *collect_data_files("studio", subdir="resources", include_py_files=True, excludes=["**/__pycache__"]),
        *collect_data_files("argcomplete"),
        # Holds the entry points that find plugins and keyrings, the versions, and each dependency's licence.
        *copy_metadata(NAME, recursive=True),
        *copy_metadata("opentelemetry-exporter-otlp-proto-http", recursive=True),
    ],
    excludes=sorted(LEFT_OUT),
    # Tracebacks and help taken from docstrings need the source.
    module_collection_mode={"studio": "pyz+py"},
)
# The user's graphics drivers load into this process, and may need newer versions of these than the builder has.
FROM_THE_SYSTEM = ("libstdc++.so", "libgcc_s.so", "libgbm.so")
analysis.binaries = [entry for entry in analysis.binaries if not entry[0].startswith(FROM_THE_SYSTEM)]
archive = PYZ(analysis.pure)


def program(name, console):
    icon = None if sys.platform == "linux" else ICON
    return EXE(archive, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon, upx=False)


# On Windows and macOS one program cannot both print to a terminal and open without one.
windowed = [] if sys.platform == "linux" else [program(TITLE, console=False)]
folder = COLLECT(program("studio", console=True), *windowed, analysis.binaries, analysis.datas, name=NAME, upx=False)

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name=f"{TITLE}.app",
        icon=ICON,
        bundle_identifier=NAME,
        version=version(NAME),
        info_plist={"CFBundleExecutable": TITLE, "LSBackgroundOnly": False, "NSHighResolutionCapable": True},
    )
