"""Turns a pydantic config class into the settings that a form shows, and says which widget suits each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache
from typing import Final, Literal

from pydantic import BaseModel

from studio.base.values import Json
from studio.editor.kit.wording import capitalized, in_words
from studio.engine.state.reducers import BUILT_IN as REDUCERS
from studio.materialize.config_schema import Schema, schema_of
from studio.materialize.sources import source_types
from studio.sdk.container import ContainerConfig
from studio.sdk.plan import DEFAULT_MAX_ROUNDS

Tier = Literal["common", "rare", "optional"]
"""Always shown; folded away until given; or shown only once given or asked for."""


class _Unset(Enum):
    UNSET = "unset"


UNSET: Final = _Unset.UNSET
"""No value at all, since None is a value."""

MAX_ROWS = 40
"""A longer list or table is edited as JSON, which stays quick."""
_FILE_KEYS = ("path", "database", "script")
_TEXT_KINDS = (
    "text",
    "multiline",
    "prompt",
    "prompt-line",
    "expression",
    "code",
    "python",
    "jinja",
    "target",
    "field",
    "file",
    "folder",
)
_OTHER_KINDS = (
    "resource",
    "tools",
    "tool-names",
    "inputs",
    "outputs",
    "keys",
    "source",
    "paths",
    "memories",
    "content",
)
_JSON_KINDS = ("json", "prompt-json")
_HINTS = (*_TEXT_KINDS, *_JSON_KINDS, *_OTHER_KINDS)
_KINDS = {"string": "text", "integer": "number", "number": "number", "boolean": "flag", "array": "list"}
_CONTAINER_SCHEMAS: dict[str, Schema] = {
    "source": {"x-editor": "source"},
    "max_rounds": {"default": DEFAULT_MAX_ROUNDS},
    "reducers": {"additionalProperties": {"type": "string", "examples": list(REDUCERS)}},
}


@dataclass(frozen=True)
class Setting:
    key: str
    schema: Schema
    tier: Tier = "common"
    required: bool = False
    label: str = ""
    """Stands in for the key, which is otherwise shown as it is written in files and rules."""
    inline: bool = False
    """Its title stands beside it, and it has no origin to show."""
    live: bool = True
    """It is written while it is typed, and not only when that is finished."""

    @property
    def title(self) -> str:
        return self.label or self.key

    @property
    def caption(self) -> str:
        """Its name in words."""
        name, title = self.key.rpartition(".")[2], str(self.schema.get("title", ""))
        # Left alone, pydantic makes a title of the key, or of the name of a nested class.
        is_made_up = title.replace(" ", "_").casefold() == name.casefold() or "properties" in self.schema
        return capitalized(self.label or (in_words(name) if is_made_up or not title else title))

    @property
    def tooltip(self) -> str:
        return f"{self.help}\nIn a file: {self.key.lstrip('@')}".strip()

    @property
    def help(self) -> str:
        return str(self.schema.get("description", ""))

    @property
    def default(self) -> Json:
        default = self.schema.get("default")
        return UNSET if default is None else default

    @property
    def nullable(self) -> bool:
        """Whether `null` is its way of saying that there is no value."""
        return self.schema.get("default", UNSET) is None and kind_of(self.schema) not in ("any", "json")

    @property
    def by_entry(self) -> bool:
        """Whether each of its entries is a setting of its own, with a dotted key."""
        return self.schema.get("x-editor") == "entries"


@cache
def settings_of(config: type[BaseModel]) -> Sequence[Setting]:
    """The common settings first, each group in the order in which the class declares them."""
    settings = [
        replace(setting, tier="rare") if "x-fold" in setting.schema else setting
        for setting in properties_of(schema_of(config))
    ]
    if issubclass(config, ContainerConfig):
        settings = [
            replace(setting, schema={**setting.schema, **_CONTAINER_SCHEMAS.get(setting.key, {})})
            for setting in settings
            if setting.key not in ("nodes", "edges", "resources")
        ]
    inherited = ContainerConfig.model_fields
    return sorted(
        settings, key=lambda each: (each.tier == "rare", each.key in inherited, _comes_late(each), each.key != "routes")
    )


def _comes_late(setting: Setting) -> bool:
    return setting.by_entry or kind_of(setting.schema) == "tool-names"


def source_schema(name: str) -> Schema:
    schema = schema_of(source_types()[name].config_cls)
    properties = {key: browsable(key, part) for key, part in schema.get("properties", {}).items() if key != "type"}
    return {**schema, "properties": properties}


def browsable(key: str, schema: Schema) -> Schema:
    """Gives a Browse button to a key of a source or resource that, by its name, is a file."""
    return {"x-editor": "file", **schema} if key in _FILE_KEYS and schema.get("type") == "string" else schema


def properties_of(schema: Schema) -> list[Setting]:
    required = schema.get("required", ())
    return [Setting(key, part, required=key in required) for key, part in schema.get("properties", {}).items()]


def with_given(settings: Iterable[Setting], given: Iterable[str]) -> list[Setting]:
    """`settings` with a row for each entry of a by-entry one, and for each `given` key that none of them covers."""
    unclaimed = dict.fromkeys(given)
    result = []
    for setting in settings:
        if setting.schema.get("x-fold") == "unless given" and setting.key not in unclaimed:
            continue
        result.append(replace(setting, tier="optional") if setting.by_entry else setting)
        entries = dict(setting.schema.get("x-entries", {}))
        for key in unclaimed:
            if key.startswith(f"{setting.key}."):
                entries.setdefault(key.partition(".")[2], _entry_schema(setting.schema))
        for name, schema in entries.items():
            tier = setting.tier if schema.get("x-shown") else "optional"
            result.append(Setting(f"{setting.key}.{name}", schema, tier))
    covered = {setting.key for setting in result}
    return result + [Setting(key, {}, "optional") for key in unclaimed if key not in covered]


def kind_of(schema: Schema) -> str:
    """The name of the widget for `schema`."""
    hint = str(schema.get("x-editor", "")).partition(":")[0]
    if hint in _HINTS:
        return hint
    if "enum" in schema or "const" in schema:
        return "choice"
    declared = schema.get("type")
    if declared == "object":
        return "object" if "properties" in schema else "table"
    if declared == "array" and "prefixItems" in schema:
        return "json"
    return _KINDS.get(declared, "any") if isinstance(declared, str) else "any"


def choices_of(schema: Schema) -> list[Json]:
    return list(schema["enum"]) if "enum" in schema else [schema["const"]]


def item_schema(schema: Schema) -> Schema:
    """The schema of a list's items or a table's values."""
    return schema.get("items") or _entry_schema(schema)


def fits(schema: Schema, value: Json) -> bool:
    """Whether the widget for `schema` can show `value` and give it back unharmed."""
    kind = kind_of(schema)
    if value is UNSET or kind in ("any", *_JSON_KINDS):
        return True
    if isinstance(value, list | dict) and len(value) > MAX_ROWS:
        return False
    match kind, value:
        case ("number", int() | float() | str()):
            return not isinstance(value, bool)
        case ("flag", bool()):
            return True
        case ("source", {"type": str(name)}):
            # An inline source is a whole graph, for which JSON is the better form.
            return (
                name != "inline" and name in source_types() and fits({**source_schema(name), "type": "object"}, value)
            )
        case ("choice", _):
            return value in choices_of(schema)
        case ("resource", _):
            return is_reference(value)
        case ("tools", list()):
            return all(isinstance(item, str) or is_reference(item) for item in value)
        case ("outputs" | "keys" | "tool-names" | "paths", list()):
            return all(isinstance(item, str) for item in value) and len(set(value)) == len(value)
        case ("content", str()):
            return True
        case ("keys" | "content", dict()):
            return all(isinstance(item, str) for item in value.values())
        case ("inputs" | "outputs", dict()):
            return all(isinstance(item, str | dict) for item in value.values())
        case ("list" | "memories", list()):
            return all(fits(item_schema(schema), item) for item in value)
        case ("table", dict()):
            return all(fits(item_schema(schema), item) for item in value.values())
        case ("object", dict()):
            parts = {key: Setting(key, schema["properties"].get(key, {})) for key in value}
            return all(
                fits(part.schema, value[key]) or (value[key] is None and part.nullable) for key, part in parts.items()
            )
    return kind in _TEXT_KINDS and isinstance(value, str)


def is_reference(value: Json) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("$shared", value.get("$factory")), str)


def _entry_schema(schema: Schema) -> Schema:
    entry = schema.get("additionalProperties")
    if "x-cells" in schema:  # Any value is allowed, and this widget suits the usual ones.
        return {"x-editor": schema["x-cells"]}
    return entry if isinstance(entry, Mapping) else {}
