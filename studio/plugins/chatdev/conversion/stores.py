"""Reads an agent's memory stores: blackboards, documents and past exchanges."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from studio.plugins.chatdev.conversion.leftovers import Tree, leftover
from studio.plugins.chatdev.conversion.resources import Resources
from studio.plugins.chatdev.conversion.section import Section
from studio.sdk.helpers import suggestion

ReadModel = Callable[[Section], Tree | None]


def read_stores(
    config: Section, stores: Mapping[str, Section], resources: Resources, read_model: ReadModel, leftovers: list[Tree]
) -> Tree:
    """The agent's settings that come of them."""
    found: dict[str, list[Tree]] = {"blackboards": [], "memories": [], "not_read": [], "not_written": []}
    for memory in config.sections("memories"):
        name = memory.required("name")
        if name not in stores:
            memory.fail(f"the graph has no memory store '{name}'{suggestion(name, stores)}", "name")
        store = stores[name]
        kind, settings, warning = store.word("type").lower(), store.section("config"), ""
        reads = memory.flag("read", True) and "gen" in (memory.texts("retrieve_stage") or ["gen"])
        top_k, writes = memory.integer("top_k", 3) if reads else 0, memory.flag("write", True)
        if kind == "blackboard":
            top_k = min(top_k, settings.integer("max_items", 1000))
            found["blackboards"].append({"name": name, "top_k": top_k, "write": writes})
            if settings.written("memory_path"):
                warning = f"the blackboard '{name}' starts empty in each run, and is not saved"
        elif kind == "file":
            found["memories"] += _documents(name, settings, top_k, resources, read_model) if top_k else []
            if memory.number("similarity_threshold", -1, -1) > 0:
                warning = f"the store '{name}' gives its best passages, whatever their similarity"
        elif kind == "simple":
            reference = _history(name, store, top_k, resources)
            for key, applies in (("memories", True), ("not_read", not top_k), ("not_written", not writes)):
                found[key] += [reference] if applies else []
            warning = (
                f"the simple store '{name}' recalls the latest exchanges, and not the most similar. "
                "A thread (--thread) keeps it between runs"
            )
        else:
            warning = f"the {kind} memory store '{name}' is not available: the agent runs without"
        leftovers += [leftover(warning, {"memory": memory.table, "store": store.table})] if warning else []
    return dict(found)


def _documents(name: str, settings: Section, top_k: int, resources: Resources, read_model: ReadModel) -> list[Tree]:
    """One knowledge resource, or several if the sources choose their files in different ways."""
    paths: dict[tuple[tuple[str, ...], bool], list[str]] = {}
    for source in settings.sections("file_sources") or settings.fail("a file store needs 'file_sources'"):
        choice = (tuple(source.texts("file_types")), source.flag("recursive", True))
        paths.setdefault(choice, []).append(found_path(source, source.text("path") or source.fail("'path' is missing")))
    model = read_model(settings.section("embedding")) if settings.written("embedding") else None
    references = []
    for (types, subfolders), listed in paths.items():
        resource = {"type": "knowledge", "paths": listed, "top_k": top_k, "embedding": model, "file_types": list(types)}
        resource = {key: value for key, value in resource.items() if value} | (
            {} if subfolders else {"subfolders": False}
        )
        references.append(resources.reference(name, resource, settings.variables))
    return references


def found_path(source: Section, written: str) -> str:
    """ChatDev starts a path from its own folder, which holds `yaml_instance`. One that is nowhere stays as written."""
    own = [folder.parent for folder in source.file.parents if folder.name == "yaml_instance"]
    places = (folder / written for folder in (*own, source.file.parent, Path.cwd()))
    return next((place.as_posix() for place in places if os.path.exists(place)), written)  # noqa: PTH110 (never raises)


def _history(name: str, store: Section, top_k: int, resources: Resources) -> Tree:
    """All its agents share one, which recalls as many exchanges as any of them asks for."""
    key = f"{store.file}:{store.table.line}:{name}"
    settings = resources.memories.setdefault(key, {"type": "history_memory", "top_k": 0})
    settings["top_k"] = max(settings["top_k"], 2 * top_k)
    return resources.own_reference(name, key, settings)
