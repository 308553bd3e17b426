"""Writes the Python objects in a graph's settings the way a document holds them."""

import ast
import sys
import sysconfig
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from studio.base.names import as_name, unique_name
from studio.base.problems import StudioError
from studio.base.values import FrozenDict, FrozenList, InvalidValueError, freeze
from studio.base.variables import variable_names
from studio.document.secrets import resource_without_secrets
from studio.edits.paths import relative_path
from studio.materialize.live import Factory, LiveResource, Shared, is_code, is_scalar, is_shared, own_copy, produce
from studio.materialize.validation import config_keys
from studio.sdk.registry import resource_types
from studio.sdk.resource import Resource

_CODE_KEYS = ("forward", "tools", "reducers")


class Sampled:
    """A factory and its first product, which shows what it makes and then goes to the first node that asks."""

    def __init__(self, factory: Factory[Any]) -> None:
        self.sample = produce(factory)
        self._factory = factory
        self._unused = [self.sample]

    def __call__(self) -> Any:
        try:
            return self._unused.pop()
        except IndexError:
            return self._factory.make()


@dataclass
class _Named:
    """A resource that gets its name at the end, when every name that the graph itself declares is known."""

    source: object
    wanted: str
    entry: dict[str, Any]
    references: list[dict[str, str]] = field(default_factory=list)


class LiveValues:
    """With a `folder` it writes for a file there, and raises `StudioError` for what a file cannot hold."""

    def __init__(self, samples: dict[Factory[Any], Sampled], names: Mapping[int, str], folder: Path | None) -> None:
        self.taken: set[str] = set()
        self.saving = folder is not None
        self._samples = samples
        self._names = names
        self._folder = folder
        self._resources: dict[tuple[int, int], _Named] = {}

    def value(self, value: Any, key: str = "", *, as_is: bool = False) -> Any:
        """A value of the setting `key`. With `as_is` the node takes objects themselves, and not copies."""
        if is_scalar(value):
            if self._folder:
                _check_json(value)
            return value
        if isinstance(value, PurePath):
            return value.as_posix()
        if type(value) in (list, tuple, FrozenList):
            return [self.value(item, key, as_is=as_is) for item in value]
        if type(value) in (dict, FrozenDict):
            if self._folder:
                _check_json(dict.fromkeys(value))
            return {name: self.value(item, key, as_is=as_is) for name, item in value.items()}
        if key != "attributes" and (reference := self._as_resource(value, as_is)):  # An attribute is the object itself.
            return reference
        if isinstance(value, Shared):
            is_plain = is_scalar(value.value) or is_code(value.value)
            return self.value(value.value, key) if is_plain else self._live(value, value.value)
        if isinstance(value, Factory):
            return self._live(Factory(self._sampled(value)), self._sampled(value).sample)
        if self._folder and key in _CODE_KEYS and is_code(value):
            return code_reference(value, self._folder)
        return self._live(Shared(value) if as_is and not is_code(value) else value, value)

    def declared(self, resources: Mapping[str, Any], *, fresh: bool) -> dict[str, Any]:
        """The entries of a `resources=` argument. A container's are `fresh` for each placement."""
        self.taken.update(resources)
        entries = {}
        for name, given in resources.items():
            if isinstance(given, Factory) and isinstance((sampled := self._sampled(given)).sample, Resource):
                entries[name] = self._entry(sampled.sample, sampled)
                if not fresh:
                    self._resources[id(given), 1] = _Named(given, name, entries[name])
            elif not isinstance(given, Resource):
                entries[name] = self.value(given)
            elif fresh:
                entries[name] = self._entry(given, partial(_for_one_placement, given))
            else:
                entries[name] = self._entry(given, partial(_itself, given))
                self._resources[id(given), 0] = _Named(given, name, entries[name])
        return entries

    def name_resources(self, declared: Mapping[str, Any]) -> dict[str, Any]:
        """`declared`, and an entry for each object that the settings referred to."""
        entries = dict(declared)
        self.taken.update(declared)
        for resource in self._resources.values():
            known = declared.get(resource.wanted) is resource.entry
            name = resource.wanted if known else unique_name(resource.wanted, self.taken)
            self.taken.add(name)
            entries[name] = resource.entry
            for reference in resource.references:
                reference.update(dict.fromkeys(reference, name))
        return entries

    def _as_resource(self, value: Any, as_is: bool) -> Any:
        """What names `value` if it is a resource or a list of them, else None."""
        if isinstance(value, Shared) and (isinstance(value.value, Resource) or _lists_resources(value.value)):
            return self.value(value.value, as_is=True)
        if isinstance(value, Resource):
            if as_is or is_shared(value):
                return self._reference("$shared", value, value, lambda: value)
            return self._reference("$factory", value, own_copy(value), partial(own_copy, value))
        if isinstance(value, Factory):
            sampled = self._sampled(value)
            if isinstance(sampled.sample, Resource):
                return self._reference("$factory", value, sampled.sample, sampled)
            if _lists_resources(sampled.sample):
                return [
                    self._reference("$factory", value, item, partial(_item_of, value, index), index)
                    for index, item in enumerate(sampled.sample)
                ]
        return None

    def _sampled(self, factory: Factory[Any]) -> Sampled:
        if factory not in self._samples:
            self._samples[factory] = Sampled(factory)
        return self._samples[factory]

    def _reference(
        self, lifecycle: str, source: object, sample: Resource, make: Callable[[], Any], index: int = 0
    ) -> dict[str, str]:
        # One object that is both shared and copied needs two entries.
        key = (id(source), 0 if lifecycle == "$shared" else index + 1)
        if key not in self._resources:
            wanted = self._names.get(id(source)) or sample.role or "resource"
            self._resources[key] = _Named(source, as_name(wanted), self._entry(sample, make))
        reference = {lifecycle: ""}
        self._resources[key].references.append(reference)
        return reference

    def _entry(self, resource: Resource, make: Callable[[], Any]) -> dict[str, Any]:
        kind = type(resource)
        is_known = resource_types().get(kind.type_name) is kind
        if not is_known:
            return self._live(LiveResource({"type": kind.type_name}, kind, make), resource)  # type: ignore[no-any-return]
        given = {
            key: name for key, name in config_keys(kind.Config).items() if name in resource.config.model_fields_set
        }
        dumped = resource.config.model_dump(include=set(given.values()), exclude_unset=True)
        config = {key: dumped.get(name, getattr(resource.config, name)) for key, name in given.items()}
        saved = {"type": kind.type_name, **self.value(config, as_is=True)}
        if self._folder or variable_names(saved):  # Vars are replaced only in a resource that the run makes itself.
            return saved
        # A journaled run stores the document, so the document holds no secret.
        return LiveResource(resource_without_secrets(saved)[0], kind, make)

    def _live(self, kept: Any, shown: object) -> Any:
        if self._folder:
            raise StudioError(f"{describe(shown)} cannot be saved, as JSON cannot hold it")
        return kept


