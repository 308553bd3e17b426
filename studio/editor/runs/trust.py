"""Asks before a file from elsewhere uses code, commands, hosts or variables."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.editor.kit.dialogs import CANCEL, choose
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.window.window import Window
from studio.user.trust import Uses, allow, trust_always

ALLOW, ALLOW_ALWAYS = "Allow and run", "Always allow this file"
_OWN = "begun_here"
_ALLOWED = "allowed_needs"
"""For a graph without a file, of which the settings can keep nothing."""


def install(window: Window) -> None:
    window.workspace.opened.connect(partial(_note_if_own, window.workspace))


async def _note(trust: Callable[[], object]) -> None:
    with suppress(StudioError):  # Settings that cannot be written only mean being asked again.
        await in_thread(trust)


def _note_if_own(workspace: Workspace, session: Session) -> None:
    """A graph that was begun on an empty canvas is the user's own, under whatever name it is saved."""
    if session.path or session.document.data.get("nodes"):
        return
    session.setProperty(_OWN, True)
    known: set[Path] = set()

    def saved() -> None:
        if session.path and session.path not in known and session.property(_OWN):
            known.add(session.path)
            workspace.spawn(_note(partial(trust_always, session.path)))

    session.file_changed.connect(saved)


async def granted_to(session: Session, uses: Uses) -> set[str]:
    is_own, unfiled = bool(session.property(_OWN)), str(session.property(_ALLOWED) or "").split()
    return await in_thread(lambda: uses.granted(is_own)) if uses.file or is_own else set(unfiled)


async def withhold(session: Session, granted: Collection[str]) -> None:
    """Call before a model's edit adds to what the graph uses. It is then asked about, even in the user's own graph."""
    session.setProperty(_OWN, False)
    session.setProperty(_ALLOWED, " ".join(granted))
    if session.path:
        await in_thread(partial(allow, session.path, granted))


async def is_trusted(window: Window, session: Session) -> bool:
    if session.property(_OWN) and not session.path:
        return True
    uses = await in_thread(partial(Uses.of, session.fresh_plan()))
    granted = await granted_to(session, uses) if session in window.workspace.sessions else set()
    is_missing = await in_thread(lambda: uses.missing(granted))
    if session not in window.workspace.sessions:  # It was closed meanwhile.
        return False
    if not is_missing:
        return True
    if (is_allowed := await ask_to_allow(window, uses, session.title)) and session in window.workspace.sessions:
        session.setProperty(_ALLOWED, " ".join(uses.marks))
    return is_allowed


async def ask_to_allow(window: Window, uses: Uses, title: str = "") -> bool:
    file = uses.file
    choice = await choose(
        window,
        f"Run {file.name if file else title}?",
        "It acts with your rights, but for commands that are listed as confined. "
        "Allow it only if you trust where it came from. "
        "Unless you always allow it, you are asked again when this list, or the code, changes.",
        (ALLOW, ALLOW_ALWAYS, CANCEL) if file else (ALLOW, CANCEL),
        str(uses),
    )
    if choice and file:
        await _note(partial(trust_always, file) if choice == ALLOW_ALWAYS else partial(allow, file, uses.marks))
    return choice is not None
