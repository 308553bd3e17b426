"""The one set of tools that `studio mcp` and the assistant offer. Their docstrings are what a model reads."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from studio.assistant import experiments, guide, history, outline
from studio.assistant.trying import Trials, pins_of
from studio.base.code import in_thread
from studio.base.names import without_root
from studio.base.problems import GraphError, StudioError, choices_hint
from studio.base.values import Json
from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.exchange.diff.lines import report, tally
from studio.rows.experiments.file import SUFFIX as EXPERIMENT_SUFFIX, ExperimentFile
from studio.sdk.functions import function_tool
from studio.sdk.output import Usage
from studio.sdk.tool import Tool, ToolContext, ToolError
from studio.store.store import RATINGS, STATUSES, Filter
from studio.user.trust import Uses

_MOST_EDITS, _MOST_RUNS, _MOST_SEARCHED = 500, 50, 20_000
_LONGEST_RESULT, _LONGEST_DIFFERENCE = 16_000, 2500
_READ_ONLY = ("describe", "read_graph", "find_runs", "read_run")


class Tools:
    def __init__(self, trials: Trials) -> None:
        self.trials, self.folder, self._store = trials, trials.folder, trials.store

    def all(self) -> list[Tool]:
        names = ("describe", "read_graph", "edit_graph", "run_graph", "find_runs", "read_run", "run_experiment")
        return [self._tool(getattr(self, name)) for name in names]

    def describe(self, type: str = "") -> str:
        """The guide to graphs and edits: read it first. With type: the settings of that node or resource type."""
        return guide.described(type) if type else guide.guide()

    def read_graph(self, file: str = "", nodes: str = "", search: str = "") -> str:
        """A graph in short, with its problems. Without file: the files. With nodes (a path filter) or search (words in
        their settings): those nodes whole, and where each value comes from."""
        if not file:
            return "\n".join(self.folder.files()) or "There are no graph files yet."
        if file.lower().endswith(EXPERIMENT_SUFFIX):
            written = ExperimentFile.load(self.folder.path_of(file, EXPERIMENT_SUFFIX)).data
            variants = {
                name: without_secrets(Document(each))[0].data for name, each in written.get("variants", {}).items()
            }
            return outline.compact({**without_secrets(Document(written))[0].data, "variants": variants})
        plan = self.folder.plan(document := self.folder.load(file))
        return outline.chosen(document, plan, nodes, search) if nodes or search else outline.outline(document, plan)

    def edit_graph(self, file: str, edits: list[dict[str, Any]]) -> str:
        """Applies all the edits or none, making NAME.graph.json if need be. Gives the problems, and the difference in
        what would run, with vars, templates and rules worked out."""
        if not 0 < len(edits) <= _MOST_EDITS:
            raise StudioError(f"give from 1 to {_MOST_EDITS} edits")
        try:
            before, after = self.folder.edit(file, edits)
        except StudioError as error:
            reasons = outline.listed(error.problems) if isinstance(error, GraphError) else error
            raise StudioError(f"nothing was changed.\n{reasons}") from None
        changes = outline.changes_of(before, after)
        # An added node is as the model wrote it.
        told = [replace(each, differences=()) if each.verb == "added" and not each.edge else each for each in changes]
        difference = _cut("\n".join(line for _, line in report(told)), _LONGEST_DIFFERENCE, "")
        unchanged = "Nothing that would run has changed. A rule may override it: see read_graph with nodes."
        lines = [tally(changes) or unchanged, difference, outline.detached(before, after), outline.problems_of(after)]
        if untrusted := self.folder.untrusted(Uses.of(after)):
            lines.append(f"It cannot be run until the user trusts: {'; '.join(untrusted)}")
        return "\n".join(filter(None, lines))

    async def run_graph(
        self,
        file: str,
        input: dict[str, Any] | None = None,
        break_at: str = "",
        fork: str = "",
        dry_run: bool = False,
        answers: dict[str, Any] | None = None,
        thread: str = "",
        pins: dict[str, dict[str, Any]] | None = None,
    ) -> str:
        """Runs a graph as a trial, which changes nothing outside the run. break_at (a path filter or a span) ends it
        before that node, and gives the state and the request. fork (a run's id) takes that run's input, and pays only
        for what has changed. dry_run makes up the models' replies, for free. answers: a barrier's name → its answers.
        thread: a conversation's name. pins, to try each branch: a node → the fields that it writes without running,
        with "$to": the next node if it chooses one, or "$fail": an error."""
        spec = await in_thread(lambda: self.trials.spec(self.folder.load(file), input, fork, dry_run))
        spec = replace(spec, thread=thread or None, pins=pins_of(spec.setup.plan, pins or {}))
        trace, said = await self.trials.run(spec, answers, break_at)
        ran = [
            without_root(each.span) + "(reused)" * each.reused + "(pinned)" * each.pinned
            for each in trace.spans.values()
            if each.has_result and not each.is_container
        ]
        return f"{said}\nran: {_cut(', '.join(ran), 600, '')}. read_run shows each step."

    def find_runs(
        self,
        file: str = "",
        search: str = "",
        status: str = "",
        rating: str = "",
        thread: str = "",
        since: str = "",
        limit: int = 10,
    ) -> str:
        """Stored runs, newest first. search: words in input, reply or error. rating: up or down. since: a date."""
        for given, known in ((status, STATUSES), (rating, RATINGS)):
            if given and given not in known:
                raise StudioError(f"no run can be '{given}'{choices_hint(given, known)}")
        graphs = self.folder.identity(self.folder.load(file)).keys if file else ()
        wanted = Filter(
            graphs, status, thread, rating, search, datetime.fromisoformat(since).timestamp() if since else 0
        )
        found = filter(self.folder.has_run, islice(self._store.find(wanted), _MOST_SEARCHED))
        return "\n".join(map(history.run_line, islice(found, max(1, min(limit, _MOST_RUNS))))) or "No run fits."

    def read_run(self, run: str, span: str = "") -> str:
        """A run, step by step. With span: that step's input, request, reply, tool calls and error."""
        if (summary := self.trials.summary(run)).rows is not None:
            return "\n".join(map(history.run_line, islice(self._store.find(Filter(group=summary.id)), _MOST_RUNS)))
        trace = self._store.trace(summary.id)
        rated = f"rated {summary.rating}: {outline.compact(summary.comment)}\n" * bool(summary.rating)
        return history.step(trace, span) if span else rated + history.run_outline(summary.id, trace)

    async def run_experiment(self, file: str) -> str:
        """Runs NAME.eval.json as a trial, paying only for what changed. Gives the scores, and rows that got worse."""
        path = self.folder.path_of(file, EXPERIMENT_SUFFIX)
        experiment = await in_thread(lambda: experiments.prepared(self.trials, ExperimentFile.load(path)))
        earlier = list(experiment.cells.lines())
        return "\n".join(experiments.report(experiment, await experiments.executed(self.trials, experiment), earlier))

    def _tool(self, method: Callable[..., Any]) -> Tool:
        tool, scrub = function_tool(method), self.folder.secrets.scrub

        async def call(arguments: dict[str, Json], context: ToolContext) -> str:
            try:
                return _cut(scrub(await tool.call(arguments, context)), _LONGEST_RESULT, "; ask for a smaller part")
            except ToolError as error:
                said = str(error.__cause__ if isinstance(error.__cause__, StudioError) else error)
                raise ToolError(_cut(scrub(said), _LONGEST_RESULT, "")) from None
            finally:
                spent, self.trials.spent = self.trials.spent, Usage()
                if context and spent.calls:
                    context.spend(spent)

        # Optional arguments need no word on being so, and each is paid for in every request.
        parts = {name: part.get("anyOf", [part])[0] for name, part in tool.parameters["properties"].items()}
        plain = {name: {key: part[key] for key in ("type", "items") if key in part} for name, part in parts.items()}
        return replace(
            tool,
            description=" ".join(tool.description.split()),
            parameters={**tool.parameters, "properties": plain},
            call=call,
            read_only=tool.name in _READ_ONLY,
            confined=True,
        )


def _cut(text: str, longest: int, advice: str) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text) - longest:,} more characters{advice})"
