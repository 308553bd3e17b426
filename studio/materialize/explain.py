"""Every node's settings with their origins, as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from studio.base.names import DELEGATES
from studio.base.values import Json
from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.materialize.live import is_scalar
from studio.materialize.validation import config_keys
from studio.sdk.container import STRUCTURE_KEYS
from studio.sdk.plan import Origin, Plan, PlannedNode

_BODY_KEYS = ("nodes", "edges", DELEGATES)
_MAY_HOLD_SECRETS = ("resources", "source", "model", "model_settings")


def explain(plan: Plan) -> dict[str, Json]:
    """Path → `type`, `config` (the given keys), `origins` (for each, what won and what it beat) and `defaults`."""
    shared: dict[tuple[int, int], dict[str, Json]] = {}
    explained = {}
    for path, node in plan.nodes.items():
        key = (id(node.config), id(node.origins))
        if key not in shared:
            shared[key] = _settings(node)
        explained[path] = {"type": node.type_name, "templates": list(node.templates), **shared[key]}
    return explained


def _settings(node: PlannedNode) -> dict[str, Json]:
    hidden = _BODY_KEYS if node.body else ()
    return {
        "config": {key: _shown(key, value) for key, value in node.config.items()},
        "origins": {key: _origins(key, origins) for key, origins in node.origins.items() if key not in hidden},
        "defaults": _defaults(node),
    }


def _defaults(node: PlannedNode) -> dict[str, Json]:
    if node.kind is None:
        return {}
    fields = node.kind.Config.model_fields
    return {
        key: _as_json(fields[name].default)
        for key, name in config_keys(node.kind.Config).items()
        if key not in node.config and not (node.body and key in (*STRUCTURE_KEYS, DELEGATES))
        if not fields[name].is_required() and fields[name].default_factory is None
    }


def _origins(key: str, origins: Sequence[Origin]) -> dict[str, Json]:
    winner, *losers = (_origin(key, origin) for origin in origins)
    return {**winner, "beats": losers}


def _origin(key: str, origin: Origin) -> dict[str, Json]:
    return {
        "kind": origin.kind,
        "source": origin.label,
        "file": str(origin.place.file) if origin.place.file else None,
        "value": _shown(origin.place.key or key, origin.value),
    }


def _shown(key: str, value: Any) -> Json:
    """`value` as JSON, without any secret that was written out in it."""
    shown = _as_json(value)
    if key not in _MAY_HOLD_SECRETS:
        return shown
    return without_secrets(Document({key: shown}))[0].data[key]


def _as_json(value: Any) -> Json:
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return value if is_scalar(value) else f"<{getattr(value, '__qualname__', type(value).__name__)}>"
