"""Has the typed input, the breakpoints' conditions and the watches follow a field that is renamed."""

from functools import partial

from studio.editor.runs.controller import RunController
from studio.edits import FieldRenamed
from studio.materialize.field_use import field_use
from studio.materialize.flow import input_fields
from studio.materialize.mentions import expression_fields, respelled

_EXPRESSION = {"x-editor": "expression"}


def follow_renaming(controller: RunController, result: FieldRenamed, old: str, new: str) -> None:
    session = controller.session
    if old in controller.inputs.typed and new in input_fields(session.plan):
        controller.inputs.typed.setdefault(new, controller.inputs.typed[old])
    texts = [(f"the breakpoint on {mark.title}", mark.condition) for mark in controller.breakpoints.marks]
    texts += [(f"the watch {text}", str(text)) for text in controller.memory.get("watches", [])]
    readers = [(name, text) for name, text in texts if any(each.field == old for each in expression_fields(text))]
    if field_use(session.plan, old).writers or old in (session.plan.inputs or ()):
        result.missed += [f"{name} may mean the '{old}' that is still there" for name, _ in readers]
    elif readers and session.undo_stack.done:
        pairs = [
            (text, respelled(_EXPRESSION, text, lambda e: new if e.field == old else e.field)) for _, text in readers
        ]
        session.undo_stack.done[-1].followers.append(follow := partial(_respell, controller, pairs))
        follow(True)
        result.followed += [name for name, _ in readers]


def _respell(controller: RunController, pairs: list[tuple[str, str]], forwards: bool) -> None:
    """An expression that the user has changed since is left alone."""
    texts = dict(pair if forwards else pair[::-1] for pair in pairs)
    controller.memory.keep(watches=[texts.get(str(text), text) for text in controller.memory.get("watches", [])])
    marks = controller.breakpoints.marks
    controller.breakpoints.replace_all(
        [mark.model_copy(update={"condition": texts.get(mark.condition, mark.condition)}) for mark in marks]
    )
    controller.changed.emit()
