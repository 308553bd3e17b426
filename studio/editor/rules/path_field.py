"""The field for a path filter."""

from collections.abc import Callable, Iterable

from studio.editor.forms.assist import Completion, Mark
from studio.editor.forms.context import FormContext
from studio.editor.forms.notation import VARIABLE
from studio.editor.forms.scalars import TextEditor
from studio.editor.forms.schema import Setting
from studio.editor.kit import theme
from studio.editor.rules.completion import PathCompleter
from studio.materialize.paths import PathFilterError, parse_path_filter


def _fault(text: str) -> PathFilterError | None:
    if not text.strip() or VARIABLE.search(text):
        return None
    try:
        parse_path_filter(text)
    except PathFilterError as error:
        return error
    return None


class PathEditor(TextEditor):
    """Completes from real paths, and marks bad syntax as it is typed."""

    placeholder = "anywhere"

    def __init__(self, setting: Setting, completer: Callable[[], PathCompleter]) -> None:
        """`completer` is asked at each keystroke, and should give the same one for as long as the plan lasts."""
        super().__init__(setting, FormContext())
        self._completer = completer
        self.box.setFont(theme.mono_font())
        self.box.offers_on_click = True

    def problem(self) -> str:
        fault = _fault(self.text())
        return str(fault).replace(f"the path filter '{self.text()}'", "The filter") if fault else ""

    def marks(self, line: str) -> Iterable[Mark]:
        if fault := _fault(line):
            start = min(fault.position, len(line.rstrip()) - 1)
            return [Mark(start, start + 1, "error")]
        return [Mark(index, index + 1, "field") for index, character in enumerate(line) if character == "*"]

    def complete(self, before: str, asked: bool) -> Completion | None:
        return self._completer().complete(before) if before or asked else None
