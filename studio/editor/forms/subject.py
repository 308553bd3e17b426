"""What a form edits: a node, an edge, a rule, a resource. It knows the document, and the form does not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from studio.base.problems import Problem
from studio.base.values import Json
from studio.editor.forms.base import Editor
from studio.editor.forms.context import FormContext
from studio.editor.forms.schema import UNSET, Setting


@dataclass(frozen=True)
class Jump:
    """Words to click, or just to read if there is no `command`."""

    text: str
    command: Callable[[], object] | None = None
    tone: str = "accent"
    tip: str = ""


@dataclass(frozen=True)
class Notice:
    text: str
    jumps: Sequence[Jump] = ()
    tone: str = "warning"

    @classmethod
    def of(cls, problem: Problem) -> "Notice":
        return cls(problem.message, tone=problem.severity)


@dataclass(frozen=True)
class Shown:
    """All that a form says about one setting."""

    value: Json = UNSET
    """The value in effect, as it is written."""
    own: Json = UNSET
    """What is written where an edit would go."""
    resettable: bool = False
    inherits: bool = False
    """Without `own`, it would get a value from elsewhere. So an emptied field means empty, not "remove it"."""
    mixed: bool = False
    source: Jump | None = None
    beaten: Sequence[Jump] = ()
    notices: Sequence[Notice] = ()
    problem: Notice | None = None

    @classmethod
    def plain(cls, value: Json, problem: Notice | None = None) -> "Shown":
        """A value that has only one place to come from."""
        return cls(value, value, resettable=value is not UNSET, problem=problem)


class Subject:
    context = FormContext()

    def settings(self) -> Sequence[Setting]:
        raise NotImplementedError

    def shown(self, key: str) -> Shown:
        raise NotImplementedError

    def write(self, key: str, value: Json, merge: str) -> None:
        """Set `key`, or remove it if `value` is UNSET. Raises `StudioError` to refuse."""
        raise NotImplementedError

    def is_behind(self) -> bool:
        """Whether `shown` does not know of the latest `write` yet."""
        return False

    def special_editor(self, setting: Setting) -> Editor | None:
        """A widget that no schema can describe."""
        return None
