"""The JSON Schema of a graph file, with the settings of every installed type."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from studio.base.names import DELEGATES, FILE
from studio.document.spec import GraphSpec
from studio.materialize.sources import source_types
from studio.sdk.container import Container
from studio.sdk.registry import node_types, resource_types

Schema = dict[str, Any]
_LONE_VAR: Schema = {"type": "string", "pattern": r"^\$\{.+\}$"}
_FILE: Schema = {"type": "object", "required": [FILE], "maxProperties": 1}
_FREE_KEYS: Schema = {"^x-": {}}


def graph_schema() -> Schema:
    schema = GraphSpec.model_json_schema()
    definitions: Schema = schema["$defs"]
    resources = _by_type({name: kind.Config for name, kind in resource_types().items()}, "resource", definitions)
    definitions["Resource"] = {"type": "object", "required": ["type"], "allOf": resources}
    sources = _by_type({name: kind.config_cls for name, kind in source_types().items()}, "source", definitions)
    definitions["Source"] = {"type": ["object", "null"], "required": ["type"], "allOf": sources}
    schema["properties"]["resources"]["additionalProperties"] = _ref("Resource")
    trigger = definitions["TriggerSpec"]["properties"]
    trigger |= {key: _or_var(trigger[key]) for key in ("every", "create", "input")}
    configs = []
    for name, kind in node_types().items():
        config = definitions[f"node.{name}"] = _config_schema(kind.Config, f"node.{name}", definitions)
        config["description"] = kind.summary
        config["patternProperties"] = {**_FREE_KEYS, r"^[^.]+\.": {}}  # A dotted key sets one entry.
        config.pop("required", None)  # A rule or a derived template may give them.
        if issubclass(kind, Container):
            _describe_body(config["properties"])
        elif DELEGATES in config["properties"]:
            config["properties"][DELEGATES] = {"type": "array", "items": _ref("NodeSpec")}
        configs.append({"if": _of_type(name), "then": {"properties": {"config": _ref(f"node.{name}")}}})
    for declaration in ("NodeSpec", "TemplateSpec"):
        definitions[declaration]["allOf"] = configs
        definitions[declaration]["properties"]["type"]["examples"] = list(node_types())
        definitions[declaration]["oneOf"] = [{"required": ["type"]}, {"required": ["template"]}]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "Agent Graph Studio graph"}


def _by_type(models: Mapping[str, type[BaseModel]], group: str, definitions: Schema) -> list[Schema]:
    for name, model in models.items():
        config = definitions[f"{group}.{name}"] = _config_schema(model, f"{group}.{name}", definitions)
        config["properties"] = {"type": {"const": name}, **config["properties"]}
    return [{"if": _of_type(name), "then": _ref(f"{group}.{name}")} for name in models]


def _config_schema(model: type[BaseModel], name: str, definitions: Schema) -> Schema:
    config = model.model_json_schema(ref_template=f"#/$defs/{name}.{{model}}")
    definitions.update({f"{name}.{inner}": part for inner, part in config.pop("$defs", {}).items()})
    config["properties"] = {key: _or_var(part) for key, part in config.get("properties", {}).items()}
    config["patternProperties"] = _FREE_KEYS
    return config


def _or_var(part: Schema) -> Schema:
    is_text = part.get("type") == "string" and "enum" not in part
    notes: Schema = {key: part[key] for key in ("title", "description", "default") if key in part}
    return {
        **notes,
        "anyOf": [
            {key: item for key, item in part.items() if key not in notes},
            *([] if is_text else [_LONE_VAR]),
            *([_FILE] if "string" in str(part) else []),
        ],
    }


def _describe_body(properties: Schema) -> None:
    shapes = {
        "nodes": {"type": "array", "items": _ref("NodeSpec")},
        "edges": {"type": "array", "items": _ref("EdgeSpec")},
        "resources": {"type": "object", "additionalProperties": _ref("Resource")},
        "source": _ref("Source"),
    }
    for key, shape in shapes.items():
        properties[key] = {"description": properties[key].get("description", ""), **shape}


def _of_type(name: str) -> Schema:
    return {"type": "object", "properties": {"type": {"const": name}}, "required": ["type"]}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
