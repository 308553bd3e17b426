"""A graph that is built or loaded in Python."""

from __future__ import annotations

import asyncio
import contextvars
import sys
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from studio.base.names import name_problem
from studio.base.problems import GraphError, StudioError
from studio.base.values import Json
from studio.builder.live_values import LiveValues, Sampled
from studio.builder.placement import Body, Scopes
from studio.builder.scopes import RuleEntry, active_scopes
from studio.builder.templates import EdgeEntry, NodeEntry, NodeTemplate
from studio.builder.writer import Writer
from studio.document.document import FORMAT, Document
from studio.document.secrets import without_secrets
from studio.document.storage import absolute, load_document, save_document
from studio.document.tree import Tree
from studio.edits.paths import rebased, relative_path
from studio.engine.log.events import Event
from studio.engine.run import Run, RunError
from studio.materialize.explain import explain
from studio.materialize.live import Factory, snapshot
from studio.runs.inputs import file_inputs
from studio.runs.origin import Origin, resuming
from studio.runs.runner import Runner
from studio.runs.spec import RunSpec, Setup
from studio.sdk.plan import Plan
from studio.sdk.resource import Resource
from studio.store.store import new_run_id
from studio.user.plans import plan_of

if TYPE_CHECKING:
    from studio.runs.answers import Answers
    from studio.runs.debugger import Debugger


class RunArguments(TypedDict, total=False):
    vars: Mapping[str, Json]
    """Values for `${NAME}`, over the graph's own."""
    dry_run: bool
    """Use the built-in stand-in for every model."""
    trial: bool
    """Ask the real models, but change nothing outside the run."""
    journal: bool | str
    """Keep the run in the run store. A string is its id."""
    thread: str
    """Make the run the next turn of the conversation of this name. It is then stored, too."""
    answers: Answers | None
    """For barriers: name, path or `*` → a list of answers, or a function that is given the question."""
    debugger: Debugger
    model: str
    """The saved model to use as the default."""


