"""File operations that cannot leave one folder. The public methods' docstrings are what the model reads."""

import contextlib
import io
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from studio.sdk import StudioError, ToolError
from studio.sdk.helpers import GUESTS_FOLDER, compile_pattern, decode, encoding_of, search, write_atomically

MAX_FILE_BYTES = 10_000_000
_MOST_ENTRIES = 1000
_MOST_MATCHES = 200
_MOST_SKIPPED = 20
_LONGEST_MATCH = 300
_changing = threading.Lock()
"""An edit reads and then writes, so two agents' changes must not interleave."""


class Workspace:
    def __init__(self, root: Path, working_folder: Callable[[Path, bool], Path] = lambda root, _writes: root) -> None:
        self._original, self._working_folder = root.resolve(), working_folder

    @property
    def _root(self) -> Path:
        return self._working_folder(self._original, False)

    @contextlib.contextmanager
    def _changed(self, path: str) -> Iterator[None]:
        with _changing:
            self._working_folder(self._original, True)
            with _reporting(path):
                yield

    def read_file(self, path: str, start_line: int = 1, line_count: int | None = None) -> str:
        """Read a text file in the workspace.

        Args:
            path: Relative to the workspace.
            start_line: The first line to read, counting from 1.
            line_count: How many lines to read. By default, all.
        """
        with _reporting(path):
            lines = _text_of(self._inside(path), path).splitlines(keepends=True)[max(start_line, 1) - 1 :]
        return "".join(lines[:line_count])

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file in the workspace, and the folders that it lies in.

        Args:
            path: Relative to the workspace.
            content: The whole text of the file.
        """
        with self._changed(path):
            file = self._inside(path)
            if file == self._root or (file.exists() and not file.is_file()):
                raise ToolError(f"'{path}' is not a file")
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, content.encode())
        return f"Wrote {len(content)} characters to {path}."

    def edit_file(self, path: str, old_text: str, new_text: str) -> str:
        """Replace one passage of a text file in the workspace.

        Args:
            path: Relative to the workspace.
            old_text: The exact passage. It must occur exactly once.
            new_text: What to put in its place.
        """
        with self._changed(path):
            file = self._inside(path)
            data = _bytes_of(file, path)
            encoding = encoding_of(io.BytesIO(data))
            text = data.decode(encoding)
            if "\r\n" in text and "\r" not in old_text + new_text:
                old_text, new_text = old_text.replace("\n", "\r\n"), new_text.replace("\n", "\r\n")
            if not old_text or text.count(old_text) != 1:
                count = text.count(old_text) if old_text else 0
                raise ToolError(f"old_text occurs {count} times in '{path}', and must occur exactly once")
            before, _, after = text.partition(old_text)
            try:
                added = new_text.encode(encoding)
            except UnicodeEncodeError as error:
                lacking = error.object[error.start]
                raise ToolError(f"'{path}' is saved as {encoding}, which cannot hold '{lacking}'") from None
            # Spliced, as some encodings have two spellings of a character, and every other byte must stay.
            start, end = len(before.encode(encoding)), len(data) - len(after.encode(encoding))
            write_atomically(file, data[:start] + added + data[end:])
        return f"Edited {path}."

    def list_files(self, path: str = ".") -> str:
        """List the files in a folder of the workspace and in the folders below it.

        Args:
            path: Relative to the workspace.
        """
        with _reporting(path):
            return _first(_MOST_ENTRIES, (name for name, _ in self._files(path))) or "There are no files."

    def search_files(self, pattern: str, path: str = ".") -> str:
        """Find the lines that match a pattern, in the text files of the workspace.

        Args:
            pattern: A regular expression.
            path: The folder or file to search, relative to the workspace.
        """

        skipped: list[str] = []

        def matches() -> Iterator[str]:
            for name, file in self._files(path):
                try:
                    lines = _text_of(file, name).splitlines()
                except (OSError, StudioError) as error:
                    reason = f"{name}: {error.strerror}" if isinstance(error, OSError) else error
                    skipped.append(f"[not searched: {reason}]")
                    continue
                for number, line in enumerate(lines, 1):
                    if search(pattern, line):
                        yield f"{name}:{number}: {line[:_LONGEST_MATCH]}"

        with _reporting(path):
            compile_pattern(pattern)
            found = _first(_MOST_MATCHES, matches()) or "Nothing matches."
        more = [f"[and {len(skipped) - _MOST_SKIPPED} more files]"] if len(skipped) > _MOST_SKIPPED else []
        return "\n".join([found, *skipped[:_MOST_SKIPPED], *more])

    def delete_file(self, path: str) -> str:
        """Delete a file, or an empty folder, in the workspace.

        Args:
            path: Relative to the workspace.
        """
        with self._changed(path):
            if self._inside(path) == self._root:
                raise ToolError("the workspace itself cannot be deleted")
            entry = self._inside(str(Path(path).parent)) / Path(path).name  # A link goes, and not what it points to.
            if entry.is_dir() and not entry.is_symlink():
                entry.rmdir()
            else:
                entry.unlink()
        return f"Deleted {path}."

    def _inside(self, path: str) -> Path:
        """Where `path` really leads, with every link followed."""
        file = (self._root / path).resolve()
        # `resolve` gives up at a loop of links, and may then leave a later link unfollowed.
        if not file.is_relative_to(self._root) or file != file.resolve():
            raise ToolError(f"'{path}' lies outside the workspace; give a path relative to it")
        if GUESTS_FOLDER in map(str.casefold, file.relative_to(self._root).parts):  # Another graph may have filled it.
            raise ToolError(f"'{path}' lies among the guests' own folders")
        if any(part.is_symlink() for part in (file, *file.parents)):  # From Python 3.13, `resolve` returns the loop.
            raise ToolError(f"'{path}' is a loop of links")
        return file

    def _files(self, path: str) -> Iterator[tuple[str, Path]]:
        """Names and real places of the files at or under `path`. Links that lead outside are passed over."""
        start = self._inside(path)
        if start != self._root and not start.exists():
            raise ToolError(f"'{path}' does not exist")
        if start.is_file():
            yield start.relative_to(self._root).as_posix(), start
        for folder, folders, names in os.walk(start):
            folders[:] = sorted(name for name in folders if name not in (".git", GUESTS_FOLDER))
            for name in sorted(names):
                relative = (Path(folder) / name).relative_to(self._root).as_posix()
                with contextlib.suppress(ToolError, RuntimeError, OSError):
                    yield relative, self._inside(relative)


def _bytes_of(file: Path, name: str) -> bytes:
    if not file.is_file():
        raise ToolError(f"'{name}' is not a file" if file.exists() else f"'{name}' does not exist")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ToolError(f"'{name}' is larger than {MAX_FILE_BYTES:,} bytes")
    return file.read_bytes()


def _text_of(file: Path, name: str) -> str:
    return decode(_bytes_of(file, name), name)


def _first(count: int, lines: Iterator[str]) -> str:
    shown = list(itertools.islice(lines, count))
    return "\n".join(shown + ([f"[only the first {count} are shown]"] if next(lines, None) else []))


@contextlib.contextmanager
def _reporting(path: str) -> Iterator[None]:
    """Errors name the path as the model gave it, and not where the workspace lies."""
    try:
        yield
    except OSError as error:
        raise ToolError(f"'{path}': {error.strerror}") from error
    except RuntimeError as error:
        raise ToolError(f"'{path}' is a loop of links") from error
    except (StudioError, ValueError) as error:
        raise ToolError(str(error)) from error
