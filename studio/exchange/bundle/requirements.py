"""The installed versions that a bundle pins."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

DISTRIBUTION = "agent-graph-studio"


def pinned(packages: Iterable[str]) -> tuple[list[str], list[str]]:
    """A requirement for the product, for `packages` and for all that they need; and those that are not installed."""
    owners = metadata.packages_distributions()
    wanted = sorted(set(packages) - {"studio"})
    pending = [Requirement(name) for name in (DISTRIBUTION, *(name for top in wanted for name in owners.get(top, ())))]
    lines: dict[str, str] = {}
    seen = set()
    for requirement in pending:
        name = canonicalize_name(requirement.name)
        if (name, frozenset(requirement.extras)) in seen:
            continue
        seen.add((name, frozenset(requirement.extras)))
        try:
            found = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue
        marker = str(requirement.marker or "")
        lines.setdefault(
            name, f"{name}=={found.version}" + (f" ; {marker}" if marker and "extra" not in marker else "")
        )
        for needed in map(Requirement, found.requires or ()):
            if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in ("", *requirement.extras)):
                pending.append(needed)
    return sorted(lines.values()), [top for top in wanted if top not in owners]
