"""The entry point of the ChatDev import."""

from pathlib import Path

from studio.sdk import Importer, Json
from studio.sdk.helpers import YamlTable, read_yaml


class ChatDevImporter(Importer):
    type_name = "chatdev"
    title = "ChatDev workflow"
    suffixes = (".yaml", ".yml")

    def convert(self, file: Path) -> dict[str, Json] | None:
        top = read_yaml(file)
        if not (isinstance(top, YamlTable) and top.keys() & {"graph", "nodes"}):
            return None
        from studio.plugins.chatdev.conversion.workflow import Conversion

        return Conversion(file, top).tree()
