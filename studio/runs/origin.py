"""What a stored run was made from, so that it can go on when the files have changed."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from studio.base.masking import Secrets, holds_mask, unsealed
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.document.secrets import names_a_secret, without_secrets
from studio.document.storage import load_document
from studio.materialize.build import materialize
from studio.runs.identity import Identity
from studio.runs.spec import ForkPoint, RunSpec, Setup
from studio.sdk.plan import Plan
from studio.sdk.store import StoreError
from studio.store.store import Filter, Store
from studio.store.summary import RunSummary
from studio.user.host import make_host
from studio.user.settings import library_folders


@dataclass(frozen=True)
class Origin:
    document: Document | None
    """None for a graph that held Python objects."""
    sources: Mapping[str, Json]
    vars: Mapping[str, Json]
    library: list[Path]
    model: str | None
    fork: ForkPoint | None
    thread: str | None = None

    @classmethod
    def load(cls, store: Store, run_id: str, secrets: Secrets | None = None) -> Self:
        stored = unsealed(store.body(store.reader(run_id).run_id), secrets)
        file, fork = stored["file"], stored["fork"]
        return cls(
            stored["document"] and Document(stored["document"], Path(file) if file else None),
            stored["sources"],
            stored["vars"],
            [Path(folder) for folder in stored["library"]],
            stored["model"],
            fork and ForkPoint(fork["run"], fork["rerun"], fork["edits"]),
            stored.get("thread"),
        )

    def plan(self, vars: Mapping[str, Json] | None = None) -> Plan:
        if self.document is None:
            raise StudioError("this run's graph held Python objects, so only that program can resume it")
        return materialize(
            self.document,
            vars={**self.vars, **(vars or {})},
            library=self.library,
            stored_sources=self.sources,
            resumed=True,
        )


def origin_of(setup: Setup, secrets: Secrets) -> dict[str, Json]:
    """The part of an `Origin` that all runs of a setup store alike, without secrets."""
    secret = secret_vars(setup.vars, secrets)
    graph: dict[str, Json] = {
        "document": without_secrets(setup.document)[0].data,
        "sources": {key: without_secrets(Document(data))[0].data for key, data in setup.plan.sources.items()},
        "vars": {name: value for name, value in setup.vars.items() if name not in secret},
    }
    try:
        json.dumps(graph)
    except (TypeError, ValueError):
        graph = {"document": None, "sources": {}, "vars": {}}
    graph |= {"file": setup.identity.file, "library": [str(folder) for folder in library_folders()]}
    return {**graph, "model": setup.model, "code": setup.code or {}}


def secret_vars(vars: Mapping[str, Json], secrets: Secrets) -> set[str]:
    """Marks those that hold a secret, and gives their names. `--var KEY=topic` is too short to be one."""
    for name, value in vars.items():
        if isinstance(value, str) and names_a_secret(name) and len(value) >= 12:
            secrets.add(value, name)
    return {name for name, value in vars.items() if isinstance(value, str) and secrets.scrub(value) != value}


def resuming(
    store: Store, run_id: str, vars: Mapping[str, Json] = {}, *, plan: Plan | None = None, has_pins: bool = False
) -> RunSpec:
    """Goes on with a stored run, on the documents that it used.

    `vars` gives again the secret ones, which are never stored. `plan` is for a graph that could not be stored.
    """
    if (summary := store.summary(run_id)).rows is not None:
        raise StudioError(f"{run_id} is a batch or an experiment; to go on with it, give its command again")
    if summary.status == "damaged":
        raise StoreError(summary.error)
    if summary.status == "done":
        raise StudioError(f"the run {run_id} has finished; see its result with: studio runs show {run_id}")
    if summary.partial and not has_pins:
        raise StudioError(f"the run {run_id} used pinned outputs or ran one node alone, so only the editor resumes it")
    origin = Origin.load(store, run_id)
    if origin.document and holds_mask([origin.document.data, origin.sources]):
        with (secrets := make_host(origin.document.path).secrets).required_by(f"the graph of the run {run_id}"):
            origin = Origin.load(store, run_id, secrets)
    plan, document = plan or origin.plan(vars), origin.document or Document.new(summary.name)
    mode = {"dry_run": summary.dry_run, "trial": summary.trial}
    setup = Setup(document, plan, {**origin.vars, **vars}, origin.model, **mode, known_as=_identity_now(summary))  # type: ignore[arg-type]
    spec = RunSpec(setup, id=run_id, resumes=True, thread=origin.thread, fork=origin.fork)
    return replace(spec, served=summary.served, visitor=summary.visitor, trigger=summary.trigger)


def _identity_now(run: RunSummary) -> Identity:
    """A turn's file may have been given an id since, and its thread has then moved."""
    with contextlib.suppress(StudioError):
        if run.thread and run.file and run.graph in (now := Identity.of(load_document(Path(run.file)))).keys:
            return now
    return Identity(run.name, run.file, (run.graph,))


def latest_unfinished(store: Store) -> str:
    """One that is running counts too if it is newer, so that an older one is not resumed by mistake."""
    for summary in store.find(Filter()):
        if summary.status == "damaged":
            raise StoreError(summary.error)
        if summary.rows is None and (summary.status == "running" or (summary.resumable and not summary.partial)):
            return summary.id
    raise StudioError("there is no unfinished run to resume")