def describe(value: object) -> str:
    if not is_code(value):
        return f"an object of type {type(value).__name__}"
    name = getattr(value, "__name__", "")
    return "a lambda" if name == "<lambda>" else f"the {'class' if isinstance(value, type) else 'function'} {name}"


def code_reference(function: Any, folder: Path) -> str:
    """How a graph file in `folder` names `function`."""
    module, name = sys.modules.get(getattr(function, "__module__", None) or ""), function.__qualname__
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part, None)
    file = getattr(module, "__file__", None)
    if module is None or found != function or (module.__name__ == "__main__" and not file):
        raise StudioError(f"{describe(function)} cannot be saved; define it with `def` at the top level of a module")
    is_script = module.__name__ == "__main__"
    if file and is_script and not _has_main_guard(Path(file)):
        raise StudioError(
            f"{describe(function)} cannot be saved, as loading it would run this script again; move it to a module, "
            'or put the rest of the script under `if __name__ == "__main__":`'
        )
    installed = file is None or any(Path(file).is_relative_to(sysconfig.get_path(key)) for key in ("purelib", "stdlib"))
    if file is None or (not is_script and (installed or module.__package__)):
        return f"{module.__name__}:{name}"
    return f"{relative_path(Path(file).absolute(), folder)}:{name}"


def _for_one_placement(resource: Resource) -> Resource:
    return resource if is_shared(resource) else own_copy(resource)


def _has_main_guard(script: Path) -> bool:
    try:
        statements = ast.parse(script.read_bytes()).body
    except (OSError, SyntaxError):
        return False
    return any(isinstance(each, ast.If) and "__main__" in ast.unparse(each.test) for each in statements)


def _check_json(value: object) -> None:
    try:
        freeze(value)
    except InvalidValueError as error:
        raise StudioError(f"it cannot be saved: {error}") from None


def _lists_resources(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(item, Resource) for item in value)


def _itself(value: object) -> object:
    return value


def _item_of(factory: Factory[Any], index: int) -> Any:
    return factory.make()[index]
