"""Checks a config against its pydantic model, in words for the person who wrote it."""

from collections.abc import Iterator
from functools import cache

from pydantic import BaseModel, ValidationError

from studio.base.faults import Fault, faults_of
from studio.base.problems import suggestion
from studio.base.values import Json
from studio.sdk.settings import VERBATIM

MOST_HINTS = 20
"""A suggestion searches all names, so a file with thousands of wrong ones gets only a few."""


@cache
def config_keys(model: type[BaseModel]) -> dict[str, str]:
    """Each key as a file spells it → the model's attribute."""
    return {field.alias or name: name for name, field in model.model_fields.items()}


def takes_key(model: type[BaseModel], key: str) -> bool:
    return key in config_keys(model) or model.model_config.get("extra") == "allow"


def is_verbatim(model: type[BaseModel], key: str) -> bool:
    field = model.model_fields.get(config_keys(model).get(key, ""))
    return bool(field and VERBATIM in field.metadata)


def unknown_key(model: type[BaseModel], key: str, owner: str) -> str:
    known = config_keys(model)
    dotted = [f"{name}.{key}" for name, entries in usual_entries(model).items() if key in entries]
    hint = suggestion(dotted[0], dotted) if dotted else suggestion(key, known)
    return f"{owner} has no setting '{key}'" + (hint or f"; it has {', '.join(known) or 'none'}")


def usual_entries(model: type[BaseModel]) -> dict[str, Json]:
    """Each setting that takes any entries → those that its form offers."""
    extras = {name: field.json_schema_extra for name, field in model.model_fields.items()}
    return {name: each["x-entries"] for name, each in extras.items() if isinstance(each, dict) and "x-entries" in each}


def complaints(error: ValidationError, model: type[BaseModel], owner: str) -> Iterator[Fault]:
    """The faults of a config, each with a message that is whole once the config key is named beside it."""
    for fault in faults_of(error):
        path = fault.path
        if fault.kind == "extra_forbidden":
            inner = f"'{path[-1]}' is not a known key in {'.'.join(path[:-1])}"
            message = unknown_key(model, path[0], owner) if len(path) == 1 else inner
        elif fault.kind == "missing":
            message = f"{owner} needs '{'.'.join(path)}'"
        else:
            message = f"at {fault}" if len(path) > 1 else fault.message
        yield fault._replace(message=message)
