"""A folder of model calls, one file each, that can answer in place of the models."""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from studio.api.calls import Call, Case
from studio.api.host import MODEL_VARIABLE, planned_model
from studio.base.faults import all_faults
from studio.base.files import read_json, write_atomically
from studio.base.problems import StudioError, writing
from studio.base.spans import stack_of
from studio.base.values import Json, thaw
from studio.base.variables import variables_in
from studio.engine.log.reuse import digest
from studio.sdk.model import Ending
from studio.sdk.output import Usage
from studio.sdk.plan import Plan
from studio.sdk.resource import Host

FORMAT = 1
_NAME = re.compile(r"(?P<node>.*)-(?P<key>[0-9a-f]{16})-(?P<repeat>\d+)-(?P<number>\d+)-(?P<place>[0-9a-f]{8})\.json")
_MOST_COMPARED = 200
_MOST_LINES = 24


class _Reply(BaseModel, extra="forbid", defer_build=True):
    text: str
    message: dict[str, Json]
    thinking: str = ""
    ending: Ending = "complete"
    reason: str = ""


class _Entry(BaseModel, defer_build=True):
    format: Literal[1]
    span: str
    request: dict[str, Json]
    usage: Usage
    seconds: float
    reply: _Reply | None = None
    error: str = "the recorded call has no reply"


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._servers: dict[str, str] = {}
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)

    def keep(self, calls: Iterable[Call], case: Case) -> None:
        """The calls come from a run's log, where secrets are masked."""
        for call in calls:
            name, own = _file_name(call, case, ""), _file_name(call, case, case.variant)
            if self._servers.setdefault(name, call["server"]) != call["server"]:
                name = own  # Two variants call different models by one name.
            parts = ("span", "request", "reply", "error", "usage", "seconds")
            entry = {"format": FORMAT, **{part: thaw(call[part]) for part in parts if part in call}}
            text = json.dumps(entry, ensure_ascii=False, indent=1) + "\n"
            write_atomically(self.folder / name, text.encode(errors="backslashreplace"))
            if own != name:
                (self.folder / own).unlink(missing_ok=True)


class Replay:
    """A source that answers every call, or fails it."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise StudioError(f"there is no recording {folder}: make one with --record")
        self.folder = folder
        self.missed: set[str] = set()
        """Spans that asked what is not recorded. An error edge may have hidden that."""
        self._files: dict[str, list[re.Match[str]]] = defaultdict(list)
        for found in filter(None, map(_NAME.fullmatch, sorted(path.name for path in folder.iterdir()))):
            self._files[found["key"]].append(found)
        self._names = {found.string for files in self._files.values() for found in files}
        self._models: dict[str, str] = {}

    def prepare(self, host: Host, plan: Plan) -> None:
        """Makes up for the settings that only a real call would need."""
        takers = [node.name for node in plan.nodes.values() if node.takes_default_model]
        if takers and host.default_model is None:
            config = {"model_name": self._model_of(takers)}
            host.default_model = planned_model(MODEL_VARIABLE, {MODEL_VARIABLE: config}, plan.root.place.file)
        resources = [*plan.resources, *(host.default_model.resource.walk() if host.default_model else ())]
        access = [
            [each.config.get(key) for key in ("api_key", "headers", "base_url")]
            for each in resources
            if each.kind and each.kind.role == "model"
        ]
        unset = {each.name: "localhost" for each in variables_in(access) if each.fallback is None}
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
        data = read_json(self.folder / name)
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise StudioError(f"{self.folder / name} was written by a newer Agent Graph Studio")
        try:
            entry = _Entry.model_validate(data)
        except ValidationError as error:
            raise StudioError(f"{self.folder / name} is no recorded call: {all_faults(error)}") from None
        return entry.model_dump(exclude={"format", "error" if entry.reply else "reply"})

    def _of_nodes(self, names: Iterable[str]) -> list[str]:
        """One file for each request of these nodes, or else of any."""
        wanted, firsts = set(map(_slug, names)), [files[0] for files in self._files.values()]
        return [each.string for each in [each for each in firsts if each["node"] in wanted] or firsts]

    def _model_of(self, nodes: list[str]) -> str:
        if nodes[0] not in self._models:
            files = self._of_nodes(nodes)
            self._models[nodes[0]] = self._read(files[0])["request"].get("model", "") if files else "recorded"
        return self._models[nodes[0]]

    def _nearest(self, asked: Call) -> str:
        names = self._of_nodes([stack_of(asked["span"])[-1].name])[:_MOST_COMPARED]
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
