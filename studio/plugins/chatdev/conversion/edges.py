"""Reads an edge: its condition as an expression, and its other settings as a route."""

import json
from dataclasses import dataclass, field
from typing import Any

from studio.plugins.chatdev.conversion.leftovers import Tree, leftover
from studio.plugins.chatdev.conversion.schedule import Link
from studio.plugins.chatdev.conversion.section import Section
from studio.plugins.chatdev.conversion.variables import escaped
from studio.plugins.chatdev.nodes.patterns import Extract, SplitPattern
from studio.plugins.chatdev.nodes.python import FAILURE_LINE
from studio.plugins.chatdev.nodes.settings import Dynamic
from studio.sdk.helpers import choices_hint, compile_pattern, parse_expression

_STOP = r'extract("(?i)verdict\\s*:\\s*([a-z_]+)", message, "").upper()'
_FUNCTIONS = {
    "true": "",
    "always_false": "False",
    "contains_keyword": '"trigger" in message.lower()',
    "not_contains_keyword": '"trigger" not in message.lower()',
    "length_greater_than_5": "len(message) > 5",
    "code_fail": f'"{FAILURE_LINE}" in message',
    "code_pass": f'"{FAILURE_LINE}" not in message',
    "should_stop_loop": f'{_STOP} in ["STOP", "DONE"]',
    "need_reflection_loop": f'{_STOP} not in ["STOP", "DONE"]',
}
_FLAGS = {"keep_message": "keep", "clear_context": "clear", "clear_kept_context": "clear_kept"}
_KEYS = ("from", "to", "condition", "trigger", "carry_data", "process", "dynamic", "description", *_FLAGS)


@dataclass
class Edge:
    link: Link
    when: str = ""
    route: Tree = field(default_factory=dict)
    """The options of its route, without `to`."""
    dynamic: Tree | None = None
    """The `dynamic` setting that it gives its target."""
    leftovers: list[Tree] = field(default_factory=list)

    @property
    def always_passes(self) -> bool:
        return not self.when and self.route.get("extract", {}).get("on_no_match") != "drop"


def read_edge(section: Section, source: str, target: str) -> Edge:
    edge = Edge(Link(source, target, section.flag("trigger", True)), escaped(_condition(section)))
    edge.route = {option: True for key, option in _FLAGS.items() if section.flag(key)}
    edge.leftovers = [leftover(warning) for warning in section.misspellings(_KEYS)]
    if not section.flag("carry_data", True):
        edge.route["carry"] = False
    elif section.written("process"):
        _read_processor(section.section("process"), edge)
    if section.written("dynamic"):
        edge.route["split"] = True
        edge.dynamic = _dynamic(section.section("dynamic"))
    return edge


def _condition(edge: Section) -> str:
    if not isinstance(edge.resolved("condition"), dict):
        return _function(edge, "condition")
    condition = edge.section("condition")
    config = condition.section("config")
    if condition.choice("type", ("keyword", "function"), "function") == "function":
        return _function(config, "name")
    expression = _keywords(config)
    with config.located():
        parse_expression(expression)
    return expression


def _function(section: Section, key: str) -> str:
    name = section.word(key).lower() or "true"
    # ChatDev takes the text "false" for an unknown function, and so for true. Nobody means that.
    name = "always_false" if name == "false" else name
    if name not in _FUNCTIONS:
        section.fail(f"the condition '{section.word(key)}' is unknown{choices_hint(name, _FUNCTIONS)}", key)
    return _FUNCTIONS[name]


def _keywords(config: Section) -> str:
    exact = config.flag("case_sensitive", True)
    text = "message" if exact else "message.lower()"

    def quoted(word: str) -> str:
        return json.dumps(word, ensure_ascii=False)

    def words(key: str) -> list[str]:
        return [quoted(word if exact else word.lower()) for word in config.texts(key)]

    with config.located("regex"):
        patterns = [compile_pattern(("" if exact else "(?i)") + pattern).pattern for pattern in config.texts("regex")]
    wanted = [f"{word} in {text}" for word in words("any")] + [f"matches({quoted(p)}, message)" for p in patterns]
    parts = [f"{word} not in {text}" for word in words("none")]
    if wanted:
        parts.append(f"({' or '.join(wanted)})" if parts and len(wanted) > 1 else " or ".join(wanted))
    return " and ".join(parts) or config.fail("a keyword condition needs something in any, none or regex")


def _read_processor(process: Section, edge: Edge) -> None:
    config = process.section("config")
    kind = process.word("type").lower()
    name = config.word("name") if kind == "function" else kind
    if kind == "regex_extract":
        extract = _pattern(config) | {
            key: config.exact(key) for key in ("template", "default_value") if config.exact(key)
        }
        extract |= {"multiple": config.flag("multiple")}
        extract |= {"on_no_match": config.choice("on_no_match", ("pass", "drop", "default"), "pass")}
        edge.route["extract"] = _checked(Extract, extract, config)
    elif name == "uppercase_payload":
        edge.route["uppercase"] = True
    elif name == "code_save_and_run":
        edge.route["save_and_run"] = True
    else:
        warning = f"the processor '{name}' on the edge to {edge.link.target} is not available: messages pass unchanged"
        edge.leftovers.append(leftover(warning, {"process": process.table}))


def _dynamic(dynamic: Section) -> Tree:
    config, split = dynamic.section("config"), dynamic.section("split")
    mode = dynamic.choice("type", ("map", "tree"))
    settings: Tree = {"max_parallel": config.integer("max_parallel", 10, 1)}
    if mode == "tree":
        settings["group_size"] = config.integer("group_size", 3, 2)
    how = split.section("config") if "config" in split else split
    kind = split.choice("type", ("message", "regex", "json_path"), "message")
    if kind == "regex":
        settings["regex"] = _pattern(how) | {"on_no_match": how.choice("on_no_match", ("pass", "empty"), "pass")}
        _checked(SplitPattern, settings["regex"], how)
    elif kind == "json_path":
        settings["json_path"] = how.word("json_path")
    return {"mode": mode, **_checked(Dynamic, settings, dynamic)}


def _pattern(config: Section) -> Tree:
    group = config.word("group")
    return {
        "pattern": config.exact("pattern") or config.required("pattern"),
        "group": int(group) if group.isdecimal() else group or 0,
        "case_sensitive": config.flag("case_sensitive", True),
        "multiline": config.flag("multiline"),
        "dotall": config.flag("dotall"),
    }


def _checked(kind: Any, settings: Tree, section: Section) -> Any:
    """`settings` without those that equal their default."""
    with section.located():
        return escaped(kind.model_validate(settings).model_dump(exclude_defaults=True))