class RootGraph(Body):
    """The top of a graph. Declare its nodes and edges here, or add them with `create_node` and `create_edge`.

    Relative paths in its settings resolve against `folder`, by default the working directory.
    """

    def __init__(
        self,
        name: str = "graph",
        nodes: Iterable[NodeEntry] = (),
        edges: Iterable[EdgeEntry] = (),
        *,
        id: str | None = None,
        description: str | None = None,
        inputs: Mapping[str, Json] | None = None,
        keep: Sequence[str] | None = None,
        triggers: Sequence[Mapping[str, Json]] | None = None,
        vars: Mapping[str, Json] | None = None,
        attributes: Mapping[str, Any] | None = None,
        reducers: Mapping[str, Any] | None = None,
        max_rounds: int | None = None,
        resources: Mapping[str, Resource | Factory[Any] | Mapping[str, Json]] | None = None,
        templates: Mapping[str, NodeTemplate] | None = None,
        rules: Sequence[RuleEntry] = (),
        notes: Mapping[str, Mapping[str, Json]] | None = None,
        layout: Mapping[str, Sequence[float]] | None = None,
        folder: str | PathLike[str] | None = None,
    ) -> None:
        for each in (name, *(templates or ())):
            if message := name_problem(each, allow_reserved=True):
                raise StudioError(message)
        if not all(isinstance(template, NodeTemplate) for template in (templates or {}).values()):
            raise TypeError("templates= maps each name to a NodeTemplate")
        super().__init__(name, None)
        given = {
            "id": id,
            "description": description,
            "inputs": inputs,
            "keep": list(keep) if isinstance(keep, tuple) else keep,
            "triggers": triggers
            and [{k: str(v) if isinstance(v, Path) else v for k, v in t.items()} for t in triggers],
            "vars": vars,
            "attributes": attributes,
            "reducers": reducers,
            "max_rounds": max_rounds,
            "resources": resources,
            "notes": notes,
            "layout": layout,
        }
        self._settings = {key: snapshot(value) for key, value in given.items() if value is not None}
        self._templates = None if templates is None else dict(templates)
        self._rules = tuple(rules)
        path = None if folder is None else absolute(Path(folder)) / f"({name}, Python)"
        self._base = Document({"format": FORMAT, "name": name}, path)
        self._built_under: Scopes | None = None
        self._built: tuple[Document, Plan] | None = None
        self._samples: dict[Factory[Any], Sampled] = {}
        self._declare(nodes, edges, ())

    def __repr__(self) -> str:
        return f"<RootGraph '{self.name}'>"

    def build(self) -> Self:
        """Make the declared nodes, under the scopes that are active now. Raises `GraphError` with every error."""
        if active_scopes() or self._built_under is None:
            self._built_under, self._built = active_scopes(), None
        if self._built is None:
            for problem in self._planned()[1].problems:
                # A scope is copied to each container that was made under it, and need not match in every one.
                if problem.place.rule is None or not problem.place.declaration:
                    warnings.warn(str(problem), stacklevel=2)
        return self

    def explain(self) -> dict[str, Json]:
        """Each node's path → its type, its config and where each value came from, as `studio explain --json`."""
        return explain(self._planned()[1])

    def invoke(self, input: Mapping[str, Json] | None = None, **arguments: Unpack[RunArguments]) -> dict[str, Json]:
        """Run the graph and return the fields that reach EXIT. Raises `RunError` if the run gives none."""
        return _result_of(self._run_maker(input, arguments)())

    def resume(
        self, run_id: str, *, vars: Mapping[str, Json] | None = None, answers: Answers | None = None
    ) -> dict[str, Json]:
        """Go on with a journaled run of this graph, whose id a `RunError` gives. No finished node runs again."""
        runner = Runner()
        plan = self._planned({**Origin.load(runner.store, run_id).vars, **(vars or {})})[1]
        return _result_of(runner.start(replace(resuming(runner.store, run_id, vars or {}, plan=plan), answers=answers)))

    async def ainvoke(
        self, input: Mapping[str, Json] | None = None, **arguments: Unpack[RunArguments]
    ) -> dict[str, Json]:
        return await (await self._made_aside(input, arguments)).result()

    async def astream(
        self, input: Mapping[str, Json] | None = None, **arguments: Unpack[RunArguments]
    ) -> AsyncIterator[Event]:
        """Run the graph and give each event, ending with `run_finished`. A run without a result then raises."""
        run = await self._made_aside(input, arguments)
        events: Any = run.events()
        async with aclosing(events):
            async for event in events:
                yield event
        if run.outcome and run.outcome.output is None:
            raise RunError(run.outcome, run.id) from run.outcome.cause

    def save(self, path: str | PathLike[str]) -> None:
        """Write a graph file. Templates and resources are named after the caller's variables that hold them."""
        target = absolute(Path(path))
        caller = sys._getframe(1)
        names = _variable_names({**caller.f_globals, **caller.f_locals})
        data = rebased(self._tree(names, self._base.folder), self._base.folder, target.parent)
        clean, left_out = without_secrets(Document(data, target))
        save_document(clean, target)
        for problem in left_out:
            warnings.warn(str(problem), stacklevel=2)

    async def _made_aside(self, input: Mapping[str, Json] | None, arguments: RunArguments) -> Run:
        """A thread or a file may have to be read, which the caller's loop should not wait for."""
        declared = "inputs" in self._settings or "inputs" in self._base.data
        has_files = declared and file_inputs(self._planned(arguments.get("vars"))[1])
        make = self._run_maker(input, arguments)
        return await asyncio.to_thread(make) if "thread" in arguments or has_files else make()

    def _run_maker(self, input: Mapping[str, Json] | None, arguments: RunArguments) -> Callable[[], Run]:
        if unknown := set(arguments).difference(RunArguments.__annotations__):
            raise TypeError(f"unknown argument '{unknown.pop()}'; the fields of the input go in one dict")
        document, plan = self._planned(arguments.get("vars"))
        given: dict[str, Any] = dict(arguments)
        journal, debugger = given.pop("journal", False), given.pop("debugger", None)
        own = {name: given.pop(name, None) for name in ("thread", "answers")}
        run_id = journal if isinstance(journal, str) else new_run_id() if journal else ""
        setup = Setup(document, plan, given.pop("vars", None) or {}, **given)
        return partial(Runner().start, RunSpec(setup, {} if input is None else input, run_id, **own), debugger=debugger)

    def _planned(self, variables: Mapping[str, Json] | None = None) -> tuple[Document, Plan]:
        if self._built_under is None:
            self._built_under = active_scopes()
        document, plan = self._built or (Document(self._tree({}, None), self._base.path), None)
        if plan is None or variables or plan.sources:  # A module may have changed since.
            plan = plan_of(document, vars=variables or {})
        if plan.errors:
            raise GraphError(*plan.errors)
        if not variables:
            self._built = document, plan
        return document, plan

    def _tree(self, names: Mapping[int, str], saving_in: Path | None) -> Tree:
        def module(graph: RootGraph) -> Tree:
            folder = graph._base.folder
            tree = graph._tree(names, saving_in and folder)
            return {"type": "inline", "folder": relative_path(folder, self._base.folder), "graph": tree}

        is_outermost = saving_in is not None and not _writing.get()
        scopes = active_scopes() if self._built_under is None and is_outermost else self._built_under or ()
        if self in _writing.get():
            raise StudioError(f"the graph '{self.name}' is its own source")
        token = _writing.set((*_writing.get(), self))
        try:
            writer = Writer(LiveValues(self._samples, names, saving_in), names, scopes, module, self._templates)
            tree = writer.root(self, self._base.data, self._settings, self._rules)
        finally:
            _writing.reset(token)
        if writer.problems:
            raise GraphError(*dict.fromkeys(writer.problems))
        return tree

    def _changed(self) -> None:
        self._built = None


_writing: contextvars.ContextVar[tuple[RootGraph, ...]] = contextvars.ContextVar("graphs_being_written", default=())


def load(path: str | PathLike[str]) -> RootGraph:
    """Read a graph file. Its errors, other than those of its syntax, are raised when it is built or run."""
    document = load_document(Path(path))
    graph = RootGraph()
    graph.name, graph._base = document.name, document
    return graph


def _result_of(run: Run) -> dict[str, Json]:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass  # Run outside this handler, or every error would show it as its context.
    else:
        return _run_on_thread(run)
    return asyncio.run(run.result())


def _run_on_thread(run: Run) -> dict[str, Json]:
    """For a caller inside a running loop, as in a notebook, where a second loop cannot start."""
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(contextvars.copy_context().run, asyncio.run, run.result())
        try:
            return result.result()
        except KeyboardInterrupt:
            run.stop()
            raise


def _variable_names(variables: Mapping[str, object]) -> dict[int, str]:
    names: dict[int, str] = {}
    for name, value in variables.items():
        if issubclass(type(value), NodeTemplate | Resource | Factory) and name.isidentifier():
            names.setdefault(id(value), name)
    return names
