"""Lends a run the user's default model, environment and keys, and checks that they suffice."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from studio.api.settings import load_settings, settings_file, stored_key
from studio.base.files import read_env
from studio.base.problems import Place, Problem, StudioError, missing_name
from studio.engine.execution.pool import configure
from studio.sdk.plan import Plan, PlannedResource, ResourceRef
from studio.sdk.registry import resource_types
from studio.sdk.resource import Host

MODEL_VARIABLE = "STUDIO_MODEL"


def make_host(graph_file: Path | None, *, dry_run: bool = False, model: str | None = None) -> Host:
    """`model` names a saved model to use as the default. Else `STUDIO_MODEL` decides, else the settings."""

    @functools.cache
    def environment(folder: Path) -> Mapping[str, str]:
        beside = read_env(folder / ".env")
        return {**beside, **os.environ} if beside else os.environ

    host = Host(dry_run, None, environment, stored_key)
    host.secrets.add(os.environ.get("OPENAI_API_KEY"))
    variables = environment(graph_file.parent) if graph_file else os.environ
    if not model and (name := variables.get(MODEL_VARIABLE, "").strip()):
        host.default_model = _model(MODEL_VARIABLE, {"model_name": name}, graph_file)
        return host
    settings = load_settings()
    if model and model not in settings.models:
        raise StudioError(missing_name("saved model", model, list(settings.models)))
    if (chosen := model or settings.default_model) and chosen in settings.models:
        host.default_model = _model(chosen, settings.models[chosen], settings_file())
    return host


def _model(name: str, config: Mapping[str, object], file: Path | None) -> ResourceRef:
    config = {key: value for key, value in config.items() if key != "type"}
    return ResourceRef("shared", PlannedResource(name, resource_types()["openai"], config, place=Place(file)))


def host_problems(plan: Plan, host: Host) -> list[Problem]:
    """What would stop this plan on this host. It also tells the host every secret, before anything is stored."""
    problems = [
        problem
        for node in plan.nodes.values()
        if node.kind and node.settings is not None
        for problem in node.kind.check_host(node, host)
    ]
    default = [host.default_model.resource] if host.default_model else []
    for resource in plan.resources + default:
        if resource.kind and not resource.make:
            try:
                configure(resource, host)
            except StudioError as error:
                if not host.dry_run and resource not in default:
                    problems.append(Problem(host.secrets.scrub(str(error)), Place(resource.place.file)))
    return _once_each(problems)


def _once_each(problems: list[Problem]) -> list[Problem]:
    """Thirty agents without a model are one problem."""
    first: dict[str, Problem] = {}
    for problem in problems:
        first.setdefault(problem.message, problem)
    return list(first.values())
