"""A trial's own copies of the folders that it writes to."""

import json
import shutil
import threading
from pathlib import Path

from studio.base.problems import StudioError
from studio.engine.log.events import RunEvent
from studio.sdk.resource import Host
from studio.store.store import Store


class Copies:
    """A folder is copied when it is first written to. The copies lie as the originals do, so that they nest alike."""

    def __init__(self, host: Host, outlasts: bool) -> None:
        """With `outlasts`, the copies of a run that did not finish stay for its resume."""
        self._host, self._outlasts = host, outlasts
        self._copied: list[Path] | None = None
        self._lock = threading.Lock()

    def working_folder(self, folder: Path, writes: bool) -> Path:
        with self._lock:
            if self._copied is None:
                self._copied = list(map(Path, json.loads(self._index.read_bytes()))) if self._index.exists() else []
            if not any(map(folder.is_relative_to, self._copied)):
                if not (writes or any(each.is_relative_to(folder) for each in self._copied)):
                    return folder
                self._copy(folder, self._copied)
            return self._place_of(folder)

    def take(self, event: RunEvent) -> None:
        if event.event == "run_finished" and (event.data["status"] == "done" or not self._outlasts):
            shutil.rmtree(self._index.parent, ignore_errors=True)

    @property
    def _index(self) -> Path:
        return self._host.data_folder().resolve() / "trials" / self._host.run_id / "copied.json"

    def _place_of(self, folder: Path) -> Path:
        return self._index.parent.joinpath("copy", folder.drive.strip(":\\"), *folder.parts[1:])

    def _copy(self, folder: Path, copied: list[Path]) -> None:
        left_out = {*copied, self._host.data_folder().resolve(), self._index.parents[1]}

        def ignored(inside: str, names: list[str]) -> list[str]:
            paths = (Path(inside, name) for name in names)
            return [path.name for path in paths if path in left_out or path.is_fifo() or path.is_socket()]

        try:
            self._place_of(folder).mkdir(parents=True, exist_ok=True)
            if folder.exists():
                shutil.copytree(folder, self._place_of(folder), symlinks=True, ignore=ignored, dirs_exist_ok=True)
            self._index.write_text(json.dumps(list(map(str, [*copied, folder]))))
        except OSError as error:
            raise StudioError(f"a trial works on a copy of {folder}, which could not be made: {error}") from error
        copied.append(folder)


def remove_copies(data_folder: Path, store: Store, run_ids: list[str]) -> None:
    """Those that stayed for the resume of a run that is now gone."""
    for folder in (data_folder / "trials").glob("*"):
        if folder.name in run_ids and not store.has(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
