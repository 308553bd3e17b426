"""Replaces the vars, resource names and Python objects in a config value."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from studio.base.names import FILE
from studio.base.variables import substitute
from studio.materialize.live import for_one_node, is_code, is_scalar
from studio.materialize.scopes import Scope, Unit, lifecycle_of
from studio.sdk.memory import holds_conversation
from studio.sdk.plan import PlannedResource, ResourceRef


def is_plain(value: object) -> bool:
    """Whether `value` is the same for every node."""
    if isinstance(value, str):
        return "${" not in value
    if isinstance(value, dict):
        return not lifecycle_of(value) and FILE not in value and all(map(is_plain, value.values()))
    if isinstance(value, list):
        return all(map(is_plain, value))
    return is_scalar(value) or is_code(value)


class Binder:
    """Makes the values that one node's settings hold."""

    def __init__(self) -> None:
        self.made_objects = False
        """True once a Python object was handed out, after which the result suits this node only."""
        self.replaced_vars = False
        self.text_size = 0
        """The length of all the text in which vars were replaced."""
        self.shared_memories: list[PlannedResource] = []

    def bind(self, value: Any, unit: Unit, scope: Scope, resources: Scope | None) -> tuple[Any, Any]:
        """The value as `config` shows it, and as the settings take it. Without `resources`, none is looked up."""
        shown = substitute(value, scope.vars_for(unit))
        self.replaced_vars |= shown is not value

        def reference(named: Any) -> Any:
            if resources is None or not (lifecycle := lifecycle_of(named)):
                return named
            name = named[lifecycle]
            # A rule may name a resource that only the container around the matched node declares.
            is_known = isinstance(name, str) and name in scope.resources_for(unit)
            resource = (scope if is_known else resources).resource(name, unit)
            if lifecycle == "$shared" and resource.kind and resource.kind.role == "memory":
                self.shared_memories += [] if holds_conversation(resource) else [resource]  # No node writes to that.
            return ResourceRef("shared" if lifecycle == "$shared" else "factory", resource)

        return shown, self._resolved(value, shown, reference)

    def _resolved(self, written: Any, value: Any, reference: Callable[[Any], Any]) -> Any:
        if isinstance(value, str) and value is not written:
            self.text_size += len(value)
        if is_scalar(value) or is_code(value):
            return value
        if (found := reference(value)) is not value:
            return found
        if isinstance(written, str):  # A var's value may hold one part many times over, so it is not walked.
            return [reference(item) for item in value] if isinstance(value, list) else value
        if isinstance(value, dict):
            return {key: self._resolved(written[key], item, reference) for key, item in value.items()}
        if isinstance(value, list):
            return [self._resolved(*pair, reference) for pair in zip(written, value, strict=True)]
        self.made_objects = True
        return for_one_node(value)


def keep_marks(validated: Any, given: Any) -> Any:
    """`validated` with the strings of `given` put back.

    Text from a var is a `str` subclass that keeps it from being scanned for placeholders, and pydantic copies
    it to a plain `str`.
    """
    if validated is given:
        return given
    if isinstance(validated, str):
        return given if isinstance(given, str) and given == validated and type(validated) is str else validated
    if isinstance(validated, BaseModel) and isinstance(given, dict):
        for name, field in type(validated).model_fields.items():
            if (key := field.alias or name) in given:
                vars(validated)[name] = keep_marks(vars(validated)[name], given[key])
    elif type(validated) is dict and isinstance(given, dict):
        return {key: keep_marks(item, given.get(key)) for key, item in validated.items()}
    elif type(validated) is list and isinstance(given, list) and len(given) == len(validated):
        return [keep_marks(item, original) for item, original in zip(validated, given, strict=True)]
    return validated
