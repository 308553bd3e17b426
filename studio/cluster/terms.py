"""All that a worker needs to run a graph as its sender would, but for secrets."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from studio.base.problems import GraphError, Problem, StudioError
from studio.base.values import Json
from studio.cluster.tickets import Tickets
from studio.document.document import Document
from studio.document.secrets import resource_without_secrets
from studio.document.storage import load_document
from studio.exchange.bundle.opening import open_bundle
from studio.exchange.bundle.packing import bare_bundle
from studio.runs.assembly import origin_of, plan_of
from studio.sdk.plan import Plan
from studio.sdk.resource import Host
from studio.user.host import DefaultModel, default_model, host_problems, make_host

TERMS_FORMAT = 2
"""A worker that knows only format 1 would run a trial live."""


@dataclass(frozen=True)
class Terms:
    bundle: str
    """The digest of the parcel that holds the graph and its files."""
    packages: Sequence[str]
    origin: Mapping[str, Json]
    """The setup that each run stores. It names the sender's files, so the window there opens and forks the run."""
    secret_vars: Sequence[str]
    dry_run: bool
    model: Sequence[Json] | None
    """The sender's `DefaultModel`. Without one, the worker's own is used."""
    answers: Mapping[str, Json] | None = None
    budget: Mapping[str, Json] = field(default_factory=dict)
    trial: bool = False
    format: int = TERMS_FORMAT

    def put(self, tickets: Tickets) -> str:
        return tickets.put_parcel(json.dumps(asdict(self)).encode())

    @classmethod
    def get(cls, tickets: Tickets, digest: str) -> Self:
        data = json.loads(tickets.parcel(digest))
        if data["format"] > TERMS_FORMAT:
            raise StudioError("a newer Agent Graph Studio sent it")
        return cls(**data)

    @property
    def default_model(self) -> DefaultModel | None:
        return DefaultModel(*self.model) if self.model else None


def senders_host(plan: Plan, dry_run: bool, model: str | None, trial: bool = False) -> Host:
    """Knows this machine's secrets. What the machine lacks is no fault, since nothing runs on it."""
    if errors := plan.errors:
        raise GraphError(*errors)
    host = make_host(plan.root.place.file, dry_run=dry_run, model=model)
    host.trial |= trial
    host_problems(plan, host)
    return host


def pack(
    tickets: Tickets, document: Document, plan: Plan, vars: Mapping[str, Json], host: Host, model: str | None
) -> tuple[Terms, list[Problem]]:
    origin = origin_of(document, plan, vars, host, model)
    if origin["document"] is None:
        raise StudioError("a graph that holds Python objects cannot be sent to workers")
    bundle, packages, warnings = bare_bundle(document, plan, vars)
    chosen = None
    if host.default_model and (saved := default_model(plan.root.place.file, model, host)):
        used = {each.name for each in host.default_model.resource.walk()}
        chosen = [saved.name, {name: resource_without_secrets(saved.models[name])[0] for name in sorted(used)}]
    secret = sorted(vars.keys() - origin["vars"].keys())
    return Terms(tickets.put_parcel(bundle), packages, origin, secret, host.dry_run, chosen), warnings


def unpack(tickets: Tickets, terms: Terms) -> tuple[Document, Plan, dict[str, Json]]:
    """The graph, its plan and its vars on this machine. Raises `StudioError`, which names what the machine lacks."""
    if missing := [name for name in terms.packages if find_spec(name) is None]:
        raise StudioError(f"it lacks the Python package or plugin {', '.join(missing)}")
    if missing := [name for name in terms.secret_vars if name not in os.environ]:
        raise StudioError(f"secrets are never sent, and it lacks the variable {', '.join(missing)}")
    vars = {**terms.origin["vars"], **{name: os.environ[name] for name in terms.secret_vars}}
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "graph.zip")).write_bytes(tickets.parcel(terms.bundle))
        document = load_document(open_bundle(file))
    return document, plan_of(document, vars=vars), vars
