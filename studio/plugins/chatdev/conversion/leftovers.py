"""What an import cannot carry over stays on its node, as a warning with the original settings."""

from studio.plugins.chatdev.conversion.variables import escaped
from studio.sdk import Json
from studio.sdk.helpers import resource_without_secrets

Tree = dict[str, Json]


def leftover(warning: str, settings: Tree | None = None) -> Tree:
    kept = {"settings": resource_without_secrets(settings)[0]} if settings else {}
    return escaped({"warning": warning, **kept})  # type: ignore[no-any-return]
