"""The graphs that are served, each at the last version of its files that checked."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from studio.base.code_files import KeptCode, kept_code, load_file
from studio.base.files import stamp_of
from studio.base.names import CALLER
from studio.base.problems import GraphError, Problem, StudioError, missing_name
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.execution.failures import describe
from studio.engine.execution.scope import Budget
from studio.engine.reply import MESSAGE
from studio.materialize.field_use import reads_caller
from studio.materialize.flow import flow_of, input_fields
from studio.runs.inputs import OWNER, input_schema
from studio.runs.runner import Runner
from studio.runs.spec import Setup
from studio.sdk.plan import Plan
from studio.server.errors import RequestError
from studio.server.options import ServeOptions
from studio.user.guests import guests_warning, is_guest, leaks_between_guests
from studio.user.imports import keep_code
from studio.user.needs import needs_of
from studio.user.plans import plan_of
from studio.user.triggers import ready_triggers

_POLL_SECONDS = 0.5
log = logging.getLogger("studio.server")


@dataclass(frozen=True)
class Served:
    file: Path
    setup: Setup

    @property
    def plan(self) -> Plan:
        return self.setup.plan

    @property
    def name(self) -> str:
        return self.plan.root.name

    @property
    def description(self) -> str:
        return str(self.setup.document.data.get("description") or "")

    @cached_property
    def reads_caller(self) -> bool:
        return reads_caller(self.plan)

    def fields_for(self, visitor: str) -> dict[str, Json]:
        """What it takes → a JSON Schema. Without declared inputs, the fields that its nodes are seen to read."""
        read = {name: {"description": text} if text else {} for name, text in input_fields(self.plan).items()}
        if not is_guest(visitor):
            return {**read, **(self.plan.inputs or {})}
        offered = self.plan.inputs or {name: each for name, each in read.items() if name not in self.plan.keep}
        return {name: each for name, each in offered.items() if name != CALLER}

    def schema_for(self, visitor: str) -> dict[str, Json]:
        offered, whole = self.fields_for(visitor), input_schema(self.plan)
        whole["properties"] = {name: whole.get("properties", offered)[name] for name in offered}
        return whole | (
            {"required": [each for each in whole["required"] if each != CALLER]} if self.plan.inputs else {}
        )

    def input_from(self, visitor: str, fields: Mapping[str, Json]) -> Mapping[str, Json]:
        """Any other field of a guest's could stand in for a kept one, an attribute, or a person's answer."""
        if is_guest(visitor):
            offered = [*self.fields_for(visitor), *[MESSAGE] * (self.plan.inputs is None)]
            if unknown := [name for name in fields if name not in (*offered, CALLER)]:
                raise RequestError(422, missing_name("input", unknown[0], offered))
            return {**fields, CALLER: visitor} if CALLER in fields or self.reads_caller else fields
        has_default = "default" in (self.plan.inputs or {}).get(CALLER, ())
        return {CALLER: OWNER, **fields} if self.reads_caller and not has_default else fields


class Graphs:
    def __init__(
        self, files: Sequence[Path], open_graph: Callable[[Path], Document], options: ServeOptions, runner: Runner
    ) -> None:
        self._open, self._options, self._runner = open_graph, options, runner
        self.by_name: dict[str, Served] = {}
        self._stamps: dict[Path, dict[Path, object] | None] = {}
        """A graph's file → those that it last used, with their times. None if it did not check, and so may lack one."""
        for served in map(self._load, dict.fromkeys(files)):
            if rival := self.by_name.get(served.name):
                raise StudioError(f"{rival.file} and {served.file} are both named '{served.name}'; rename one")
            self.by_name[served.name] = served

    def __getitem__(self, name: str) -> Served:
        if name not in self.by_name:
            raise RequestError(404, missing_name("graph", name, self.by_name))
        return self.by_name[name]

    @property
    def stored_as(self) -> list[str]:
        """The keys that their runs are stored under."""
        return [key for served in self.by_name.values() for key in served.setup.identity.keys]

    async def follow_changes(self) -> None:
        faults: dict[str, str] = {}
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for name, served in self.by_name.items():
                try:
                    if (stamps := self._stamps[served.file]) is None or stamps != _stamped(stamps):
                        self.by_name[name], faults[name] = await asyncio.to_thread(self._reloaded, served), ""
                        log.info("reloaded %s", served.file)
                except Exception as error:  # The user's code may raise anything.
                    if faults.get(name) != (fault := describe(error)):
                        log.warning("%s is still served as it was: %s", name, fault)
                    faults[name] = fault

    def _reloaded(self, old: Served) -> Served:
        new = self._load(old.file)
        if new.name != old.name:
            raise StudioError(f"its name is now '{new.name}', which takes a restart")
        kept_code.set(new.setup.kept_code)
        for need in needs_of(new.plan):
            if need.kind == "code" and need.file and ":" in need.name:
                load_file(need.file)
        return new

    def _load(self, file: Path) -> Served:
        self._stamps[file], options, began = None, self._options, _stamped([file])
        document = self._open(file)
        plan = plan_of(document, vars=options.vars)
        setup = Setup(document, plan, options.vars, options.model, options.dry_run, options.trial, kept_code=KeptCode())
        self._runner.check(setup, Budget(options.max_tokens, options.max_cost or options.guest_cost))
        ready_triggers(plan)
        if options.guest_token:
            others = [each.plan for each in self.by_name.values() if each.file != file]
            leaks = [*_caller_problems(plan), *leaks_between_guests(plan, others)]
            if leaks := leaks + [each for other in others for each in leaks_between_guests(other, [plan])]:
                raise GraphError(*leaks)
            if warning := guests_warning(plan):
                log.warning("%s", warning)
        for problem in plan.problems:
            log.warning("%s", problem)
        sources, code = filter(Path.is_absolute, map(Path, plan.sources)), keep_code(plan, setup.kept_code).sources
        needed = (need.file for need in needs_of(plan) if need.file)
        self._stamps[file] = _stamped([*sources, *plan.text_files, *needed, *code]) | began
        return Served(file, setup)


def _caller_problems(plan: Plan) -> Iterator[Problem]:
    """A run keeps a guest's `caller`. Any other field may come from the guest's words."""
    for node in plan.nodes.values():
        used = (each for ref in node.resource_refs() for each in ref.resource.walk())
        for name in sorted({name for each in used if each.kind for name in each.kind.subject_fields(each)} - {CALLER}):
            yield node.problem(
                f"guests could choose {{{name}}} and so reach another's facts: set the memory's 'about' to {{{CALLER}}}"
            )
    for node in flow_of(plan).caller_writers:
        yield node.problem(f"it writes '{CALLER}', which in a guest's run is always that guest: rename the field")


def _stamped(files: Iterable[Path]) -> dict[Path, object]:
    return {file: stamp_of(file) for file in files}
