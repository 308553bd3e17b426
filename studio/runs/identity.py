"""What a graph is known by: its `id`, else its file's path. Its name does not count, as two projects may share one."""

import os
import sys
from pathlib import Path
from typing import NamedTuple, Self

from studio.document.document import Document
from studio.document.tree import with_root
from studio.engine.log.reuse import digest


class Identity(NamedTuple):
    name: str
    file: str
    keys: tuple[str, ...]
    """The one that its runs are stored under, and then any that it had before it got an id."""
    by_name: tuple[str, ...] = ()
    """That of the threads which an earlier release stored, and whose runs no longer tell their file."""

    @property
    def key(self) -> str:
        return self.keys[0]

    @property
    def thread_keys(self) -> tuple[str, ...]:
        return (*self.keys, *self.by_name)

    @classmethod
    def of(cls, document: Document) -> Self:
        name, file, given = document.name, str(document.path or ""), document.data.get("id")
        keys = [key_of_file(file)] if file else []
        if not file or file.endswith(", Python)"):  # Such a path only says where its relative paths start.
            keys.insert(0, digest([_program_folder(), name]))
        keys = [digest(given), *keys] if given else keys
        return cls(name, file, tuple(dict.fromkeys(keys)), (key_of_name(name),))


def id_for(document: Document) -> str:
    """An `id` under which the graph stays the one that it is."""
    return str(document.data.get("id") or (_id_of_file(document.path) if document.path else new_id()))


def with_needed_id(document: Document) -> Document:
    """A graph that watches a folder remembers its files by its `id`."""
    return with_root(document, {"id": id_for(document)}) if watches_a_folder(document) else document


def watches_a_folder(document: Document) -> bool:
    triggers = document.data.get("triggers")
    return isinstance(triggers, list) and any(isinstance(each, dict) and "folder" in each for each in triggers)


def new_id() -> str:
    return os.urandom(8).hex()


def key_of_file(file: str) -> str:
    return digest(_id_of_file(file))


def key_of_name(name: str) -> str:
    """For what an earlier release stored without a trace of the file."""
    return digest([None, name])


def _id_of_file(file: str | Path) -> str:
    return digest(os.path.normcase(os.path.realpath(file)))


def _program_folder() -> str:
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    return str(Path(script).resolve().parent if script else Path.cwd())
