"""What the nodes of one import share: names, variables and resources."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from studio.plugins.dify.source import Part, Step, Tree
from studio.plugins.dify.values import REFERENCE, Value, block, identifier, leave, literal, plain, typed
from studio.sdk import Json
from studio.sdk.helpers import escape, looks_like_a_secret, names_a_secret, unique_name, url_secrets

MESSAGE = "message"
_ASKING = ("llm", "agent", "question-classifier", "parameter-extractor")
_VAGUE = ("text", "output", "result", "results", "res", "data", "out", "body")
_FILES: Tree = {"type": "array", "items": "file", "default": []}


class App:
    def __init__(self, workflow: Part, root: Step, is_chat: bool, warnings: list[str]) -> None:
        self.root, self.is_chat, self.warnings = root, is_chat, warnings
        self.steps = {step.id: step for step in root.walk()}
        self.inputs: Tree = {MESSAGE: "string"} if is_chat else {}
        self.vars: Tree = {}
        self.resources: dict[str, Tree] = {}
        self.secrets: dict[str, str] = {}
        """A secret that was written out → the var that stands for it."""
        self.folders: dict[tuple[str, ...], str] = {}
        """By the ids of Dify's knowledge bases."""
        self.kept: dict[str, str] = {}
        """Field → the expression for its value at the start of a turn."""
        self.fields = {MESSAGE, "error", "iteration", "caller", "role_name", "dollar", "brace"}
        self.names: set[str] = set()
        self.wished: dict[tuple[str, str], str] = {}
        """The fields of some outputs, by step and output."""
        self.readers: dict[tuple[str, str], list[Step]] = defaultdict(list)
        for step in self.steps.values():
            for selector in _selectors_in(step.data.table):
                self.readers[selector[0], selector[1]].append(step)
        self.think_tags = set(re.findall(r"/think>(?:\\+n)?", str([each.data.table for each in self.steps.values()])))
        """The closing tags that its nodes mention, with any line break after them."""
        upload = workflow.part("features").part("file_upload")
        self.takes_files = bool(upload.flag("enabled") or upload.enabled("image"))
        self._globals: dict[tuple[str, str], Value] = {("sys", "query"): Value(MESSAGE, "string")} if is_chat else {}
        self._environment: dict[str, bool] = {}
        """Name → whether it is a secret."""

    def declare_variables(self, workflow: Part) -> None:
        for each in workflow.parts("environment_variables"):
            name, kind, text = each.text("name"), each.text("value_type"), str(each.get("value"))
            seems_secret = names_a_secret(name) or looks_like_a_secret(text) or bool(url_secrets(text))
            is_secret = kind == "secret" or (kind == "string" and seems_secret)
            own = self.new_field(name)
            self._globals["env", name] = Value(own, "string" if is_secret else kind)
            self._environment[own] = is_secret
            self.vars |= {} if is_secret else {own: plain(typed(each.get("value"), kind))}
        for each in workflow.parts("conversation_variables"):
            own, kind = self.new_field(each.text("name")), each.text("value_type")
            self._globals["conversation", each.text("name")] = Value(own, kind)
            self.kept[own] = f"get({literal(own)}, {literal(typed(each.get('value'), kind))})"

    def new_name(self, wanted: str) -> str:
        self.names.add(name := unique_name(identifier(wanted.lower()), self.names))
        return name

    def new_field(self, *wanted: str) -> str:
        """The first of these that is free."""
        names = list(map(identifier, wanted))
        self.fields.add(name := next((n for n in names if n not in self.fields), unique_name(names[-1], self.fields)))
        return name

    def output(self, step: Step, name: str, kind: str, *, nullable: bool = False, is_only: bool = True) -> str:
        """A field for one of the step's outputs. One with a name such as `text` is named after its node."""
        wanted = [step.name] if is_only and name in _VAGUE else [name, f"{step.name}_{name}"]
        field = self.wished.get((step.id, name)) or self.new_field(*wanted)
        step.outputs[name] = Value(field, kind, nullable)
        return field

    def is_read(self, step: Step, *outputs: str) -> bool:
        return any((step.id, each) in self.readers for each in outputs)

    def users_of_text(self, step: Step, *, models: bool = False) -> list[Step]:
        """The steps that work with its text, and do not just show it."""
        readers = dict.fromkeys(self.readers.get((step.id, "text"), ()))
        return [each for each in readers if each.kind != "answer" and (models or each.kind not in _ASKING)]

    def read_of(self, step: Step) -> list[str]:
        return [name for owner, name in self.readers if owner == step.id]

    def resource(self, name: str, config: Tree) -> Tree:
        same = next((key for key, each in self.resources.items() if each == config), None)
        self.resources[name := same or unique_name(identifier(name), self.resources)] = config
        return {"$shared": name}

    def add(self, step: Step, type_name: str, config: Tree) -> Tree:
        """The step's own node."""
        step.chain.append(node := {"name": step.name, "type": type_name, "config": config})
        return node

    def helper(self, step: Step, type_name: str, config: Tree) -> None:
        """A node that works out what the step's own node cannot."""
        step.chain.append(
            {"name": self.new_name(f"before_{step.name or 'start'}"), "type": type_name, "config": config}
        )

    def computed(self, step: Step, value: Value, name: str = "") -> Value:
        """The value in a field of its own."""
        if not (step.chain and "compute" in step.chain[-1]["config"]):
            self.helper(step, "set", {"compute": {}})
        entries, formula = step.chain[-1]["config"]["compute"], value.or_null
        own = next((key for key in entries if entries[key] == formula), "")
        entries[own := own or self.new_field(name or f"{value.field}_value")] = formula
        return Value(own, value.type, value.nullable or not value.certain)

    def value(self, step: Step, selector: list[str], *, in_text: bool = False) -> Value:
        """What a selector means where `step` reads it. `in_text`, a var that is a text needs no attribute."""
        owner, name, *keys = _normal(selector)
        if owner == "sys" and (owner, name) not in self._globals:
            self._globals[owner, name] = self._system(name)
        if found := self._globals.get((owner, name)):
            is_direct = self.is_secret(found) if step.kind == "code" else in_text and found.type == "string"
            if found.field in self._environment and (keys or not is_direct):
                step.attributes[found.field] = self._var(found)
        elif (writer := self.steps.get(owner)) and (found := writer.outputs.get(name)):
            if keys and f"{name}.{keys[0]}" in writer.outputs:  # A part that has a field of its own.
                found = writer.outputs[f"{name}.{keys.pop(0)}"]
            reader = step.within(writer.parent)
            if reader is None or (reader is not writer and not self._links(reader, writer, name)):
                found = replace(found, certain=False)
        else:
            what = f"'{name}' of '{writer.title}'" if writer else f"'{'.'.join(selector)}'"
            leave(step, f"it reads {what}, which nothing before it gives" if selector else "a variable is not chosen")
            found = Value(identifier(f"missing_{name}"), nullable=True, certain=False)
        for key in keys:
            if found.type == "file" and key in ("url", "related_id"):
                block(step, f"it reads a file's {key}, which a file has only in Dify", "use the file itself")
            found = found.at(key)
        return found

    def _links(self, reader: Step, writer: Step, output: str) -> bool:
        """Notes that the one reads the other, and tells whether the output is certain to be there."""
        reader.sources[writer] = None
        if output.startswith("error_"):
            return (writer, "fail-branch") in reader.choices
        return reader.certain_of(writer)

    def _var(self, value: Value) -> str:
        if self.is_secret(value):
            self.warnings.append(f"the secret {value.field} is not copied: give each run --var {value.field}=…")
        return f"${{{value.field}}}"

    def from_environment(self, step: Step, value: Value) -> str:
        """For code and resources, which alone can read a secret there."""
        if self.is_secret(value):
            leave(step, f"the secret {value.field} is not copied; set it in the environment or in .env")
        return value.field

    def is_secret(self, value: Value) -> bool:
        return self._environment.get(value.field, False)

    def _system(self, name: str) -> Value:
        if name == "files":
            self.inputs[own := self.new_field("files")] = _FILES
            return Value(own, "array[file]")
        if name == "dialogue_count":
            own = self.new_field(name)
            self.kept[own] = f"get({literal(own)}, 0) + 1"
            return Value(own, "number")
        own = "caller" if name == "user_id" else self.new_field(name)
        self.inputs[own] = {"type": "string", "default": "owner" if name == "user_id" else ""}
        if name != "user_id":
            self.warnings.append(f"Dify's sys.{name} is now the input '{own}', which is empty unless you give it")
        return Value(own, "string")

    def pieces(self, step: Step, text: str, *, in_text: bool = False) -> list[str | Value]:
        parts = enumerate(REFERENCE.split(text))
        return [self.value(step, each.split("."), in_text=in_text) if n % 2 else each for n, each in parts if each]

    def text(self, step: Step, text: str, *, optional: bool = False, spelled: tuple[str, ...] = ()) -> str:
        """With placeholders. A missing value fails the node, unless it is `optional`."""
        pieces = self.pieces(step, text, in_text=True)
        pieces = [each.spelled(spelled) if spelled and isinstance(each, Value) else each for each in pieces]
        return self.joined(step, pieces, optional=optional)

    def joined(self, step: Step, pieces: list[str | Value], *, optional: bool = False) -> str:
        written = ""
        for piece, following in zip(pieces, [*pieces[1:], ""], strict=False):
            if isinstance(piece, str):
                written += escape(piece)
                continue
            # Beside these, a placeholder would read as a var, or as escaped.
            if written.endswith("$") or (written.endswith("{") and str(following).startswith("}")):
                written = re.sub(r"\$\$\{$|\$+$|\{$", lambda end: _spelled(end[0], step), written)
            written += self._placeholder(step, piece, optional)
        return written

    def _placeholder(self, step: Step, value: Value, optional: bool) -> str:
        if value.field in self._environment and value.field not in step.attributes:
            return self._var(value)
        value = self.computed(step, value) if value.formula else value
        return f"{{{'.'.join((value.field, *value.path))}{'?' * (optional and not value.certain)}}}"

    def expression(self, step: Step, text: str) -> str:
        """For a text that may hold references."""
        parts = [literal(each) if isinstance(each, str) else each.as_text for each in self.pieces(step, text)]
        return f"({' + '.join(parts)})" if len(parts) > 1 else parts[0] if parts else '""'


def _spelled(marks: str, step: Step) -> str:
    names = {"$": "dollar", "{": "brace"}
    marks = marks.replace("$${", "${")
    step.attributes |= {names[mark]: mark for mark in marks}
    return "".join(f"{{{names[mark]}}}" for mark in marks)


def _normal(selector: list[str]) -> list[str]:
    """The start node also offers the system's variables, as `sys.query`."""
    selector = [*selector, "", ""][: max(len(selector), 2)]
    return [*selector[1].split("."), *selector[2:]] if selector[1].startswith("sys.") else selector


def _selectors_in(value: Json) -> Iterator[list[str]]:
    if isinstance(value, str):
        yield from (_normal(each.split(".")) for each in REFERENCE.findall(value))
    elif isinstance(value, list | dict):
        items = list(value.values()) if isinstance(value, dict) else value
        if isinstance(value, list) and len(value) > 1 and all(isinstance(each, str | int) for each in value):
            yield _normal(list(map(str, value)))
        for item in items:
            yield from _selectors_in(item)
