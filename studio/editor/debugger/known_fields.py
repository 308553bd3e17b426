"""Completion for expressions that are evaluated in the debugger."""

from collections.abc import Callable, Mapping

from studio.editor.forms.context import Arriving, FormContext


class KnownFields(FormContext):
    def __init__(self, sources: Callable[[], Mapping[str, str]]) -> None:
        self._sources = sources

    def arriving(self, key: str) -> Arriving:
        return Arriving(self._sources())
