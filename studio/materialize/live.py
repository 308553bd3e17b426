"""Values that only a graph built in Python holds, and their lifecycles."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from studio.base.problems import StudioError
from studio.sdk.resource import Resource

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Shared(Generic[T]):
    """Gives this very object to every node that is made from the template."""

    value: T


@dataclass(frozen=True, eq=False)
class Factory(Generic[T]):
    """Gives each node an object of its own, made by calling `make()`."""

    make: Callable[[], T]

    def __post_init__(self) -> None:
        if not callable(self.make):
            raise TypeError("Factory takes a function without arguments, as in Factory(lambda: HistoryMemory())")


class LiveResource(dict[str, Any]):
    """An entry of `resources` that reads as its saved form, but runs as the Python object that it stands for."""

    def __init__(self, saved: Mapping[str, Any], kind: type[Resource], make: Callable[[], Any]) -> None:
        super().__init__(saved)
        self.kind = kind
        self.make = make


def is_scalar(value: object) -> bool:
    return value is None or isinstance(value, str | int | float)


def is_code(value: object) -> bool:
    return callable(value) and (inspect.isroutine(value) or inspect.isclass(value))


def is_shared(value: object) -> bool:
    """Whether nodes share `value` although no `Shared` wraps it."""
    is_model = isinstance(value, Resource) and value.role == "model"
    return is_model or getattr(value, "__node_template_scope__", None) == "shared"


def for_one_node(value: object) -> Any:
    """What a node gets in place of a value that is not JSON."""
    if isinstance(value, Shared):
        return value.value
    if isinstance(value, Factory):
        return produce(value)
    return value if is_code(value) or is_shared(value) else own_copy(value)


def produce(factory: Factory[T]) -> T:
    try:
        return factory.make()
    except Exception as error:
        raise StudioError(f"its Factory raised {error!r}") from error


def own_copy(value: T) -> T:
    try:
        return copy.deepcopy(value)
    except Exception as error:
        raise StudioError(
            f"an object of type {type(value).__name__} cannot be copied for each node ({error}); "
            "wrap it as Shared(obj) to share it, or as Factory(lambda: ...) to make one for each node"
        ) from error


def snapshot(value: Any) -> Any:
    """A copy of the dicts, lists and tuples in `value`. Other objects in it stay as they are."""
    if type(value) is dict:
        return {key: snapshot(item) for key, item in value.items()}
    return type(value)(map(snapshot, value)) if type(value) in (list, tuple) else value
