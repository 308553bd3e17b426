"""The models and tool sources of an import. Equal settings make one resource."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from studio.plugins.chatdev.conversion.leftovers import Tree
from studio.plugins.chatdev.conversion.variables import Variables
from studio.sdk.helpers import as_name, unique_name, variable_names


class Resources:
    def __init__(self) -> None:
        self.shared: dict[str, Tree] = {}
        self.secret_vars: set[str] = set()
        """Vars that hold a literal key."""
        self.memories: dict[str, Tree] = {}
        """The settings of each store that agents write to, by where it is declared."""
        self._names: dict[str, str] = {}
        self._modules: list[dict[str, Tree]] = []

    @contextmanager
    def module(self) -> Iterator[dict[str, Tree]]:
        """Collects the resources that use vars, which may differ for each use of the included file being read."""
        self._modules.append({})
        yield self._modules[-1]
        self._modules.pop()

    def reference(self, wanted_name: str, settings: Tree, variables: Variables) -> Tree:
        # One that names another stands beside it, since that may be the module's own.
        names_another = any(isinstance(value, dict) and "$shared" in value for value in settings.values())
        is_local = names_another or any(name in variables.values for name in variable_names(settings))
        return self._declared(wanted_name, json.dumps(settings, sort_keys=True), settings, is_local=is_local)

    def own_reference(self, wanted_name: str, key: str, settings: Tree) -> Tree:
        """To a resource that holds state, so that each use of an included file has its own."""
        return self._declared(wanted_name, key, settings, is_local=True)

    def _declared(self, wanted_name: str, key: str, settings: Tree, *, is_local: bool) -> Tree:
        if key not in self._names:
            self._names[key] = unique_name(as_name(wanted_name.replace(".", "_")), set(self._names.values()))
        (self._modules[-1] if is_local and self._modules else self.shared)[self._names[key]] = settings
        return {"$shared": self._names[key]}
