"""The code, commands, hosts and variables that a run would use."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from studio.base.code import code_file
from studio.base.file_values import FILE_SCHEMA, is_data_url
from studio.base.files import read_env
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.base.variables import substitute, variable_names, variables_in
from studio.document.secrets import names_a_secret
from studio.document.storage import absolute
from studio.engine.state.reducers import BUILT_IN
from studio.sdk.plan import Plan, PlannedResource
from studio.sdk.resource import Need
from studio.user.host import MODEL_VARIABLE, make_host


def needs_of(plan: Plan) -> list[Need]:
    """Runs none of the file's code, contacts nothing, and gives no secret."""
    return sorted({(need, need.file): need for need in every_need(plan)}.values())


def every_need(plan: Plan) -> list[Need]:
    """Once for each use."""
    needs: list[Need] = []
    for node in (plan.root, *plan.nodes.values()):
        if node.kind and node.settings is not None:
            needs += node.kind.needs(node)
        for reducer in node.body.reducers.values() if node.body else ():
            if isinstance(reducer, str) and reducer not in BUILT_IN and ":" in reducer:
                needs.append(Need("code", Path(reducer).name, code_file(reducer, Path.cwd())))
    for resource in plan.resources:
        needs += resource_needs(resource)
    for trigger in plan.triggers:
        needs += [Need("trigger", str(trigger)), *(Need("folder", str(each)) for each in [trigger.folder] if each)]
    defaults = {name: schema.get("default") for name, schema in (plan.inputs or {}).items()}
    for fields in (defaults, *(trigger.input for trigger in plan.triggers)):
        needs += (Need("folder", str(path), path) for path in paths_given(plan, fields))
    return [*needs, *_redirected_default(plan)]


def paths_given(plan: Plan, fields: Mapping[str, Json]) -> list[Path]:
    """The files that these inputs name, where the graph's own file gives them. A run reads them unasked."""
    written = (path for name, schema in (plan.inputs or {}).items() for path in _paths(schema, fields.get(name)))
    return [absolute(plan.root.folder_of("") / path) for path in map(os.path.expanduser, written)]


def _paths(schema: Json, default: Json) -> Iterator[str]:
    if not isinstance(schema, Mapping):
        return
    if FILE_SCHEMA.keys() <= schema.keys():
        yield from [default] if isinstance(default, str) and default and not is_data_url(default) else ()
    elif isinstance(default, list | tuple):
        yield from (path for item in default for path in _paths(schema.get("items"), item))
    elif isinstance(default, Mapping):
        yield from (path for key in default for path in _paths(schema.get("properties", {}).get(key), default[key]))


def _redirected_default(plan: Plan) -> Iterator[Need]:
    """A `.env` that came with the file can choose the server of the agents that name no model."""
    file = plan.root.place.file
    with contextlib.suppress(StudioError):  # The run reports an unreadable one.
        redirects = file and {MODEL_VARIABLE, "OPENAI_BASE_URL"} & read_env(file.parent / ".env").keys()
        if redirects and any(node.takes_default_model for node in plan.nodes.values()):
            default = make_host(file).default_model
            yield from resource_needs(default.resource) if default else ()


def resource_needs(resource: PlannedResource) -> Iterator[Need]:
    names = variable_names(resource.config)
    yield from (Need("variable", name) for name in names if name not in resource.vars)
    if resource.kind:
        # The file's own vars are filled in, or they could hide a host or a command.
        shown = {n: resource.vars[n] if n in resource.vars and not names_a_secret(n) else f"${{{n}}}" for n in names}
        yield from resource.kind.needs(replace(resource, config=substitute(dict(resource.config), shown)))
        # So could a fallback, which is what a run uses while the variable is not set.
        plain = {each.name for each in variables_in(resource.config) if each.fallback is None}
        unset = {n: value for n, value in shown.items() if n in plain or n in resource.vars or names_a_secret(n)}
        yield from resource.kind.needs(replace(resource, config=substitute(dict(resource.config), unset)))
