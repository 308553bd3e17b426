"""The graphs that are served, each at the last version of its files that checked."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from studio.base.problems import StudioError, missing_name
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.execution.scope import Budget
from studio.materialize.flow import input_fields
from studio.runs.assembly import origin_of, plan_of, ready_host
from studio.runs.inputs import input_schema
from studio.runs.prices import require_prices
from studio.sdk.plan import Plan, PlannedNode
from studio.server.errors import RequestError
from studio.server.options import ServeOptions
from studio.user.needs import needs_of

_POLL_SECONDS = 0.5
log = logging.getLogger("studio.server")


@dataclass(frozen=True)
class Served:
    file: Path
    document: Document
    plan: Plan
    used_files: Sequence[Path]
    origin: Mapping[str, Json]
    """What each of its runs stores of it."""
    digests: dict[PlannedNode, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.plan.root.name

    @property
    def description(self) -> str:
        return str(self.document.data.get("description") or "")

    @property
    def schema(self) -> dict[str, Json]:
        """Without declared inputs, the fields that its nodes are seen to read are offered."""
        read = {name: {"description": text} if text else {} for name, text in input_fields(self.plan).items()}
        return {"properties": read, **input_schema(self.plan)}

    def stamp(self) -> list[object]:
        return [file.exists() and file.stat().st_mtime_ns for file in self.used_files]


class Graphs:
    def __init__(
        self,
        files: Sequence[Path],
        open_graph: Callable[[Path], Document],
        options: ServeOptions,
        check: Callable[[Document, Plan], object] | None = None,
    ) -> None:
        """`check` stands in for that of this machine, where another is to run them."""
        self._open, self._options, self._check = open_graph, options, check
        self.by_name: dict[str, Served] = {}
        for served in map(self._load, dict.fromkeys(files)):
            if rival := self.by_name.get(served.name):
                raise StudioError(f"{rival.file} and {served.file} are both named '{served.name}'; rename one")
            self.by_name[served.name] = served

    def __getitem__(self, name: str) -> Served:
        if name not in self.by_name:
            raise RequestError(404, missing_name("graph", name, self.by_name))
        return self.by_name[name]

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
        options, origin = self._options, {}
        if self._check:
            self._check(document, plan)
        else:
            host = ready_host(plan, options.dry_run, options.model)
            require_prices(plan, host, Budget(cost=options.max_cost))
            origin = origin_of(document, plan, options.vars, host, options.model)
        for problem in plan.problems:
            log.warning("%s", problem)
        sources = filter(Path.is_absolute, map(Path, plan.sources))
        needed = (need.file for need in needs_of(plan) if need.file)
        return Served(file, document, plan, [file, *sources, *plan.text_files, *needed], origin)
