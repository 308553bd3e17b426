"""Lends a run the user's default model, environment and keys, and checks that they suffice."""

import contextlib
import functools
import os
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from studio.base.files import read_env
from studio.base.masking import Secrets
from studio.base.problems import Place, Problem, StudioError, missing_name
from studio.base.values import Json
from studio.document.secrets import variable_secrets
from studio.engine.execution.pool import Pool, configure
from studio.materialize.scopes import plan_resources
from studio.sdk.plan import Plan, PlannedResource, ResourceRef
from studio.sdk.registry import resource_types
from studio.sdk.resource import Host
from studio.user.settings import IMPLIED_MODEL_TYPE, home, load_settings, settings_file, store_key, stored_key

MODEL_VARIABLE = "STUDIO_MODEL"


class DefaultModel(NamedTuple):
    name: str
    models: Mapping[str, Json]
    """It, and those that it may name."""


def make_host(
    graph_file: Path | None, *, dry_run: bool = False, model: str | DefaultModel | ResourceRef | None = None
) -> Host:
    @functools.cache
    def environment(folder: Path) -> Mapping[str, str]:
        beside = read_env(folder / ".env")
        for name, secret in variable_secrets(beside):  # A tool may well read that file.
            secrets.add(secret, name)
        return {**beside, **os.environ} if beside else os.environ

    own_folder = graph_file.parent if graph_file else Path.cwd()
    secrets = Secrets(lambda name: environment(own_folder).get(name))
    host = Host(dry_run, None, environment, stored_key, secrets, data_folder=home, store_key=store_key)
    if graph_file:
        environment(own_folder)
    for secret in resource_types()[IMPLIED_MODEL_TYPE].secrets({}, os.environ):
        host.secrets.add(secret)
    if isinstance(model, ResourceRef):
        host.default_model = model
    elif chosen := model if isinstance(model, DefaultModel) else default_model(graph_file, model, host):
        host.default_model = planned_model(*chosen, graph_file if chosen.name == MODEL_VARIABLE else settings_file())
    return host


def default_model(graph_file: Path | None, name: str | None, host: Host) -> DefaultModel | None:
    """The saved model of this name. Without a name `STUDIO_MODEL` decides, else the settings."""
    variables = host.environment(graph_file.parent) if graph_file else os.environ
    if not name and (model_name := variables.get(MODEL_VARIABLE, "").strip()):
        return DefaultModel(MODEL_VARIABLE, {MODEL_VARIABLE: {"model_name": model_name}})
    settings = load_settings()
    if name and name not in settings.models:
        raise StudioError(missing_name("saved model", name, list(settings.models)))
    chosen = name or settings.default_model
    return DefaultModel(chosen, settings.models) if chosen and chosen in settings.models else None


def planned_models(models: Mapping[str, Json], file: Path | None) -> tuple[dict[str, PlannedResource], list[Problem]]:
    written = {name: ({"type": IMPLIED_MODEL_TYPE, **config}, Place(file)) for name, config in models.items()}
    return plan_resources(written, {}, {})


def planned_model(name: str, models: Mapping[str, Json], file: Path | None) -> ResourceRef:
    """One of the saved `models`, linked to those that it names. A fault in them shows when it is opened."""
    planned, problems = planned_models(models, file)
    for problem in problems:
        if problem.severity == "error" and not problem.place.key:
            planned[problem.place.resource].make = functools.partial(_refuse, problem)
    return ResourceRef("shared", planned[name])


@contextlib.asynccontextmanager
async def lending(host: Host) -> AsyncIterator[None]:
    """Lets `host.resource` open resources outside any run."""
    pool = Pool(host)
    host.resource = lambda ref: pool.get(ref.resource, ref.resource)
    try:
        yield
    finally:
        await pool.close()


@contextlib.asynccontextmanager
async def opened(resource: PlannedResource, host: Host) -> AsyncIterator[Any]:
    """One resource outside any run, with those that it names."""
    async with lending(host):
        yield await host.resource(ResourceRef("shared", resource))


async def list_tools(resource: PlannedResource, host: Host) -> list[tuple[str, str]]:
    """The name and description of every tool of a resource, whatever its `only`. Starts or contacts its server."""
    async with opened(resource, host) as source:
        return [(tool.name, tool.description) for tool in await source.all_tools()]


def _refuse(problem: Problem) -> None:
    raise StudioError(f"the saved model '{problem.place.resource}': {problem.message}")


def host_problems(plan: Plan, host: Host) -> list[Problem]:
    """What would stop this plan on this host. It also tells the host every secret, before anything is stored."""
    problems = [
        problem
        for node in plan.nodes.values()
        if node.kind and node.settings is not None
        for problem in node.kind.check_host(node, host)
    ]
    problems += resource_problems(plan, host)
    default = list(host.default_model.resource.walk()) if host.default_model else []
    for resource in plan.resources + default:
        if resource.kind and not resource.make:
            try:
                configure(resource, host)
            except StudioError as error:
                if not host.dry_run and resource not in default:
                    problems.append(Problem(host.secrets.scrub(str(error)), Place(resource.place.file)))
    return _once_each(problems)


def resource_problems(plan: Plan, host: Host) -> list[Problem]:
    """What its resources lack here, such as a folder or a library."""
    return [problem for each in plan.resources if each.kind for problem in each.kind.check_host(each, host)]


def _once_each(problems: list[Problem]) -> list[Problem]:
    """Thirty agents without a model are one problem."""
    first: dict[str, Problem] = {}
    for problem in problems:
        first.setdefault(problem.message, problem)
    return list(first.values())
