"""Imports Dify's apps, as graphs of ordinary nodes."""

from pathlib import Path

from studio import sdk
from studio.sdk.helpers import read_yaml


class DifyImporter(sdk.Importer):
    type_name = "dify"
    title = "Dify app"
    suffixes = (".yml", ".yaml")

    def convert(self, file: Path) -> dict[str, sdk.Json] | None:
        top = read_yaml(file)
        if not (isinstance(top, dict) and isinstance(top.get("app"), dict) and "graph" not in top):
            return None
        from studio.plugins.dify.assembly import converted
        from studio.plugins.dify.source import Part

        graph, self.warnings = converted(Part(top, file))
        return graph


def register() -> None:
    sdk.register(DifyImporter)
