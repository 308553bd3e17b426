"""Nodes that list, read and write files, and an agent's tools for the files in one folder."""

from studio import sdk
from studio.plugins.files.reading import ListFiles, ReadFile
from studio.plugins.files.source import FileTools
from studio.plugins.files.writing import WriteFile


def register() -> None:
    sdk.register(FileTools, ListFiles, ReadFile, WriteFile)
