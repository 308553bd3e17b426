"""The Messages API refuses a whole request if one parameter of one tool has a name such as `$top`."""

import re
import zlib
from collections.abc import Mapping

from studio.sdk import Json


def allowed_name(name: str) -> str:
    spelled = re.sub(r"[^a-zA-Z0-9_.-]", "_", name)
    return name if name and spelled[:64] == name else f"{spelled[:55]}_{zlib.crc32(name.encode()):08x}"


def with_allowed_names(schema: Json) -> Json:
    """A respelled parameter has its own name as its title, for the model and for `own_names`."""
    properties = schema.get("properties", {})
    if all(allowed_name(name) == name for name in properties):
        return schema
    renamed = {allowed_name(name): {**(each or {}), "title": name} for name, each in properties.items()}
    return {**schema, "properties": renamed, "required": list(map(allowed_name, schema.get("required", ())))}


def own_names(request: Mapping[str, Json]) -> dict[str, str]:
    """Each respelled parameter of the request's tools → its own name."""
    named = (pair for tool in request.get("tools", ()) for pair in tool["input_schema"].get("properties", {}).items())
    titles = {name: str(each.get("title")) for name, each in named if isinstance(each, dict)}
    return {name: title for name, title in titles.items() if title != name == allowed_name(title)}
