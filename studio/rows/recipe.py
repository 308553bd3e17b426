"""All that decides a row's result, besides the row: the graph, its vars, its models, code and documents."""

import contextlib
import hashlib
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from studio.base.code_files import KeptCode
from studio.base.files import read_bytes
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.base.variables import substitute
from studio.document.secrets import names_a_secret
from studio.engine.execution.pool import configure
from studio.engine.log.reuse import digest
from studio.sdk.memory import holds_facts
from studio.sdk.plan import Plan, PlannedNode, PlannedResource
from studio.sdk.resource import Host, Need
from studio.user.imports import Imports, module_files
from studio.user.needs import needs_of

_ONLY_FOR_PEOPLE = ("layout", "notes", "description")


def recipe_of(plan: Plan, host: Host, kept: KeptCode) -> tuple[str, dict[str, str]]:
    """Its digest, and for each node's path one of the files that it uses, with all that they import from beside them.

    Runs none of the graph's code. Moving a node on the canvas, or changing a key, leaves it the same.
    """
    files = cache(partial(_files_digest, kept))

    def of_needs(needs: Iterable[Need], folder: Path) -> list[str]:
        return sorted(files(need.name, need.file, folder) for need in needs if need.file or need.kind == "code")

    code = {
        path: digest(used)
        for path, node in plan.nodes.items()
        if node.kind and (used := of_needs(node.kind.needs(node), node.folder_of("call")))
    }
    resources = list(plan.resources)
    if host.default_model and any(node.takes_default_model for node in plan.nodes.values()):
        resources += host.default_model.resource.walk()
    parts = [
        host.dry_run,
        [_described(node) for node in (plan.root, *plan.nodes.values())],
        [_configured(resource, host) for resource in resources],
        code,
        *([plan.inputs] if plan.inputs else []),
        of_needs(needs_of(plan), plan.root.folder_of("call")),
    ]
    return digest([*parts, *(stamp for each in plan.resources for stamp in _documents(each, host))]), code


def fact_readers(plan: Plan) -> list[str]:
    return [path for path, node in plan.nodes.items() if any(holds_facts(ref.resource) for ref in node.resource_refs())]


def _documents(resource: PlannedResource, host: Host) -> Iterator[Json]:
    with contextlib.suppress(StudioError, OSError):  # The run reports what is missing.
        config = substitute(dict(resource.config), {**host.environment(resource.folder), **resource.vars})
        for files in resource.kind.bundled(replace(resource, config=config)).values() if resource.kind else ():
            yield from ((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)


def _described(node: PlannedNode) -> Json:
    config = {key: value for key, value in node.config.items() if key not in (*_ONLY_FOR_PEOPLE, "resources", "vars")}
    if node.is_member:
        config["description"] = node.description or node.title
    if node.body is None:
        return [node.path, node.type_name, config]
    if node.delegates:
        return [node.path, node.type_name, config, [each.description or each.title for each in node.delegates.values()]]
    edges = [
        [edge.source, edge.target, edge.keys, str(edge.when), edge.on_error, edge.trigger, edge.breaks]
        + [edge.choice] * (edge.choice is not None)
        for edge in node.body.edges
    ]
    return [node.path, node.type_name, config, edges, node.body.reducers, node.body.max_rounds]


def _configured(resource: PlannedResource, host: Host) -> Json:
    config = dict(resource.config)
    with contextlib.suppress(StudioError):  # A dry run needs none of its variables.
        config = configure(resource, host).config.model_dump(exclude_unset=True)
    if resource.kind and resource.kind.role == "model" and not config.get("base_url"):
        config["base_url"] = host.environment(resource.folder).get(
            getattr(resource.kind, "url_variable", "OPENAI_BASE_URL")
        )
    return host.secrets.scrub_value({key: value for key, value in config.items() if not _is_secret(key, value)})


def _is_secret(name: str, value: Json) -> bool:
    return isinstance(value, str) and names_a_secret(name)


def _files_digest(kept: KeptCode, reference: str, file: Path | None, folder: Path) -> str:
    hashed = hashlib.sha256()
    with contextlib.suppress(StudioError):  # The run reports a file that is missing or is no Python.
        for each in _files(reference.rpartition(":")[0].strip(), file, folder):
            hashed.update(hashlib.sha256(kept.sources.get(each.resolve()) or read_bytes(each)).digest())
    return hashed.hexdigest()


def _files(module: str, file: Path | None, folder: Path) -> Iterator[Path]:
    own = [file] if file else module_files(folder, module)
    yield from own
    imports = Imports()
    for each in own:
        for root in dict.fromkeys((each.parent, folder)) if each.suffix == ".py" else ():
            imports.follow(each, root)
    yield from imports.neighbours
    if not own:
        yield from next(filter(None, (module_files(Path(root), module) for root in sys.path)), ())
