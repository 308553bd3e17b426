"""The graph files in the library folders."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from studio.base.files import Stamp, stamp_of
from studio.base.problems import StudioError
from studio.base.shipped import shipped
from studio.document.document import SUFFIX, Document
from studio.document.storage import load_document
from studio.user.settings import library_folders

_MOST_FILES = 500


@dataclass(frozen=True, slots=True)
class LibraryFile:
    folder: Path
    path: Path
    document: Document | None
    problem: str = ""
    """Why there is no document."""

    @property
    def reference(self) -> str:
        """How any graph can name it, since paths are also looked up in the library folders."""
        return self.path.relative_to(self.folder).as_posix()

    @property
    def is_shipped(self) -> bool:
        return self.folder == shipped("library")


def library_or_shipped() -> list[Path]:
    try:
        return library_folders()
    except StudioError:  # Damaged settings are reported at the start, and must not keep files from opening.
        return [shipped("library")]


def own_folders() -> list[Path]:
    """Those that the user added."""
    return library_or_shipped()[:-1]


def library_files() -> list[LibraryFile]:
    """The files in each folder and in those just below it. One is read again only when it has changed."""
    return [file for folder in library_or_shipped() for file in _files_in(folder)]


def _files_in(folder: Path) -> list[LibraryFile]:
    try:
        if not folder.is_dir():
            return [LibraryFile(folder, folder, None, f"the folder {folder} does not exist")]
        paths = [
            path for pattern in ("*", "*/*") for path in sorted(islice(folder.glob(pattern + SUFFIX), _MOST_FILES))
        ]
    except OSError as error:
        return [LibraryFile(folder, folder, None, f"cannot read {folder}: {error.strerror}")]
    return [_read(folder, path, stamp_of(path)) for path in paths if not path.name.startswith(".")]


@lru_cache(maxsize=4 * _MOST_FILES)
def _read(folder: Path, path: Path, _stamp: Stamp) -> LibraryFile:
    try:
        return LibraryFile(folder, path, load_document(path))
    except StudioError as error:
        return LibraryFile(folder, path, None, str(error))
