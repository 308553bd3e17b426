"""Asks before a file from elsewhere uses code, commands, hosts or variables."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from studio.base.code import in_thread
from studio.base.problems import StudioError
from studio.editor.kit.dialogs import CANCEL, choose
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.editor.window.window import Window
from studio.sdk.resource import Need
from studio.user.needs import allow, needs_digest, trust_always, untrusted_needs

ALLOW, ALLOW_ALWAYS = "Allow and run", "Always allow this file"
_HEADINGS = {
    "code": "Runs this Python code",
    "command": "Starts these commands",
    "host": "Contacts these servers",
    "variable": "Reads these environment variables",
    "folder": "Reads or changes files in",
}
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
        if session.path and session.path not in known:
            known.add(session.path)
            workspace.spawn(_note(partial(trust_always, session.path)))

    session.file_changed.connect(saved)


async def is_trusted(window: Window, session: Session) -> bool:
    if session.property(_OWN):
        return True
    judged = session.fresh_plan()
    needs = await in_thread(lambda: untrusted_needs(judged))
    if session not in window.workspace.sessions:  # It was closed meanwhile.
        return False
    if not needs:
        return True
    file = judged.root.place.file
    unfiled = "" if file else needs_digest(needs)
    if unfiled and session.property(_ALLOWED) == unfiled:
        return True
    if (is_allowed := await ask_to_allow(window, file, needs, session.title)) and session in window.workspace.sessions:
        session.setProperty(_ALLOWED, unfiled)
    return is_allowed


async def ask_to_allow(window: Window, file: Path | None, needs: list[Need], title: str = "") -> bool:
    choice = await choose(
        window,
        f"Run {file.name if file else title}?",
        "It acts with your rights, but for commands that are listed as confined. "
        "Allow it only if you trust where it came from. "
        "You are asked again when this list, or the code, changes.",
        (ALLOW, ALLOW_ALWAYS, CANCEL) if file else (ALLOW, CANCEL),
        describe(needs),
    )
    if choice and file:
        await _note(partial(trust_always, file) if choice == ALLOW_ALWAYS else partial(allow, file, needs))
    return choice is not None


def describe(needs: list[Need]) -> str:
    sections = []
    for kind, heading in _HEADINGS.items():
        # Escaped, so that a line break in a command cannot pass for a heading or push the rest out of sight.
        lines = ["".join(c if c.isprintable() else repr(c)[1:-1] for c in n.name) for n in needs if n.kind == kind]
        if lines:
            sections.append("\n  ".join([f"{heading}:", *lines]))
    return "\n\n".join(sections)
