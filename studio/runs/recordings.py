"""A folder of calls, one file each, that can answer in place of models, tools and web APIs."""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from studio.base.faults import all_faults
from studio.base.file_values import BLOB, Upload, is_file
from studio.base.files import make_folder, read_json, write_atomically
from studio.base.names import without_root
from studio.base.problems import StudioError, writing
from studio.base.spans import stack_of
from studio.base.values import Json, thaw
from studio.base.variables import variables_in
from studio.engine.log.reuse import digest
from studio.runs.calls import Call, Case
from studio.runs.stores import run_store
from studio.sdk.model import Ending
from studio.sdk.output import Usage
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.store.files import content_of, put
from studio.user.host import MODEL_VARIABLE, planned_model

Shape = TypeVar("Shape", bound=BaseModel)
FORMAT = 2
"""Format 1 holds only calls to models."""
_NAME = re.compile(r"(?P<node>.*)-(?P<key>[0-9a-f]{16})-(?P<repeat>\d+)-(?P<number>\d+)-(?P<place>[0-9a-f]{8})\.json")
_INDEX, _FILES = "recording.json", "files"
_MOST_COMPARED = 200
_MOST_LINES = 24


class _Reply(BaseModel, extra="forbid", defer_build=True):
    text: str
    message: dict[str, Json]
    thinking: str = ""
    ending: Ending = "complete"
    reason: str = ""


class _Entry(BaseModel, defer_build=True):
    format: Literal[1, 2]
    span: str
    request: dict[str, Json]
    usage: Usage
    seconds: float
    reply: _Reply | None = None
    result: Any = None
    files: list[dict[str, Json]] = []
    """Those of the result. The folder `files` has their bytes."""
    error: str = "the recorded call has no reply"


class _Index(BaseModel, defer_build=True):
    format: Literal[1, 2] = 1
    acting: list[str] = []
    """The paths, below the root, of the nodes whose side effects it holds."""
    default_models: dict[str, str] = {}
    """A node's path → the model that it last asked for want of one of its own."""


def _validated(shape: type[Shape], path: Path, what: str) -> Shape:
    data = read_json(path)
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise StudioError(f"{path} was written by a newer Agent Graph Studio")
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise StudioError(f"{path} is no {what}: {all_faults(error)}") from None


def _index_of(folder: Path) -> _Index:
    return _validated(_Index, folder / _INDEX, "index of a recording") if (folder / _INDEX).exists() else _Index()


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._servers: dict[str, str] = {}
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        self._index = _index_of(folder)

    def keep(self, calls: Iterable[Call], case: Case) -> None:
        """The calls come from a run's log, where secrets are masked."""
        for call in calls:
            name, own = _file_name(call, case, ""), _file_name(call, case, case.variant)
            if self._servers.setdefault(name, server := call.get("server", "")) != server:
                name = own  # Two variants call different models by one name.
            parts = ("span", "request", "reply", "result", "files", "error", "usage", "seconds")
            for file in call.get("files", ()):
                make_folder(self.folder / _FILES)
                write_atomically(self.folder / _FILES / file[BLOB], content_of(run_store(), file))
            entry = {"format": FORMAT, **{part: thaw(call[part]) for part in parts if part in call}}
            text = json.dumps(entry, ensure_ascii=False, indent=1) + "\n"
            write_atomically(self.folder / name, text.encode(errors="backslashreplace"))
            if own != name:
                (self.folder / own).unlink(missing_ok=True)
            self._note_in_index(call, stack_of(call["span"])[-1].path)

    def _note_in_index(self, call: Call, path: str) -> None:
        defaults = self._index.default_models | (
            {path: call["request"].get("model", "")} if call.get("by_default") else {}
        )
        acting = {*self._index.acting, *([without_root(path)] if call.get("acts") else ())}
        index = _Index(format=2, acting=sorted(acting), default_models=dict(sorted(defaults.items())))
        if index.model_dump() != self._index.model_dump():
            self._index = index
            write_atomically(self.folder / _INDEX, f"{index.model_dump_json(indent=1)}\n".encode())


