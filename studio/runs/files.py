"""Which files a run can read: those that entered it, and none that a caller or a model only names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from studio.base.file_values import BLOB, Upload, from_data_url, is_data_url, is_file
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.engine.execution.secret import running_on
from studio.runs.inputs import InputError, with_files
from studio.runs.spec import RunSpec
from studio.runs.stores import run_store
from studio.sdk.resource import Files
from studio.sdk.store import StoreError
from studio.store import files as stored
from studio.store.store import Store, new_run_id


class RunFiles(Files):
    def __init__(self, store: Callable[[], Store], holders: Sequence[str] = (), lenders: Sequence[str] = ()) -> None:
        """`holders` keep what enters: the run and its thread. What `lenders` hold can be read too."""
        super().__init__()
        self._store, self._holders, self._lenders = store, holders, lenders
        self._known: dict[str, Json] = {}

    def add(self, content: bytes | Path, name: str, media_type: str = "") -> dict[str, Json]:
        self.admit([file := stored.put(self._store(), Upload(content, name, media_type))])
        return file

    def admit(self, files: Iterable[Mapping[str, Json]]) -> None:
        if new := {file[BLOB]: file for file in files if file[BLOB] not in self._known}:
            for holder in self._holders:
                stored.hold(self._store(), holder, *new.values())
            self._known |= new

    def find(self, sha: str) -> Json:
        if sha not in self._known:
            found = (stored.held(self._store(), holder, sha) for holder in (*self._holders, *self._lenders))
            self.admit(filter(None, found))
        return self._known.get(sha)

    def read(self, file: Mapping[str, Json]) -> bytes:
        self.require(file)
        return stored.content_of(self._store(), file)


def taken_in(spec: RunSpec, store: Callable[[], Store]) -> RunSpec:
    """With each file of its input stored, and as a value. Whoever made the spec may name any file of this machine."""
    plan, entered = spec.setup.plan, list(spec.files)

    def take(given: Json, name: str, folder: Path) -> Json:
        try:
            file = given if is_file(given) else stored.put(store(), _upload(given, name, folder))
            if given is file and not stored.is_stored(store(), file):
                raise StudioError(f"the file {file['name']} is no longer in the run store")
        except StoreError:
            raise
        except StudioError as error:
            raise InputError(f"the input '{name}': {error}") from None
        entered.append(file)
        return file

    input = with_files(plan, spec.input, take)
    return replace(spec, input=input, files=entered) if entered else spec


def _upload(given: object, name: str, folder: Path) -> Upload:
    if isinstance(given, Upload):
        return given
    if is_data_url(given):
        return from_data_url(str(given), name)
    if not isinstance(given, str | PathLike) or not str(given).strip():
        raise StudioError("it takes a file, and none is given")
    return Upload(path := folder / Path(given).expanduser(), path.name)


def file_bytes(file: Mapping[str, Json]) -> bytes:
    """The content of a file value. Within a run, that is only for a file that has entered it."""
    if not is_file(file):
        raise StudioError(f"{file!r:.80} is no file")
    return host.files.read(file) if (host := running_on.get(None)) else stored.content_of(run_store(), file)


def new_file(content: bytes | str, name: str, media_type: str = "") -> dict[str, Json]:
    """A file value, which a function can write to a field, or a program give to a `file` input."""
    data = content.encode() if isinstance(content, str) else content
    host = running_on.get(None)
    return (host.files if host else RunFiles(run_store, [new_run_id()])).add(data, name, media_type)
