"""Converts a workflow file, with its subgraphs and the files that it includes."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from studio.plugins.chatdev.conversion.agents import read_agent
from studio.plugins.chatdev.conversion.edges import Edge, read_edge
from studio.plugins.chatdev.conversion.leftovers import Tree, leftover
from studio.plugins.chatdev.conversion.resources import Resources
from studio.plugins.chatdev.conversion.section import Section, tidied
from studio.plugins.chatdev.conversion.simple_nodes import SIMPLE_TYPES, preloaded
from studio.plugins.chatdev.conversion.variables import Variables, escaped
from studio.plugins.chatdev.conversion.wiring import ROUND_LIMIT, Wiring
from studio.sdk import GraphError, Place, Problem
from studio.sdk.helpers import YamlTable, as_name, read_yaml, suggestion, unique_name, variable_names

MAX_NODES = 250_000
MAX_SUBGRAPH_DEPTH = 60
_NODE_KEYS = ("id", "type", "config", "description", "log_output", "context_window", "input", "output", "dynamic")
_GRAPH_KEYS = ("id", "nodes", "edges", "start", "end", "is_majority_voting", "memory", "description", "log_level")
_TYPES = ("agent", "subgraph", *SIMPLE_TYPES)


class Conversion:
    """One import. Each included file becomes one template, however often it is used."""

    def __init__(self, file: Path, top: YamlTable) -> None:
        self._file = file
        self._tables = {file: top}
        self._chain: list[Path] = [file]
        self._templates: dict[str, Tree] = {}
        self._included: dict[tuple[Path, str], str] = {}
        self._sizes: dict[str, int] = {}
        self._depth = self._count = 0
        self._graph = self._open(file, None)
        self._resources = Resources()

    def tree(self) -> Tree:
        graph = self._graph
        body = self._body(graph, is_root=True)
        tree: Tree = {
            "format": 1,
            "name": as_name(graph.word("id") or self._file.stem),
            "description": "\n\n".join(filter(None, map(graph.prose, ("description", "initial_instruction")))),
            "vars": graph.variables.own,
            "resources": self._resources.shared,
            "templates": self._templates,
            **body,
        }
        if any("round_limit" in node["config"] for node in _all_nodes(tree)):
            tree["max_rounds"] = ROUND_LIMIT + 1  # The round in which a cycle's head sees the limit and stops.
        self._keep_used_vars(tree)
        return {key: value for key, value in tree.items() if value}

    def _keep_used_vars(self, tree: Tree) -> None:
        """The other vars were replaced during the import, or hold a key."""
        owners = [tree, *(template["config"] for template in self._templates.values())]
        written = [owner["vars"] for owner in owners]
        for owner in owners:
            owner["vars"] = {}
        used = set(variable_names(tree)) - self._resources.secret_vars
        for owner, values in zip(owners, written, strict=True):
            if kept := {name: value for name, value in values.items() if name in used and not variable_names(value)}:
                owner["vars"] = kept if owner is tree else escaped(kept)
            else:
                del owner["vars"]

    def _open(self, file: Path, inherited: Variables | None) -> Section:
        """The graph of a workflow file or of a bare graph file."""
        if file not in self._tables:
            table = read_yaml(file)
            if not isinstance(table, YamlTable):
                raise GraphError(Problem("this is not a ChatDev workflow: it has no 'graph'", Place(file)))
            self._tables[file] = table
        top = Section(self._tables[file], file, Variables({}))
        with top.located("vars"):
            top.variables = Variables(top.section("vars").table, inherited)
        if "graph" not in top and "nodes" not in top:
            top.fail("this is not a ChatDev workflow: it has no 'graph'")
        if "format" in top and "graph" not in top:
            top.fail("this is a graph file already; open or run it as it is")
        return self._nested(top.section("graph")) if "graph" in top else top

    def _nested(self, graph: Section) -> Section:
        if graph.written("vars"):
            graph.fail("vars belong at the top of a file, beside 'graph'", "vars")
        return graph

    def _body(self, graph: Section, *, is_root: bool = False) -> Tree:
        sections = _sections_by_id(graph)
        self._add_to_count(len(sections), graph)
        names = _names(list(sections))
        stores = {store.required("name"): store for store in graph.sections("memory")}
        nodes = {names[id]: self._node(section, id, names[id], stores) for id, section in sections.items()}
        _add_leftovers(next(iter(nodes.values())), [leftover(text) for text in graph.misspellings(_GRAPH_KEYS)])
        outputs = {
            names[id]: found for id, node in sections.items() if (found := preloaded(node, "output", "assistant"))
        }
        wiring = Wiring(nodes, outputs, is_root=is_root)
        edges = _edges(graph, names, nodes)
        if graph.flag("is_majority_voting"):
            starts = list(nodes)
            wiring.vote()
        else:
            starts = _listed(graph, "start", names) or _unreached(graph, list(nodes), edges)
            with graph.located("edges"):
                wiring.connect(edges, starts, _listed(graph, "end", names))
        for name in starts:
            nodes[name]["config"].pop("preload", None)  # The task takes its place.
        return {"nodes": list(nodes.values()), "edges": wiring.edges}

    def _add_to_count(self, nodes: int, section: Section) -> None:
        self._count += nodes
        if self._count > MAX_NODES:
            section.fail(f"with its included files, the workflow is past the limit of {MAX_NODES:,} nodes")

    def _node(self, section: Section, id: str, name: str, stores: Mapping[str, Section]) -> Tree:
        node: Tree = {"name": name, **({"title": id} if id != name else {})}
        kind, config = section.choice("type", _TYPES), section.section("config")
        warnings = list(section.misspellings(_NODE_KEYS))
        if kind == "agent":
            node |= {"type": "chat_agent", "config": read_agent(config, stores, self._resources)}
        elif kind == "subgraph":
            node |= self._subgraph(config)
        else:
            type_name, read, keys = SIMPLE_TYPES[kind]
            node |= {"type": type_name, "config": read(config)}
            warnings += config.misspellings(keys)
        if window := section.integer("context_window", 0, -1):
            node["config"]["context_window"] = window
        if messages := preloaded(section, "input", "user"):
            node["config"]["preload"] = messages
        if description := section.prose("description"):
            node["x-description"] = description
        _add_leftovers(node, [leftover(warning) for warning in warnings])
        return node

    def _subgraph(self, config: Section) -> Tree:
        self._depth += 1
        if self._depth > MAX_SUBGRAPH_DEPTH:
            config.fail(f"subgraphs are nested past the limit of {MAX_SUBGRAPH_DEPTH} levels")
        inner = config.section("config")
        if config.choice("type", ("config", "file")) == "file":
            node: Tree = {"template": self._include(inner), "config": {}}
        else:
            node = {"type": "chat_graph", "config": self._body(self._nested(inner))}
        self._depth -= 1
        return node

    def _include(self, config: Section) -> str:
        """The name of the template for an included file."""
        file = self._locate(config)
        if file in self._chain:
            config.fail(f"the files include each other: {' → '.join(f.name for f in (*self._chain, file))}", "path")
        key = file, json.dumps(config.variables.values, sort_keys=True)
        if key in self._included:
            self._add_to_count(self._sizes[self._included[key]], config)
            return self._included[key]
        before = self._count
        template = self._template(file, config.variables)
        # Other inherited vars make another template only where they change its shape.
        twins = (name for (path, _), name in self._included.items() if path == file)
        twin = next((name for name in twins if self._templates[name] == template), None)
        name = self._included[key] = twin or unique_name(as_name(file.stem), self._templates)
        self._templates[name], self._sizes[name] = template, self._count - before
        return name

    def _template(self, file: Path, inherited: Variables) -> Tree:
        self._chain.append(file)
        graph = self._open(file, inherited)
        with self._resources.module() as local:
            body = self._body(graph)
        self._chain.pop()
        return {
            "type": "chat_graph",
            **({"x-description": text} if (text := graph.prose("description")) else {}),
            "config": {"vars": graph.variables.own, **({"resources": local} if local else {}), **body},
        }

    def _locate(self, config: Section) -> Path:
        written = (config.exact("path").strip() or config.required("path")).replace("\\", "/")
        instances = next((folder for folder in self._file.parents if folder.name == "yaml_instance"), None)
        top = self._file.parent
        folders = [instances, config.file.parent, instances.parent] if instances else [config.file.parent, top]
        folders += [] if instances else [top / "yaml_instance"]
        try:
            found = next((path for folder in folders if (path := folder / written).is_file()), None)
        except (OSError, ValueError) as error:
            config.fail(f"cannot look for the file {written!r}: {error}", "path")
        if found is None:
            tried = ", ".join(dict.fromkeys(map(str, folders)))
            config.fail(f"the included file '{written}' was not found in {tried}", "path")
        return found.resolve()


def _sections_by_id(graph: Section) -> dict[str, Section]:
    found: dict[str, Section] = {}
    for section in graph.sections("nodes"):
        id = section.required("id")
        if id in found:
            section.fail(f"the node id '{id}' is repeated; it is also on line {found[id].place('id').line}", "id")
        found[id] = section.named(f"node {id}")
    return found or graph.fail("the graph has no nodes")


def _names(ids: Sequence[str]) -> dict[str, str]:
    """A name for each id. Ids that are valid names keep them."""
    names = {id: id for id in ids if as_name(id) == id}
    taken = set(names)
    for id in ids:
        if id not in names:
            names[id] = unique_name(as_name(id), taken)
            taken.add(names[id])
    return names


def _name_of(id: str, names: Mapping[str, str], section: Section, key: str) -> str:
    return names.get(tidied(id)) or section.fail(f"there is no node '{id}'{suggestion(id, names)}", key)


def _listed(graph: Section, key: str, names: Mapping[str, str]) -> list[str]:
    return list(dict.fromkeys(_name_of(id, names, graph, key) for id in graph.texts(key) if id.strip()))


def _unreached(graph: Section, names: Sequence[str], edges: Sequence[Edge]) -> list[str]:
    """Where a graph without `start` begins."""
    reached = {edge.link.target for edge in edges}
    return [name for name in names if name not in reached] or graph.fail("say where the graph begins, with 'start'")


def _edges(graph: Section, names: Mapping[str, str], nodes: Mapping[str, Tree]) -> list[Edge]:
    """The edges, whose leftovers and dynamic settings go to their nodes."""
    found: dict[tuple[str, str], tuple[Edge, Section]] = {}
    for unnamed in graph.sections("edges"):
        section = unnamed.named(f"edge {unnamed.required('from')} → {unnamed.required('to')}")
        source, target = (_name_of(section.word(key), names, section, key) for key in ("from", "to"))
        found[source, target] = read_edge(section, source, target), section
    for (source, target), (edge, section) in found.items() if not graph.flag("is_majority_voting") else ():
        _add_leftovers(nodes[source], edge.leftovers)
        if edge.dynamic and nodes[target]["config"].setdefault("dynamic", edge.dynamic) != edge.dynamic:
            section.fail("all dynamic edges into one node must have the same settings", "dynamic")
    return [edge for edge, _ in found.values()]


def _add_leftovers(node: Tree, leftovers: Sequence[Tree]) -> None:
    if leftovers:
        node["config"].setdefault("not_imported", []).extend(leftovers)


def _all_nodes(tree: Tree) -> list[Tree]:
    found = [*tree["nodes"], *tree["templates"].values()]
    for node in found:
        found += node["config"].get("nodes", ())
    return found
