"""All that a worker needs to run a graph as its sender would, but for secrets."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from studio.base.problems import GraphError, Problem, StudioError
from studio.base.values import Json
from studio.cluster.tickets import Tickets
from studio.document.document import Document
from studio.document.secrets import resource_without_secrets
from studio.document.storage import load_document
from studio.engine.execution.scope import Budget
from studio.exchange.bundle.opening import open_bundle
from studio.exchange.bundle.packing import bare_bundle
from studio.runs.identity import Identity
from studio.runs.origin import origin_of
from studio.runs.prices import require_prices
from studio.runs.spec import Setup
from studio.sdk.resource import Host
from studio.user.host import DefaultModel, default_model, host_problems, make_host
from studio.user.plans import plan_of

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
    graph: Sequence[Json] | None = None
    """Its `Identity` at the sender."""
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


def senders_host(setup: Setup, budget: Budget | None) -> Host:
    """Knows this machine's secrets. What the machine lacks is no fault, since nothing runs on it."""
    if errors := setup.plan.errors:
        raise GraphError(*errors)
    host = make_host(setup.plan.root.place.file, dry_run=setup.dry_run, model=setup.model)
    host.trial |= setup.trial
    for node in (each for each in setup.plan.nodes.values() if each.kind):
        folders = (need.name for need in node.kind.needs(node) if need.kind == "folder" and not need.file)  # type: ignore[union-attr]
        if any(folders) and not Path(str(node.config.get("folder", ""))).is_absolute():
            raise GraphError(
                node.problem(
                    "a worker would use a folder of its own: give an absolute path that they all share", "folder"
                )
            )
    host_problems(setup.plan, host)
    require_prices(setup.plan, host, budget)
    return host


def pack(tickets: Tickets, setup: Setup, host: Host) -> tuple[Terms, list[Problem]]:
    document, plan, vars, model = setup.document, setup.plan, setup.vars, setup.model
    assert not isinstance(model, DefaultModel)
    origin = origin_of(setup, host.secrets)
    if origin["document"] is None:
        raise StudioError("a graph that holds Python objects cannot be sent to workers")
    bundle, packages, warnings = bare_bundle(document, plan, vars)
    chosen = None
    if host.default_model and (saved := default_model(plan.root.place.file, model, host)):
        used = {each.name for each in host.default_model.resource.walk()}
        chosen = [saved.name, {name: resource_without_secrets(saved.models[name])[0] for name in sorted(used)}]
    secret = sorted(vars.keys() - origin["vars"].keys())
    terms = Terms(tickets.put_parcel(bundle), packages, origin, secret, host.dry_run, chosen)
    return replace(terms, trial=host.trial, graph=setup.identity), warnings


def unpack(tickets: Tickets, terms: Terms) -> Setup:
    """The graph on this machine. Raises `StudioError`, which names what the machine lacks."""
    if missing := [name for name in terms.packages if find_spec(name) is None]:
        raise StudioError(f"it lacks the Python package or plugin {', '.join(missing)}")
    if missing := [name for name in terms.secret_vars if name not in os.environ]:
        raise StudioError(f"secrets are never sent, and it lacks the variable {', '.join(missing)}")
    vars = {**terms.origin["vars"], **{name: os.environ[name] for name in terms.secret_vars}}
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "graph.zip")).write_bytes(tickets.parcel(terms.bundle))
        document = load_document(open_bundle(file))
    name, path, keys, by_name = terms.graph or Identity.of(Document(document.data, Path(terms.origin["file"])))
    setup = Setup(document, plan_of(document, vars=vars), vars, terms.default_model, terms.dry_run, terms.trial)
    known_as = Identity(name, path, tuple(keys), tuple(by_name))
    return replace(setup, code=terms.origin.get("code") or None, origin=terms.origin, known_as=known_as)
