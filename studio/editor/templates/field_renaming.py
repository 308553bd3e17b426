"""Renames a field along with its readers, in one undo step, and says what could not follow."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from studio import edits
from studio.base.names import is_name
from studio.base.placeholders import placeholders
from studio.base.problems import Place, StudioError
from studio.base.shipped import shipped
from studio.base.values import Json
from studio.document.document import Document
from studio.editor.forms.schema import Setting
from studio.editor.kit import dialogs
from studio.editor.kit.wording import listing
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.window.window import Window
from studio.materialize.config_schema import Schema
from studio.materialize.field_use import field_names
from studio.materialize.flow import input_fields
from studio.materialize.mentions import as_whole, mentions_by, naming_role
from studio.sdk.plan import TEXT_SOURCE, Plan

_WRITING = ("writes", "changes")


def waiting_for_names(setting: Setting) -> Setting:
    """One that names outputs is written only when typing ends, or half of a name would rename the readers."""
    return replace(setting, live=False) if naming_role(setting.schema) in _WRITING else setting


def renamed_output(schema: Schema, key: str, before: Json, after: Json) -> tuple[str, str] | None:
    """The old and the new name, if the two values of a setting differ in the name of just one output."""
    old, new = (
        [each.field for each in mentions_by(schema, as_whole(key, value)) if each.role in _WRITING]
        for value in (before, after)
    )
    pairs = [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
    return pairs[0] if len(old) == len(new) and len(pairs) == 1 else None


def rename_output(
    workspace: Workspace, session: Session, old: str, new: str, write: Callable[[], None], *, is_input: bool = False
) -> None:
    """`write` makes some nodes write `new` in place of `old`, or the graph take it as its input."""
    session.planner.settle()
    before = _plan_of(session)
    with session.undo_stack.one_step(f"Rename {old} to {new}"):
        write()
        session.planner.settle()
        if _is_readable(new):
            follow = edits.follow_input if is_input else edits.follow_output
            result = follow(before, _plan_of(session), partial(_editable, session), old, new)
            _conclude(workspace, session, before, result, old, new)
        else:
            workspace.notify(f"No placeholder can name '{new}', so what reads '{old}' was left as it is.", error=True)


async def ask_to_rename_field(window: Window, session: Session, old: str) -> None:
    taken = set(field_names(session.fresh_plan())) - {old}

    def check(name: str) -> None:
        if name in taken:
            raise StudioError(f"there is already a field named '{name}'")
        if not _is_readable(name):
            raise StudioError("a field's name has letters, digits, _ and -")

    prompt = f"New name for {old}. Everything that writes or reads it follows."
    if (new := await dialogs.ask_text(window, "Rename Field", prompt, old, check)) and new != old:
        session.fresh_plan()
        before = _plan_of(session)
        result = edits.rename_field(before, partial(_editable, session), old, new)
        _conclude(window.workspace, session, before, result, old, new)


def _plan_of(session: Session) -> Plan:
    """The whole graph, unless an open template is no part of it yet."""
    location = session.location
    is_unused = location.template and not session.template_uses(location.file or session.path, location.template)
    return session.shown_plan if is_unused else session.plan


def _is_readable(name: str) -> bool:
    return is_name(name) and bool(placeholders(f"{{{name}}}"))


def _editable(session: Session, place: Place) -> Document:
    if place.file and place.file != session.path and place.file.is_relative_to(shipped()):
        raise StudioError("the built-in library is never changed")
    if f"{TEXT_SOURCE}{place.file}" in session.stored_sources:
        raise StudioError("the text is that of a past run")
    return session.document_of(place)


def _conclude(
    workspace: Workspace, session: Session, before: Plan, result: edits.FieldRenamed, old: str, new: str
) -> None:
    session.apply(f"Rename {old} to {new}", *result.documents.values())
    session.planner.settle()
    session.field_renamed.emit(result, old, new)
    if session.field == old:
        session.select_field(new)
    lines = [f"Renamed '{old}' to '{new}' in {listing(result.followed)}."] if result.followed else []
    if old in input_fields(before) and new in input_fields(session.plan).keys() - input_fields(before).keys():
        lines.append(f"A run's input must now hold '{new}'.")
    if result.followed and new in field_names(before):
        lines.append(f"There was already a field '{new}', and the two are now one.")
    if result.missed:
        lines.append(f"Could not follow '{old}':\n" + listing(result.missed, "\n", most=8))
    if lines:
        workspace.notify("\n".join(lines), error=bool(result.missed))
