"""Tools for the files in one folder."""

from studio import sdk
from studio.plugins.files.source import FileTools


def register() -> None:
    sdk.register(FileTools)
