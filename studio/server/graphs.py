"""The graphs that are served, each at the last version of its files that checked."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from studio.base.problems import StudioError, missing_name
from studio.base.values import Json
from studio.document.document import Document
from studio.materialize.flow import input_fields
from studio.runs.inputs import input_schema
from studio.runs.runner import Runner
from studio.runs.spec import Setup
from studio.sdk.plan import Plan
from studio.server.errors import RequestError
from studio.server.options import ServeOptions
from studio.user.needs import needs_of
from studio.user.plans import plan_of

_POLL_SECONDS = 0.5
log = logging.getLogger("studio.server")


@dataclass(frozen=True)
class Served:
    file: Path
    setup: Setup
    used_files: Sequence[Path]

    @property
    def plan(self) -> Plan:
        return self.setup.plan

    @property
    def name(self) -> str:
        return self.plan.root.name

    @property
    def description(self) -> str:
        return str(self.setup.document.data.get("description") or "")

    @property
    def schema(self) -> dict[str, Json]:
        """Without declared inputs, the fields that its nodes are seen to read are offered."""
        read = {name: {"description": text} if text else {} for name, text in input_fields(self.plan).items()}
        return {"properties": read, **input_schema(self.plan)}

    def stamp(self) -> list[object]:
        return [file.exists() and file.stat().st_mtime_ns for file in self.used_files]


class Graphs:
    def __init__(
        self, files: Sequence[Path], open_graph: Callable[[Path], Document], options: ServeOptions, runner: Runner
    ) -> None:
        self._open, self._options, self._runner = open_graph, options, runner
        self.by_name: dict[str, Served] = {}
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
        stamps = {name: served.stamp() for name, served in self.by_name.items()}
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for name, served in self.by_name.items():
                try:
                    if (stamp := served.stamp()) != stamps[name]:
                        stamps[name] = stamp
                        self.by_name[name] = await asyncio.to_thread(self._reloaded, served)
                        log.info("reloaded %s", served.file)
                except (StudioError, OSError) as error:
                    log.warning("%s is still served as it was: %s", name, error)

    def _reloaded(self, old: Served) -> Served:
        new = self._load(old.file)
        if new.name != old.name:
            raise StudioError(f"its name is now '{new.name}', which takes a restart")
        return new

    def _load(self, file: Path) -> Served:
        document = self._open(file)
        plan = plan_of(document, vars=self._options.vars)
        options = self._options
        setup = Setup(document, plan, options.vars, options.model, options.dry_run, options.trial)
        self._runner.check(setup, options.budget)
        for problem in plan.problems:
            log.warning("%s", problem)
        sources = filter(Path.is_absolute, map(Path, plan.sources))
        needed = (need.file for need in needs_of(plan) if need.file)
        return Served(file, setup, [file, *sources, *plan.text_files, *needed])
