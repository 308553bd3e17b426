"""Counts the nodes that a file would expand to, without expanding it."""

from studio.base.limits import MAX_CONTAINER_DEPTH
from studio.base.names import DELEGATES
from studio.base.problems import Place, StudioError
from studio.materialize.catalog import Catalog, Written
from studio.materialize.declarations import Declaration, Layers
from studio.materialize.modules import Modules
from studio.materialize.resolution import resolve
from studio.materialize.scopes import Scope
from studio.sdk.node import takes_delegates


class Sizer:
    """Counts each written body once. It misses bodies that rules or inner vars choose, so expansion counts too."""

    def __init__(self, catalog: Catalog, modules: Modules, scope: Scope) -> None:
        self._catalog = catalog
        self._modules = modules
        self._scope = scope
        self._sizes: dict[int, int] = {}

    def size(self, nodes: Written, depth: int = 0) -> int:
        key = id(nodes.items)
        if key not in self._sizes and depth <= MAX_CONTAINER_DEPTH:
            self._sizes[key] = 0  # For a body that includes itself, which expansion reports.
            members = self._catalog.members(nodes)
            total = len(members)
            for member in members.values():
                if (member.is_container or takes_delegates(member.layers.kind)) and (inner := self._body_of(member)):
                    total += self.size(inner, depth + 1)
            self._sizes[key] = total
        return self._sizes.get(key, 0)

    def _body_of(self, member: Declaration) -> Written | None:
        offers = [offer for offer in member.layers.offers if offer.key in ("nodes", DELEGATES, "source")]
        if not offers:
            return None
        last = offers[-1]
        if last.key != "source":
            return Written.of(last)
        layers = Layers(member.layers.kind, "", tuple(offer for offer in offers if offer.key == "source"))
        try:
            document = self._modules.of_source(resolve(layers, (), self._scope).config.get("source"), last.unit.folder)
        except StudioError:
            return None
        return Written(document.data.get("nodes") or (), Place(document.path), self._catalog.unit_of(document))
