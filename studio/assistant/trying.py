"""The tools' runs: trials that use only what the user has trusted, within one budget."""

import asyncio
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from studio.assistant.folder import Folder
from studio.assistant.history import ending
from studio.assistant.outline import compact
from studio.base.code import in_thread
from studio.base.file_values import Upload, files_in, is_data_url, is_file
from studio.base.names import CALLER, without_root
from studio.base.problems import GraphError, StudioError, missing_name
from studio.base.spans import stack_of
from studio.base.values import Json
from studio.document.document import Document
from studio.engine.control import Stop
from studio.engine.execution.scope import Ask, Budget
from studio.engine.log.reuse import Pin, config_digest
from studio.engine.log.trace import Trace
from studio.materialize.selectors import select_paths
from studio.runs.answers import make_responder
from studio.runs.debugger import Debugger
from studio.runs.inputs import as_owner, with_files
from studio.runs.origin import Origin
from studio.runs.runner import Runner
from studio.runs.spec import ForkPoint, RunSpec, Setup
from studio.sdk.output import Answer, Delta, Next, Usage
from studio.sdk.plan import Plan, PlannedNode
from studio.store.store import Store, new_run_id
from studio.store.summary import RunSummary
from studio.user.trust import Uses

MOST_TOKENS = 500_000
_AT_A_BREAK = 3000


class Trials:
    def __init__(self, folder: Folder, store: Store, most_tokens: int = MOST_TOKENS, model: str | None = None) -> None:
        self.folder, self.store, self.model = folder, store, model
        self.spent, self._most_tokens = Usage(), most_tokens
        self._counted = 0

    def budget(self) -> Budget:
        if self._counted >= self._most_tokens:
            raise StudioError(f"the tools have spent their budget of {self._most_tokens:,} tokens; dry runs still work")
        return Budget(tokens_if_known=self._most_tokens - self._counted)

    def spend(self, usage: Usage) -> None:
        self.spent, self._counted = self.spent + usage, self._counted + (usage.tokens or 0)

    def summary(self, run_id: str) -> RunSummary:
        if not self.folder.has_run(run := self.store.summary(self.store.whole_id(run_id))):
            raise StudioError(f"the run {run_id} is not of a graph in the tools' folder")
        return run

    def require_trust(self, uses: Uses) -> None:
        if untrusted := self.folder.untrusted(uses):
            how = (
                f"run `studio trust {uses.file}`, or allow it in the window" if uses.file else "allow it in the window"
            )
            raise StudioError(f"it would use what the user has not trusted: {'; '.join(untrusted)}. Ask them to {how}")

    def spec(self, document: Document, input: Mapping[str, Json] | None, fork: str, dry_run: bool = False) -> RunSpec:
        """It may block."""
        original = self.summary(fork).id if fork else ""
        vars = Origin.load(self.store, original).vars if original else {}
        if (plan := self.folder.plan(document, vars)).errors:
            raise GraphError(*plan.errors)
        self.require_trust(uses := Uses.of(plan))
        earlier = self.store.trace(original).input if original else {}
        fields = {**earlier, **with_files(plan, input or {}, partial(_file, uses, document.folder, earlier))}
        if plan.inputs is not None:  # The graph may take less than it did.
            taken = {*plan.inputs, *plan.keep, *(input or ()), CALLER}
            fields = {name: value for name, value in fields.items() if name in taken}
        setup = Setup(document, plan, vars, self.model, dry_run, True, known_as=self.folder.identity(document))
        budget = None if dry_run else self.budget()
        point = ForkPoint(original) if original else None
        return RunSpec(setup, as_owner(plan, fields), new_run_id(), budget=budget, fork=point)

    async def run(
        self, spec: RunSpec, answers: Mapping[str, Json] | None = None, break_at: str = ""
    ) -> tuple[Trace, str]:
        """Also gives how it ended, in words."""
        debugger, respond, plan = Debugger(), make_responder(answers, waits=0), spec.setup.plan

        async def person(ask: Ask) -> Answer | None:
            """Only the user approves a tool."""
            return await respond(ask) if ask.question.purpose == "barrier" else None

        def at_break() -> Stop | None:
            """A span stands for one of the times that its node runs."""
            stops = (each for each in debugger.stops if without_root(each.span) == break_at)
            return debugger.current if break_at == path else next(stops, None)

        async def reach_break() -> None:
            while await debugger.wait() and not at_break():
                debugger.resume()

        if path := stack_of(break_at)[-1].path:
            _nodes_at(plan, path)
            debugger.break_at(path)
        run = await in_thread(lambda: Runner(self.store).start(spec, person=person, debugger=debugger))
        running, lines = asyncio.create_task(run.execute()), []
        waiting = asyncio.create_task(reach_break())
        try:
            await asyncio.wait([running, waiting], return_when=asyncio.FIRST_COMPLETED)
            if stop := at_break():
                state = run.host.secrets.scrub_value(stop.values)
                lines += [f"before {without_root(stop.span)}, the state is: {compact(state, _AT_A_BREAK)}"]
                try:
                    request = await stop.preview()
                    lines += [f"it would send: {compact(request, _AT_A_BREAK)}"] * bool(request)
                except Exception as error:  # As the node itself would have failed.
                    lines.append(f"it would fail: {error}")
            elif break_at:
                lines.append(f"It did not come to {break_at}.")
        finally:
            run.stop()
            waiting.cancel()
            outcome = await running
            self.spend(Usage() if spec.setup.dry_run else outcome.usage)
            self.folder.secrets.include(run.host.secrets)
        trace = await in_thread(partial(self.store.trace, run.id))  # As it is stored, it holds no secret.
        return trace, "\n".join([*ending(run.id, trace), *lines])


def pins_of(plan: Plan, given: Mapping[str, Mapping[str, Json]]) -> dict[str, Pin]:
    pins = {}
    for where, written in given.items():
        deltas = [Delta.put(name, value) for name, value in written.items() if name not in ("$to", "$fail")]
        target, error = str(written.get("$to", "")), str(written.get("$fail", ""))
        for node in _nodes_at(plan, where):
            targets = [edge.target for edge in node.outgoing]
            if target and target not in targets:
                raise StudioError(missing_name("next node", target, targets))
            if not (target or error) and node.sound_kind and node.sound_kind.fires_one_edge(node):
                raise StudioError(f"{where} chooses its edge, so its pin needs $to: one of {', '.join(targets)}")
            pins[node.path] = Pin(deltas, Next.to(target) if target else Next.FOLLOW, config_digest(node), "", error)
    return pins


def _nodes_at(plan: Plan, where: str) -> list[PlannedNode]:
    if not (paths := select_paths(plan, {"path": where})):
        raise StudioError(missing_name("node at", where, map(without_root, plan.nodes)))
    return [plan.nodes[path] for path in paths]


def _file(uses: Uses, folder: Path, earlier: Mapping[str, Json], given: Json, name: str, start: Path) -> Json:
    """A model could name any file of this machine. Only a default, which the user has trusted, has a `start`."""
    if start != Path() or is_data_url(given) or (is_file(given) and given in files_in(earlier)):
        return given if is_file(given) or is_data_url(given) else start / Path(given).expanduser()
    path = (folder / str(given)).resolve()
    places = (Path(need.name).resolve() for need in uses.needs if need.kind == "folder")
    if not any(
        path.is_relative_to(each) and not any(p[0] == "." for p in path.relative_to(each).parts) for each in places
    ):
        raise StudioError(
            f"give the file '{name}' as data:text/plain;name=NAME,TEXT or as a path in a folder that the graph "
            "is trusted with; or fork a run that had it"
        )
    return Upload(path, path.name)
