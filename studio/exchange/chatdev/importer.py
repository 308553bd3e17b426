"""The entry point of the ChatDev import."""

from pathlib import Path

from studio.document.values import Json
from studio.sdk.importer import Importer


class ChatDevImporter(Importer):
    type_name = "chatdev"
    title = "ChatDev workflow"
    suffixes = (".yaml", ".yml")

    def convert(self, file: Path) -> dict[str, Json]:
        from studio.exchange.chatdev.workflow import Conversion

        return Conversion(file).tree()
