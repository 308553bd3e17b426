"""What an import cannot carry over stays on its node, as a warning with the original settings."""

from studio.document.secrets import resource_without_secrets
from studio.document.tree import Tree
from studio.exchange.chatdev.variables import escaped


def leftover(warning: str, settings: Tree | None = None) -> Tree:
    kept = {"settings": resource_without_secrets(settings)[0]} if settings else {}
    return escaped({"warning": warning, **kept})  # type: ignore[no-any-return]
