"""Writes a tab's files, and asks before anything could be lost."""

import os
from pathlib import Path
from typing import Any

from studio.base.names import as_name
from studio.base.problems import StudioError
from studio.base.shipped import shipped
from studio.document.document import SUFFIX, Document
from studio.document.secrets import without_secrets
from studio.document.storage import absolute, save_document
from studio.document.text_files import save_text, text_in
from studio.document.tree import Tree, map_document, with_config, with_root
from studio.editor.kit import dialogs, preferences
from studio.editor.kit.widgets import short_path
from studio.editor.kit.wording import listing
from studio.editor.sessions.buffers import Buffer
from studio.editor.sessions.builds import moved_to, titled
from studio.editor.sessions.session import Session
from studio.editor.shell.disk import reload
from studio.editor.window.window import Window
from studio.edits.paths import relative_path
from studio.runs.identity import new_id
from studio.user.needs import needs_of
from studio.user.settings import home

GRAPH_FILTER = "Graph files (*.json)"
_SAVE, _DISCARD, _OVERWRITE, _ELSEWHERE = "Save", "Don’t Save", "Overwrite", "Save As…"


def is_original(path: Path) -> bool:
    """True for what is never overwritten: the examples, the library and the unpacked contents of bundles."""
    return any(path.resolve().is_relative_to(folder.resolve()) for folder in (shipped(), home() / "bundles"))


def working_folder(session: Session | None) -> Path:
    """Where a file dialog starts: beside this file or the latest one, else where the editor was started."""
    candidates = [session.path if session else None, *preferences.recent_files()]
    usable = (path.parent for path in candidates if path and not is_original(path) and path.parent.is_dir())
    # A desktop may start the editor in the root folder, or in one that the user cannot write to.
    started_in = Path.cwd()
    is_chosen = started_in != started_in.parent and os.access(started_in, os.W_OK) and not is_original(started_in)
    return next(usable, started_in if is_chosen else Path.home())


