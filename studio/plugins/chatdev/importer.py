"""The entry point of the ChatDev import."""

from pathlib import Path

from studio.sdk import Importer, Json


class ChatDevImporter(Importer):
    type_name = "chatdev"
    title = "ChatDev workflow"
    suffixes = (".yaml", ".yml")

    def convert(self, file: Path) -> dict[str, Json]:
        from studio.plugins.chatdev.conversion.workflow import Conversion

        return Conversion(file).tree()