class Replay:
    """A source that answers every call, or fails it."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise StudioError(f"there is no recording {folder}: make one with --record")
        self.folder = folder
        self.missed: set[str] = set()
        """Spans that asked what is not recorded. An error edge may have hidden that."""
        self.other_defaults: set[str] = set()
        """Recorded models that answered in place of another default model."""
        self._files: dict[str, list[re.Match[str]]] = defaultdict(list)
        for found in filter(None, map(_NAME.fullmatch, sorted(path.name for path in folder.iterdir()))):
            self._files[found["key"]].append(found)
        self._names = {found.string for files in self._files.values() for found in files}
        self._index = _index_of(folder)

    def prepare(self, host: Host, plan: Plan, model: object) -> None:
        """Makes up for the settings that only a real call would need."""
        if host.trial and self._index.format > 1:
            host.recorded = {f"{plan.root.path}>{path}" for path in self._index.acting}
        host.is_replay = True
        takers = [path for path, node in plan.nodes.items() if node.takes_default_model]
        # The default on one machine says nothing about the graph, unlike a model that was asked for.
        if takers and not model:
            name = next(filter(None, map(self._index.default_models.get, takers)), "not recorded")
            if host.default_model and host.default_model.resource.config.get("model_name") != name:
                self.other_defaults.add(name)
            config = {"model_name": name}
            host.default_model = planned_model(MODEL_VARIABLE, {MODEL_VARIABLE: config}, plan.root.place.file)
        resources = [*plan.resources, *(host.default_model.resource.walk() if host.default_model else ())]
        access = [
            [each.config.get(key) for key in ("api_key", "headers", "base_url", "url", "env")]
            for each in resources
            if host.recorded is not None or (each.kind and each.kind.role == "model")
        ]
        unset = {each.name: "localhost" for each in variables_in(access) if each.fallback is None}
        for parts in access:  # An address that is all one variable must still look like one.
            unset |= {url[2:-1]: "http://localhost" for url in map(str, parts[2:4]) if url[2:-1] in unset}
        if unset:
            environment = host.environment
            host.environment = lambda folder: {**unset, **environment(folder)}

    def answer(self, asked: Call, case: Case) -> Call:
        for variant in (case.variant, ""):
            if (name := _file_name(asked, case, variant)) in self._names:
                return self._read(name)
        # The same request from another row or node will do, but not from another repeat, which would hide the noise.
        files = self._files.get(asked["key"], ())
        usable = [each for each in files if int(each["repeat"]) == case.repeat]
        if usable:
            return self._read(min(usable, key=lambda each: abs(int(each["number"]) - asked["number"])).string)
        self.missed.add(asked["span"])
        why = f"it has none for repeat {case.repeat}" if files else self._nearest(asked)
        raise StudioError(f"this request is not in the recording {self.folder} (--record renews it); {why}")

    def _read(self, name: str) -> Call:
        entry = _validated(_Entry, self.folder / name, "recorded call")
        for file in filter(is_file, entry.files):
            if put(run_store(), Upload(self.folder / _FILES / file[BLOB], file["name"]))[BLOB] != file[BLOB]:
                raise StudioError(f"the recording {self.folder} has a damaged copy of {file['name']}")
        ending = "reply" if entry.reply else "result" if "result" in entry.model_fields_set else "error"
        return entry.model_dump(exclude={"format", "reply", "result", "error"} - {ending})

    def _of_node(self, name: str) -> list[str]:
        """One file for each request of this node, or else of any."""
        firsts = [files[0] for files in self._files.values()]
        return [each.string for each in [each for each in firsts if each["node"] == _slug(name)] or firsts]

    def _nearest(self, asked: Call) -> str:
        names = self._of_node(stack_of(asked["span"])[-1].name)[:_MOST_COMPARED]
        if not names:
            return "it holds no calls"
        new = list(_lines(asked["request"]))
        words = set(" ".join(new).split())
        recorded = {name: list(_lines(self._read(name)["request"])) for name in names}
        name = min(recorded, key=lambda each: len(words ^ set(" ".join(recorded[each]).split())))
        changes = [line for line in list(difflib.unified_diff(recorded[name], new, n=0))[2:] if line[0] != "@"]
        shown = "\n".join(_excerpts(changes[:_MOST_LINES]))
        return f"it differs from the nearest one, {name} (- recorded, + now):\n{shown}"


def _excerpts(changes: list[str]) -> Iterator[str]:
    """Of a long line, the part where it begins to differ."""
    for line in changes:
        others = [other[1:] for other in changes if other[0] != line[0]]
        same = max((_common_length(line[1:], other) for other in others), default=0)
        start = max(same - 60, 0) if len(line) > 200 else 0
        yield f"{line[0]} {'…' * bool(start)}{line[1 + start : 201 + start]}"


def _common_length(first: str, second: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(second))


def _lines(request: dict[str, Json]) -> Iterator[str]:
    for key, value in request.items():
        if key != "messages":
            yield f"{key}: {json.dumps(value, ensure_ascii=False, sort_keys=True)}"
    for message in request.get("messages", ()):
        for key, value in message.items():
            if key != "role":
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                yield from (f"{message.get('role')}: {line}" for line in text.split("\n"))


def _slug(node: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "_", node.lower())[:30]


def _file_name(call: Call, case: Case, variant: str) -> str:
    place = digest([case.row, call["span"], variant])[:8]
    return f"{_slug(stack_of(call['span'])[-1].name)}-{call['key']}-{case.repeat}-{call['number']}-{place}.json"