class Saving:
    def __init__(self, window: Window) -> None:
        self._window, self._workspace = window, window.workspace

    async def may_close(self, session: Session) -> bool:
        if not session.modified:
            return True
        self._workspace.activate(session)
        modules = ", ".join(path.name for path in session.open_documents)
        text = f"Your changes{f', with those to {modules},' if modules else ''} will be lost if you don’t."
        choices = (_SAVE, _DISCARD, dialogs.CANCEL)
        choice = await dialogs.choose(self._window, f"Save {session.title}?", text, choices)
        return choice == _DISCARD or (choice == _SAVE and await self.save(session))

    async def save(self, session: Session, *, elsewhere: bool = False) -> bool:
        """Save the file and its edited modules. False if the user backed out."""
        session.commit_pending()
        while edited := [buffer for buffer in session.modules.values() if buffer.modified]:
            if not await self._save_buffer(session, edited[0], elsewhere=False):
                return False
        is_on_disk = session.path is not None and session.path.exists() and not is_original(session.path)
        if is_on_disk and not elsewhere and not session.main.modified:
            return True
        return await self._save_buffer(session, session.main, elsewhere=elsewhere or session.is_draft)

    async def revert(self, session: Session) -> None:
        session.commit_pending()
        reload(session, [buffer for buffer in session.buffers if buffer.modified], "Revert")
        self._workspace.notify(f"{session.title} is back as it was saved. Undo brings your changes back.")

    async def _save_buffer(self, session: Session, buffer: Buffer, *, elsewhere: bool) -> bool:
        path, file_text = buffer.document.path, text_in(buffer.document)
        if path and not elsewhere and not is_original(path) and buffer.changed_on_disk and path.exists():
            text = "Another program wrote it after it was opened here. Overwriting it loses what that program wrote."
            choices = (_ELSEWHERE, _OVERWRITE, dialogs.CANCEL) if file_text is None else (dialogs.CANCEL, _OVERWRITE)
            choice = await dialogs.choose(self._window, f"{path.name} changed on disk", text, choices)
            if choice is None:
                return False
            elsewhere = choice == _ELSEWHERE
        if path and file_text is not None:
            save_text(file_text, path)
            buffer.mark_saved(buffer.document)
            session.file_changed.emit()
            return True
        target = await self._ask_where(session, buffer) if elsewhere or not path or is_original(path) else path
        if target is None:
            return False
        try:
            self._write(session, buffer, target)
        except StudioError as error:
            text = f"{error}\n\nNothing on disk was changed, and your work is still here."
            retry = await dialogs.confirm(self._window, f"{target.name} was not saved", text, _ELSEWHERE)
            return retry and await self._save_buffer(session, buffer, elsewhere=True)
        return True

    async def _ask_where(self, session: Session, buffer: Buffer) -> Path | None:
        path = buffer.document.path
        name = path.name if path else buffer.document.name + SUFFIX
        proposal = path if path and not is_original(path) else working_folder(session) / name
        title = "Save As" if buffer is session.main else f"Save Your Copy of the Module {name}"
        target = await dialogs.ask_save_path(self._window, title, proposal, GRAPH_FILTER)
        return absolute(target) if target else None

    def _write(self, session: Session, buffer: Buffer, target: Path) -> None:
        before = buffer.document.path
        if target != before:
            self._check_free(session, target)
        if is_original(target):
            raise StudioError("Examples, the built-in library and the contents of bundles are never overwritten.")
        document = buffer.document if target == before else moved_to(buffer.document, target)
        if before and target != before and document.data.get("id"):  # A copy has its own runs and conversations.
            document = with_root(document, {"id": new_id()})
        if before is None and not session.overlay.nodes:  # The paths of the run that is shown hold the name.
            document = titled(document, as_name(target.name.removesuffix(".json").removesuffix(".graph"), "graph"))
        save_document(document)
        buffer.mark_saved(document)
        session.stored_sources.pop(str(target), None)
        if buffer is session.main:
            session.is_draft = False
            preferences.add_recent_file(target)
        elif before and target != before:
            session.modules[target] = session.modules.pop(before)
        session.adopt([(buffer, document)])
        if buffer is not session.main and before and target != before:
            _repoint(session, before, target)
        if before and before.parent != target.parent and (kept := _folders_left_in(session, target.parent)):
            self._workspace.notify(f"It goes on working in {listing(kept)}, where it already has files.")
        if before and target != before and any(each.folder for each in session.fresh_plan().triggers):
            self._workspace.notify("The copy is a graph of its own: served, it runs every file in its folder anew.")
        if warnings := without_secrets(document)[1]:
            self._workspace.notify("\n".join(map(str, warnings)), error=True)

    def _check_free(self, session: Session, target: Path) -> None:
        if self._workspace.session_of(target) not in (None, session):
            raise StudioError(f"{target.name} is open in another tab. Close that tab first.")
        if target in session.planner.build.files:
            raise StudioError(f"This graph uses {target.name}, so it cannot take that file's place.")


def _folders_left_in(session: Session, home: Path) -> list[str]:
    """The folders that the graph's tools use outside its own."""
    used = {absolute(home / need.name) for need in needs_of(session.fresh_plan()) if need.kind == "folder"}
    return sorted(short_path(folder) for folder in used if folder.is_dir() and not folder.is_relative_to(home))


def _repoint(session: Session, old: Path, new: Path) -> None:
    """Make whatever used the module at `old` use the copy at `new`."""
    users = [session.buffer_of(file).document for file in session.planner.build.files - {old, new} if file.is_file()]
    session.apply("Use the Copy", *(_repointed(document, old, new) for document in (session.document, *users)))


def _repointed(document: Document, old: Path, new: Path) -> Document:
    def is_old(name: Any) -> bool:
        return isinstance(name, str) and old in (absolute(document.folder / name), absolute(shipped("library", name)))

    def relink(_: str, declaration: Tree) -> Tree:
        file, _, name = str(declaration.get("template", "")).rpartition("#")
        return {**declaration, "template": f"{written}#{name}"} if file and is_old(file) else declaration

    written = relative_path(new, document.folder) if document.path else new.as_posix()
    result = map_document(document, relink)
    for key, _ in document.walk():
        source = document.config(key).get("source")
        if isinstance(source, dict) and is_old(source.get("path")):
            result = with_config(result, key, {"source": {**source, "path": written}})
    return result
