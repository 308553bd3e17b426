"""Reads YAML as people save it, and refuses what would be misread or would take the machine."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import yaml

from studio.base.files import read_text
from studio.base.problems import GraphError, Place, Problem
from studio.base.values import YamlTable

MAX_DEPTH = 250
"""Levels of mappings and lists. One level of inline subgraphs takes four."""
MAX_VALUES = 5_000_000
MAX_ALIASED_SIZE = 20_000_000
"""What aliases may add to a file, in characters; each value counts as a few more."""
_VALUE_SIZE = 20
_TOO_DEEP = f"the file is nested past the limit of {MAX_DEPTH} levels"
_HINTS = (
    (r"^ *\t", "indent with spaces, not tabs"),
    (r"^```", "remove the Markdown fence (```) around it"),
    (r"(^ *|[:-])[\xa0\u3000]", "there is an invisible character that is not a plain space"),
    (r"^(<<<<<<<|=======)", "a merge conflict is left in the file"),
)

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Base):  # type: ignore[misc]
    def construct_table(self, node: yaml.MappingNode) -> Iterator[YamlTable]:
        table = YamlTable()
        yield table
        self.flatten_mapping(node)
        table.line = node.start_mark.line + 1
        table.lines = {key.value: key.start_mark.line + 1 for key, _ in node.value}
        table.update((key.value, self.construct_object(value)) for key, value in node.value)

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """What only YAML 1.1 reads as a number, such as 007 or 12:30, stays as it was typed."""
        if ":" in node.value or (node.value.startswith("0") and node.value[1:].isdigit()) or len(node.value) > 100:
            return node.value
        number = self.construct_yaml_int(node) if node.tag.endswith("int") else self.construct_yaml_float(node)
        return number if math.isfinite(number) else node.value

    def construct_truth(self, node: yaml.ScalarNode) -> Any:
        """YES or no may be meant as a word. A setting that wants a boolean still reads it as one."""
        return {"true": True, "false": False}.get(node.value.lower(), node.value)


_TAG = "tag:yaml.org,2002:"
_Loader.add_constructor(_TAG + "map", _Loader.construct_table)
_Loader.add_constructor(_TAG + "bool", _Loader.construct_truth)
for _name in ("int", "float"):
    _Loader.add_constructor(_TAG + _name, _Loader.construct_number)
for _name in ("timestamp", "value", "binary"):
    _Loader.add_constructor(_TAG + _name, _Loader.construct_yaml_str)
for _name in ("set", "omap", "pairs"):
    _Loader.add_constructor(_TAG + _name, _Loader.construct_undefined)


def load_yaml(path: Path) -> Any:
    text = read_text(path)
    try:
        _Survey(path).run(yaml.parse(text, _Base))
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        _refuse(path, _syntax_message(error, text), error.problem_mark)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        message = f"YAML does not allow the character U+{error.character:04X}"
        raise GraphError(Problem(message, Place(path, line=line))) from error
    except ValueError as error:
        _refuse(path, f"a value does not fit its tag: {error}", None)
    if len(documents) != 1:
        _refuse(path, "the file holds several YAML documents" if documents else "the file is empty", None)
    return documents[0]


def _syntax_message(error: yaml.MarkedYAMLError, text: str) -> str:
    if "nesting depth" in str(error.problem):  # The scanner reads ahead, and may meet its own limit first.
        return _TOO_DEEP
    message = f"this is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    number = error.problem_mark.line if error.problem_mark else 0
    near = "\n".join(text.split("\n")[max(number - 1, 0) : number + 1])
    return message + next((f"; {hint}" for pattern, hint in _HINTS if re.search(pattern, near, re.M)), "")


def _refuse(path: Path, message: str, mark: Any) -> NoReturn:
    raise GraphError(Problem(message, Place(path, line=mark.line + 1 if mark else None)))


@dataclass(slots=True)
class _Open:
    """A list or mapping that has not ended yet."""

    anchor: str | None
    keys: dict[str, int] | None
    size: int = _VALUE_SIZE
    depth: int = 1
    at_key: bool = True


@dataclass
class _Survey:
    """Measures a file from the parser's events, before anything is built from it."""

    path: Path
    stack: list[_Open] = field(default_factory=list)
    anchors: dict[str | None, tuple[int, int]] = field(default_factory=dict)
    """The size and depth of each anchored value."""
    aliased: int = 0

    def run(self, events: Iterable[Any]) -> None:
        for count, event in enumerate(events):
            if count > MAX_VALUES:
                self._refuse(f"the file is past the limit of {MAX_VALUES:,} values", event)
            if isinstance(event, yaml.NodeEvent) and self.stack:
                self._check_key(self.stack[-1], event)
            if isinstance(event, yaml.CollectionStartEvent):
                self.stack.append(_Open(event.anchor, {} if isinstance(event, yaml.MappingStartEvent) else None))
                self._check_depth(0, event)
            elif isinstance(event, yaml.CollectionEndEvent):
                ended = self.stack.pop()
                self._add(ended.anchor, ended.size, ended.depth)
            elif isinstance(event, yaml.ScalarEvent):
                self._add(event.anchor, _VALUE_SIZE + len(event.value), 0)
            elif isinstance(event, yaml.AliasEvent):
                self._alias(event)

    def _check_key(self, owner: _Open, event: Any) -> None:
        if owner.keys is None or not owner.at_key:
            return
        if not isinstance(event, yaml.ScalarEvent):
            self._refuse("a key must be plain text; put quotes around a value that starts with a brace", event)
        if event.value in owner.keys and event.value != "<<":
            self._refuse(f"the key '{event.value}' is repeated; it is also on line {owner.keys[event.value]}", event)
        owner.keys[event.value] = event.start_mark.line + 1 if event.start_mark else 0

    def _alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self.anchors:
            self._refuse(f"the alias *{event.anchor} names no anchor that has ended before it", event)
        size, depth = self.anchors[event.anchor]
        self.aliased += size
        if self.aliased > MAX_ALIASED_SIZE:
            self._refuse(f"aliases multiply the file past the limit of {MAX_ALIASED_SIZE:,} added characters", event)
        self._check_depth(depth, event)
        self._add(None, size, depth)

    def _add(self, anchor: str | None, size: int, depth: int) -> None:
        self.anchors[anchor] = size, depth
        if self.stack:
            owner = self.stack[-1]
            owner.size += size
            owner.depth = max(owner.depth, depth + 1)
            owner.at_key = not owner.at_key

    def _check_depth(self, below: int, event: Any) -> None:
        if len(self.stack) + below > MAX_DEPTH:
            self._refuse(_TOO_DEEP, event)

    def _refuse(self, message: str, event: Any) -> NoReturn:
        _refuse(self.path, message, event.start_mark)
