"""Turns a graph that was built in Python into the document that the editor would have made."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from studio.base.names import DELEGATES, as_name, unique_name
from studio.base.problems import Place, Problem, StudioError
from studio.builder.live_values import LiveValues, describe
from studio.builder.placement import Body, Placement, Scopes, declared_node
from studio.builder.scopes import RuleEntry, RuleScope
from studio.builder.templates import NodeTemplate, edge_data
from studio.document.tree import Tree
from studio.materialize.selectors import Matcher, listed
from studio.sdk.container import Container
from studio.sdk.node import Node
from studio.sdk.registry import node_types


class Writer:
    """`names` maps the `id` of a template to its variable's name. `module` writes a graph that serves as a source.

    If the graph lists its `templates`, those are all: any other that is placed once is just that node's config.
    """

    def __init__(
        self,
        values: LiveValues,
        names: Mapping[int, str],
        built_under: Scopes,
        module: Callable[[Any], Tree],
        templates: Mapping[str, NodeTemplate] | None,
    ) -> None:
        self.problems: list[Problem] = []
        self.templates: dict[str, Tree] = {}
        self._values = values
        self._names = names
        self._built_under = built_under
        self._module = module
        self._saving = values.saving
        self._listed = None if templates is None else {template: name for name, template in templates.items()}
        self._written: dict[NodeTemplate, str] = {}
        self._uses: Counter[NodeTemplate] = Counter()
        self._claimed: dict[str, NodeTemplate] = {}
        """The templates that were listed or `named`, whose names no other may take."""
        self._taken: set[str] = set()
        self._last_names: dict[str, str] = {}

    def root(self, root: Body, base: Tree, settings: Mapping[str, Any], rules: Sequence[RuleEntry]) -> Tree:
        """`base` is the file that the graph was loaded from, or one with just a name."""
        path = root.name
        self.templates.update(base.get("templates") or {})
        self._count_uses([*_opened(root)], [*rules, *self._built_under])
        self._claimed = {name: template for template in self._uses if (name := self._own_name(template))}
        self._taken = {*self.templates, *self._claimed}
        data = {**base, **self._config(settings, path, is_container=True, fresh=False)}
        for template in self._listed or ():
            self._template_name(template, path)
        found = self._scopes_in(root) | ({self._built_under} if base.get("nodes") else set())
        uniform = len(found) <= 1
        nodes, scoped = self._body(root, path, settled=uniform)
        if uniform or base.get("nodes"):
            scoped = self._rules(next(iter(found)) if uniform and found else self._built_under, path) + scoped
        added = {"nodes": nodes, "edges": list(root._edges), "rules": self._rules(rules, path) + scoped}
        resources = self._values.name_resources(data.get("resources") or {})
        data |= {key: value for key, value in (("resources", resources), ("templates", self.templates)) if value}
        for key, items in added.items():
            if items or (key != "rules" and key not in data):
                data[key] = [*(data.get(key) or ()), *items]
        for key in ("notes", "layout"):  # Last, where the editor writes them.
            if key in settings:
                data[key] = data.pop(key)
        return data

    def _body(self, body: Body, path: str, *, settled: bool) -> tuple[list[Tree], list[Tree]]:
        """The nodes of a body and, unless rules around it have `settled` that, the rules that its nodes need."""
        nodes = [self._node(placement, f"{path}>{name}", settled) for name, placement in body._nodes.items()]
        return nodes, [] if settled else self._rules_for_each(body, path)

    def _node(self, placement: Placement, path: str, settled: bool = True) -> Tree:
        template = placement._template
        inner = set() if settled else self._scopes_inside(placement)
        if placement._from_class or self._is_one_off(template):
            left_out = ("nodes", "edges") if placement._opened else ()
            node = self._declaration(template, path, as_is=placement._from_class, left_out=left_out)
        else:
            node = {"template": self._template_name(template, path)}
            if "title" in template._fields:  # In a file, a node does not take its template's title.
                node["title"] = template._fields["title"]
        rules = self._rules(next(iter(inner)), path) if len(inner) == 1 else []
        if placement._opened:
            nodes, each = self._body(placement, path, settled=len(inner) <= 1)
            node["config"] = {**node.get("config", {}), "nodes": nodes, "edges": list(placement._edges)}
            rules += each
        if rules:
            node["rules"] = [*node.get("rules", ()), *rules]
        if placement._from_class:
            node.setdefault("sealed", True)
        return {"name": placement.name, **node}

    def _declaration(
        self, template: NodeTemplate, path: str, as_is: bool = False, left_out: Sequence[str] = ()
    ) -> Tree:
        base = template._base
        head = {"template": self._template_name(base, path)} if base else {"type": self._type(template._kind, path)}
        fields = {key: self._rules(item, path) if key == "rules" else item for key, item in template._fields.items()}
        given = {key: value for key, value in template._config.items() if key not in left_out}
        config = self._config(given, path, is_container=template._is_container, as_is=as_is)
        return {**head, **({"config": config} if config else {}), **fields}

    def _is_one_off(self, template: NodeTemplate) -> bool:
        """`Base(instructions=…)`, written in place, is a node's own config and not a template to keep."""
        if self._listed is not None:
            return self._uses[template] == 1 and not self._own_name(template)
        is_slight = template._base is not None or not template._config
        return is_slight and self._uses[template] == 1 and not self._given_name(template)

    def _own_name(self, template: NodeTemplate) -> str:
        return (self._listed or {}).get(template) or template.name

    def _given_name(self, template: NodeTemplate) -> str:
        return self._own_name(template) or self._names.get(id(template), "")

    def _template_name(self, template: NodeTemplate | str, path: str) -> str:
        if isinstance(template, str):
            return template
        # Bases first and without recursion, since a chain may be long.
        for each in reversed([each for each in template._chain() if each not in self._written]):
            name = self._written[each] = self._free_name(each)
            self.templates[name] = self._declaration(each, path)
        return self._written[template]

    def _free_name(self, template: NodeTemplate) -> str:
        own = self._own_name(template)
        if self._claimed.get(own) is template and own not in self.templates:
            return own
        wanted = as_name(self._given_name(template) or template._kind.__name__)
        name = self._last_names[wanted] = unique_name(self._last_names.get(wanted, wanted), self._taken)
        self._taken.add(name)
        return name

    def _type(self, kind: Any, path: str, key: str = "type") -> Any:
        if isinstance(kind, str):
            return kind
        name = getattr(kind, "type_name", "")
        if node_types().get(name) is kind or (key != "type" and kind in (Node, Container)):
            return name
        if self._saving:
            message = f"{describe(kind)} cannot be saved; give it a type_name and pass it to studio.sdk.register"
            self.problems.append(Problem(message, Place(key=key), path))
        return kind

    def _config(
        self, given: Mapping[str, Any], path: str, *, is_container: bool, as_is: bool = False, fresh: bool = True
    ) -> Tree:
        config: Tree = {}
        for key, value in given.items():
            with self._at(path, key):
                if is_container and key in ("nodes", "edges", "source", "resources") and value is not None:
                    config[key] = self._structure(key, value, path, fresh)
                elif key == DELEGATES and value is not None:
                    config[key] = self._structure("nodes", value, path, fresh)
                else:
                    written = self._values.value(value, key.partition(".")[0], as_is=as_is)
                    config["call" if key == "forward" and isinstance(written, str) else key] = written
        return config

    def _structure(self, key: str, value: Any, path: str, fresh: bool) -> Any:
        if key == "nodes":
            placements = (declared_node(entry) for entry in value)
            return [self._node(placement, f"{path}>{placement.name}") for placement in placements]
        if key == "edges":
            return [edge_data(entry) for entry in value]
        if key == "resources":
            return self._values.declared(value, fresh=fresh)
        if isinstance(value, Body):
            return self._module(value)
        return self._values.value({"type": "file", "path": value} if isinstance(value, str | PurePath) else value)

    @contextmanager
    def _at(self, path: str, key: str) -> Iterator[None]:
        try:
            yield
        except StudioError as error:
            self.problems.append(Problem(str(error), Place(key=key), path))

    def _rules(self, entries: Iterable[RuleEntry], path: str) -> list[Tree]:
        return [
            dict(entry) if isinstance(entry, Mapping) else self._rule(entry, self._selector(entry, path), path)
            for entry in entries
        ]

    def _rule(self, scope: RuleScope, select: Tree | None, path: str) -> Tree:
        values = self._config(scope._values, f"{path}, a template_{scope._mode}s scope", is_container=True)
        title = {"title": scope._title} if scope._title else {}
        return {**title, "mode": scope._mode, **({} if select is None else {"select": select}), "set": values}

    def _selector(self, scope: RuleScope, path: str) -> Tree | None:
        if not isinstance(scope, RuleScope):
            raise TypeError(f"rules= takes what the template_* functions return, or a dict; not {scope!r}")
        if scope._select is None:
            return None
        select = dict(scope._select)
        if "type" in select:
            select["type"] = _each(select["type"], lambda kind: self._type(kind, path, "type_filter"))
        if "template" in select:
            select["template"] = _each(select["template"], lambda template: self._template_name(template, path))
        for key, argument in (("name", "name_filter"), ("predicate", "predicate")):
            if self._saving and callable(select.get(key)):
                message = f"{describe(select[key])} cannot be saved; select by names, a compiled pattern or where="
                self.problems.append(Problem(message, Place(key=argument), path))
        return select

    def _rules_for_each(self, body: Body, path: str) -> list[Tree]:
        """Rules that give each node of `body` what its own scopes give it, and leave its siblings alone."""
        groups: dict[Scopes, list[Placement]] = {}
        for placement in body._nodes.values():
            if not placement._from_class:
                groups.setdefault(self._own_scopes(placement), []).append(placement)
        rules = []
        for scopes, placements in groups.items():
            # All of them gain a selector, so those that had one go last in order to stay the stronger.
            for scope in sorted(scopes, key=lambda scope: scope._select is not None):
                if names := self._selected(scope, placements, path):
                    rules.append(self._rule(scope, {"name": names, "path": "*", "exact": True}, path))
        return rules

    def _selected(self, scope: RuleScope, placements: Sequence[Placement], path: str) -> list[str]:
        known = len(self.problems)
        matcher = Matcher([self._selector(scope, path) or {}])
        del self.problems[known:]  # Only the names that it picks are saved.
        root, *below = path.split(">")
        state = matcher.paths.start([root])
        for name in below:
            state = matcher.paths.step(state, name)
        names = []
        for placement in placements:
            name, template = placement.name, placement._template
            chain = tuple(self._written[each] for each in template._chain() if each in self._written)
            if matcher.match(matcher.paths.step(state, name), name, template._kind, chain, f"{path}>{name}"):
                names.append(name)
        self.problems += [Problem(message, path=path) for message in matcher.errors.values()]
        return names

    def _own_scopes(self, placement: Placement) -> Scopes:
        return self._with_build(placement._scopes) if placement._declared else placement._scopes

    def _with_build(self, scopes: Scopes) -> Scopes:
        return (*(scope for scope in scopes if scope not in self._built_under), *self._built_under)

    def _scopes_in(self, body: Body) -> set[Scopes]:
        """The different sets of scopes that the nodes in `body` are under, at any depth."""
        found = set()
        for placement in body._nodes.values():
            if not placement._from_class:
                found.add(self._own_scopes(placement))
            found |= self._scopes_inside(placement)
        return found

    def _scopes_inside(self, placement: Placement) -> set[Scopes]:
        if placement._opened:
            return self._scopes_in(placement)
        holds_nodes = placement._template._is_container or placement._template._setting(DELEGATES)
        return {self._with_build(placement._scopes)} if holds_nodes else set()

    def _count_uses(self, placements: Sequence[Placement], scopes: Sequence[RuleEntry]) -> None:
        pending = [*(self._listed or ()), *(placement._template for placement in placements)]
        rules = [*scopes, *(scope for placement in placements for scope in placement._scopes)]
        while pending:
            template = pending.pop()
            self._uses[template] += 1
            if self._uses[template] == 1:
                pending += [template._base] if template._base else []
                rules += template._fields.get("rules", ())
                for entry in template._config.get("nodes" if template._is_container else DELEGATES) or ():
                    pending.append(declared_node(entry)._template)
        for rule in {rule for rule in rules if isinstance(rule, RuleScope)}:
            selected = listed((rule._select or {}).get("template", ()))
            self._uses.update(template for template in selected if isinstance(template, NodeTemplate))


def _opened(body: Body) -> Iterator[Placement]:
    for placement in body._nodes.values():
        yield placement
        yield from _opened(placement)


def _each(value: Any, change: Callable[[Any], Any]) -> Any:
    return [change(item) for item in value] if isinstance(value, list) else change(value)
