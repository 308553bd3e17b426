"""What an import cannot carry over stays on its node, as a warning with the original settings."""

from typing import Any

from studio.document.document import Document
from studio.document.secrets import without_secrets
from studio.document.tree import Tree
from studio.exchange.chatdev.variables import escaped


def leftover(warning: str, settings: Tree | None = None) -> Tree:
    kept = {"settings": scrubbed(settings)[0]} if settings else {}
    return escaped({"warning": warning, **kept})  # type: ignore[no-any-return]


def scrubbed(settings: Tree) -> tuple[Any, list[str]]:
    """`settings` without literal secrets, and a warning for each that was taken out."""
    clean, warnings = without_secrets(Document({"name": "", "resources": {"it": settings}}))
    return clean.data["resources"]["it"], [warning.message for warning in warnings]
