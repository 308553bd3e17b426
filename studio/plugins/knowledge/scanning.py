"""Finds the documents under a resource's paths, without opening any."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from studio.plugins.documents import SUFFIXES
from studio.sdk import StudioError

_HIDDEN_STARTS = (".", "~$", "__MACOSX")
"""The second is Word's lock file, and the third what macOS adds to a zip."""
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_UNKNOWN_KIND = "files of this kind are not read; save it as PDF, Word (.docx), HTML, Markdown or text"


def located(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder.absolute() / os.path.expanduser(path.replace("\\", "/"))))  # noqa: PTH111


def source_of(file: Path | str, folder: Path) -> str:
    try:
        return Path(os.path.relpath(file, folder)).as_posix()
    except ValueError:  # It is on another drive.
        return Path(file).as_posix()


def path_problem(folder: Path, path: str) -> str:
    return "" if os.path.exists(located(folder, path)) else f"there is no file or folder '{path}' in {folder}"  # noqa: PTH110


@dataclass
class Scan:
    """Files are known by their *source*: their path from the graph's folder."""

    folder: Path
    suffixes: Collection[str] = ()
    """Only these are taken, if any are given."""
    subfolders: bool = True
    stamps: dict[str, str] = field(default_factory=dict)
    """Source → a text that changes whenever the file does."""
    problems: dict[str, str] = field(default_factory=dict)
    passed_over: dict[str, list[str]] = field(default_factory=dict)
    """An ending that is not read → the sources that have it."""

    def add(self, paths: Iterable[str]) -> "Scan":
        roots = []
        for path in paths:
            if problem := path_problem(self.folder, path):
                raise StudioError(problem)
            roots.append(located(self.folder, path))
        real = [root.resolve() for root in roots]
        for root, target in zip(roots, real, strict=True):
            source = source_of(root, self.folder)
            if _is_hidden(source) or _is_hidden(source_of(target, self.folder.resolve())):
                self.problems[source] = "it is hidden, and hidden files are never indexed"
            elif root.is_dir():
                self._walk(str(root), "" if source == "." else f"{source}/", real)
            elif root.is_file() and root.suffix.lower() in (*SUFFIXES, *self.suffixes):
                self._take(source, root.stat())
            else:
                self.problems[source] = _UNKNOWN_KIND
        for suffix, sources in self.passed_over.items():
            others = f" ({len(sources):,} files have {suffix or 'no ending'})" if len(sources) > 1 else ""
            self.problems[_printable(min(sources))] = _UNKNOWN_KIND + others
        return self

    def _walk(self, top: str, prefix: str, roots: list[Path]) -> None:
        pending = [(top, prefix)]
        for folder, prefix in pending:
            try:
                entries = list(os.scandir(folder))
            except OSError as error:
                self.problems[prefix or "."] = f"the folder cannot be read ({error.strerror})"
                continue
            for entry in entries:
                if entry.name.startswith(_HIDDEN_STARTS):
                    continue
                source = prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    pending += [(entry.path, f"{source}/")] if self.subfolders else []
                    continue
                try:
                    self._consider(entry, source, roots)
                except OSError as error:
                    self.problems[source] = f"it cannot be read ({error.strerror})"

    def _consider(self, entry: os.DirEntry[str], source: str, roots: list[Path]) -> None:
        name = entry.name.lower()
        is_wanted = name.endswith(tuple(self.suffixes) or SUFFIXES)
        if entry.is_symlink():  # The user was asked to trust only the paths, and what lies in them is found anyway.
            target = Path(os.path.realpath(entry.path))
            if (is_wanted or entry.is_dir()) and not any(map(target.is_relative_to, roots)):
                self.problems[source] = "it is a link that leads out of the paths; list it in `paths` to have it read"
        elif is_wanted and entry.is_file():
            self._take(source, entry.stat())
        elif not self.suffixes and name not in _SYSTEM_FILES:
            self.passed_over.setdefault(Path(name).suffix, []).append(source)

    def _take(self, source: str, status: os.stat_result) -> None:
        if not source.isascii() and (printable := _printable(source)) != source:
            self.problems[printable] = "its name is not valid text; rename it"
        else:  # A copy may keep the size and the time of change, but not the third.
            self.stamps[source] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _printable(source: str) -> str:
    return source.encode(errors="replace").decode()


def _is_hidden(source: str) -> bool:
    """The way to a folder outside the graph's own does not count, since it may lead through `~/.local`."""
    parts = source.split("/")
    counted = parts[-1:] if parts[0] == ".." else parts
    return any(part.startswith(_HIDDEN_STARTS) for part in counted if part not in (".", ".."))
