"""A graph as git has it at one commit, with the modules, prompts and code of that commit."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from studio.base.encoding import decode
from studio.base.files import read_text
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.document.storage import absolute, parse_document
from studio.document.text_files import as_setting
from studio.exchange.diff.facts import Facts, facts_of
from studio.materialize.build import materialize
from studio.sdk.plan import TEXT_SOURCE
from studio.user.settings import library_folders

_SECONDS = 30


def at_revision(file: Path, revision: str, vars: Mapping[str, Json] | None = None) -> tuple[Document, Facts]:
    """A file that the graph names and the commit lacks, such as one of the library, is read from disk."""
    file = absolute(file)
    commit = _Commit(next(folder for folder in file.parents if folder.is_dir()), revision)
    if (data := commit.read(file)) is None:
        raise StudioError(f"git has no {file.name} in {revision}")
    document = parse_document(data, file)
    plan = materialize(document, vars=vars, library=library_folders(), stored_sources=commit)
    return document, facts_of(plan, commit.text)


class _Commit(Mapping[str, Json]):
    """Stands in for a stored run's sources, and fetches each when it is asked for."""

    def __init__(self, folder: Path, revision: str) -> None:
        self._folder = folder
        self._files: dict[Path, bytes | None] = {}
        top = self._git("rev-parse", "--show-cdup")
        if top.returncode:
            raise StudioError(f"git cannot be used in {folder}: {top.stderr.decode(errors='replace').strip()}")
        self._top = absolute(folder.resolve() / top.stdout.decode().strip())
        found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if found.returncode:
            raise StudioError(f"git has no commit '{revision}' in {self._top}")
        self._id = found.stdout.strip()

    def read(self, file: Path) -> bytes | None:
        if file not in self._files:
            self._files[file] = self._fetch(file.parent.resolve() / file.name)
        return self._files[file]

    def text(self, file: Path) -> str:
        return read_text(file) if (data := self.read(file)) is None else decode(data, file)

    def __contains__(self, key: object) -> bool:
        path = Path(str(key).removeprefix(TEXT_SOURCE))
        return path.is_absolute() and self.read(path) is not None

    def __getitem__(self, key: str) -> Json:
        if key not in self:
            raise KeyError(key)
        path = Path(key.removeprefix(TEXT_SOURCE))
        text = self.text(path)
        return {"text": as_setting(text)} if key.startswith(TEXT_SOURCE) else parse_document(text, path).data

    def __iter__(self) -> Iterator[str]:
        return (str(file) for file, data in self._files.items() if data is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _fetch(self, file: Path) -> bytes | None:
        if not file.is_relative_to(self._top) or "\n" in str(file):
            return None
        name = b"%s:%s\n" % (self._id, os.fsencode(file.relative_to(self._top).as_posix()))
        header, _, data = self._git("cat-file", "--batch", "--follow-symlinks", given=name).stdout.partition(b"\n")
        return data[:-1] if header.split()[1:2] == [b"blob"] and not header.endswith(b"missing") else None

    def _git(self, *words: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        # With no protocol allowed, a partial clone from elsewhere cannot start a command of its choice to fetch a file.
        environment = {**os.environ, "GIT_ALLOW_PROTOCOL": ""}
        try:
            return subprocess.run(
                ["git", "-C", self._folder, *words], input=given, capture_output=True, timeout=_SECONDS, env=environment
            )
        except FileNotFoundError:
            raise StudioError("git is not installed, or is not on the PATH") from None
        except (OSError, subprocess.TimeoutExpired) as error:
            raise StudioError(f"git could not be asked: {error}") from None
