"""The File menu, and files dropped on the window."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication

from studio.base.files import free_path
from studio.base.names import without_root
from studio.base.problems import Problem, StudioError, counted
from studio.base.shipped import shipped
from studio.document.document import SUFFIX
from studio.document.storage import absolute, load_document
from studio.editor.kit import dialogs, preferences, theme
from studio.editor.kit.drops import Drops
from studio.editor.kit.picker import Choice, Picker
from studio.editor.kit.rows import Row
from studio.editor.kit.widgets import short_path
from studio.editor.runs.launcher import Launcher
from studio.editor.sessions.session import Session
from studio.editor.shell.imported import review_import
from studio.editor.shell.saving import Saving, is_original, working_folder
from studio.editor.window.actions import Action
from studio.editor.window.window import Window
from studio.exchange.importing import import_file, importer_for
from studio.exchange.snippets import command_for
from studio.sdk.registry import importers

_OPENABLE = (".json", ".zip")
_COPY = "Copy the Command"
_EXPORTS = {
    "python": "Python Script",
    "bundle": "Bundle",
    "mermaid": "Mermaid Diagram",
    "svg": "SVG Image",
    "png": "PNG Image",
}


class Files(QObject):
    def __init__(self, window: Window, launcher: Launcher) -> None:
        super().__init__(window)
        self._window, self._workspace, self._launcher = window, window.workspace, launcher
        self._saving = Saving(window)
        self._workspace.close_guards.append(self._saving.may_close)
        self._workspace.opened.connect(_add_to_recent)
        self._add_commands()
        window.setAcceptDrops(True)
        Drops(window, _openable, lambda paths, _: self._workspace.spawn(self.open(_openable(paths))))

    async def open(self, paths: Sequence[Path]) -> None:
        """Open graph files and bundles, and import other tools' files. One that fails does not stop the rest."""
        for path in paths:
            try:
                await self._open(absolute(path))
            except StudioError as error:
                if not path.exists():
                    preferences.forget_recent_file(path)
                await dialogs.tell(self._window, f"{path.name} could not be opened", str(error))

    def _add_commands(self) -> None:
        row = partial(Action, menu="File")
        anytime = partial(row, group="0 open", needs_session=False)
        saving = partial(row, group="1 save")
        save_as = partial(self._saving.save, elsewhere=True)
        self._window.commands.add(
            anytime("file.new", "New Graph", self._workspace.new, shortcut="Ctrl+N", icon="file-plus-outline"),
            anytime("file.open", "Open…", self._ask_and_open, shortcut="Ctrl+O", icon="folder-open-outline"),
            anytime("file.recent", "Open Recent or Example…", self._pick_recent, shortcut="Ctrl+R", icon="history"),
            saving(
                "file.save", "Save", self._saving.save, shortcut="Ctrl+S", icon="content-save-outline", toolbar=True
            ),
            saving("file.save_as", "Save As…", save_as, shortcut="Ctrl+Shift+S"),
            saving("file.revert", "Revert", self._saving.revert, enabled=_can_revert),
            anytime("file.import", "Import from Dify or ChatDev…", self._ask_and_import, group="2", icon="import"),
            *(
                Action(f"file.export_{to}", f"Export {title}…", partial(self._export, to), "File/Export", "2")
                for to, title in _EXPORTS.items()
            ),
            row("file.close", "Close Tab", self._workspace.close, group="9 leave", shortcut="Ctrl+W"),
            anytime("file.quit", "Quit", self._window.close, group="9 leave", shortcut="Ctrl+Q"),
        )

    async def _open(self, path: Path) -> None:
        if opener := next((each for end, each in self._workspace.openers.items() if path.name.endswith(end)), None):
            await opener(path)
        elif importer_for(path):
            await self._import(path)
        elif path.suffix.lower() == ".zip":
            from studio.exchange.bundle import open_bundle

            self._workspace.open(await asyncio.to_thread(open_bundle, path))
            preferences.add_recent_file(path)
        else:
            await self._workspace.open_in_background(path)

    async def _import(self, path: Path) -> None:
        beside = free_path(path.parent, path.stem, SUFFIX, self._workspace.session_of)
        document, problems = await asyncio.to_thread(import_file, path, beside)
        session = self._workspace.add(document, unsaved=True)
        await review_import(self._window, session, f"Imported {path.name}", problems)

    async def _export(self, to: str, session: Session) -> None:
        from studio.exchange.export import FORMATS, export

        session.commit_pending()
        if session.open_documents:
            text = "An export reads modules from disk, and some have unsaved changes."
            agreed = await dialogs.confirm(self._window, "Save first?", text, "Save")
            if not agreed or not await self._saving.save(session):
                return
        proposal = working_folder(session) / (session.title.removesuffix(".json").removesuffix(".graph") + FORMATS[to])
        out = await dialogs.ask_save_path(self._window, "Export", proposal, f"{_EXPORTS[to]} (*{FORMATS[to]})")
        if out is None:
            return
        try:
            warnings = await asyncio.to_thread(export, session.document, to, out)
        except StudioError as error:
            await dialogs.tell(self._window, f"{out.name} was not exported", "Nothing was written.", str(error))
        else:
            controller = self._launcher.controllers.get(session)
            inputs = controller.inputs if controller else None
            given = {**dict.fromkeys(inputs.fields(), "…"), **inputs.usable_values()} if inputs else {}
            if command := command_for(to, out, given):
                await self._offer_command(f"Exported {out.name}", command, warnings)
            else:
                await self._conclude(f"Exported {out.name}", warnings)

    async def _offer_command(self, done: str, command: str, warnings: Sequence[Problem]) -> None:
        text = "This command runs it." + (f" Below it: {counted(len(warnings), 'warning')}." if warnings else "")
        details = f"{command}\n\n{_by_message(warnings)}".strip()
        if await dialogs.choose(self._window, done, text, (_COPY, "Close"), details) == _COPY:
            QGuiApplication.clipboard().setText(command)

    async def _conclude(self, done: str, warnings: Sequence[Problem]) -> None:
        if warnings:
            text = f"There {'is' if len(warnings) == 1 else 'are'} {counted(len(warnings), 'warning')}."
            await dialogs.tell(self._window, done, text, _by_message(warnings))
        else:
            self._workspace.notify(f"{done}.")

    async def _ask_and_open(self) -> None:
        await self._ask("Open", f"Graphs, bundles and workflows ({' '.join(f'*{each}' for each in _OPENABLE)})")

    async def _ask_and_import(self) -> None:
        suffixes = dict.fromkeys(suffix for kind in importers().values() for suffix in kind.suffixes)
        await self._ask("Import", f"Apps and workflows (*{' *'.join(suffixes)})")

    async def _ask(self, title: str, name_filter: str) -> None:
        if path := await dialogs.ask_open_path(
            self._window, title, working_folder(self._workspace.current), name_filter
        ):
            await self.open([path])

    def _pick_recent(self) -> None:
        known = [*recent_rows(), *example_rows()]

        def search(typed: str) -> list[Choice]:
            words = typed.casefold().split()
            return [
                Choice(row, partial(self.open_soon, path))
                for path, row in known
                if all(word in f"{row.text} {row.detail} {path.name}".casefold() for word in words)
            ]

        Picker(self._window, "Open a recent file or an example", search).drop_down()

    def open_soon(self, path: Path) -> None:
        self._workspace.spawn(self.open([path]))


def _openable(paths: list[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in _OPENABLE or importer_for(path)]


def recent_rows() -> list[tuple[Path, Row]]:
    icon = theme.icon("file-outline")
    return [(path, Row(path.name, short_path(path.parent), icon)) for path in preferences.recent_files()]


def example_rows() -> list[tuple[Path, Row]]:
    icon, rows = theme.icon("graph-outline", "accent"), []
    for path in sorted(shipped("examples").glob(f"*{SUFFIX}")):
        title = path.name.removesuffix(SUFFIX).replace("-", " ").capitalize()
        rows.append((path, Row(title, str(load_document(path).data.get("description", "")), icon)))
    return rows


def _by_message(problems: Sequence[Problem]) -> str:
    """Each message once, with the places that it concerns."""
    places: dict[str, list[str]] = {}
    for problem in problems:
        places.setdefault(problem.message, []).append(without_root(problem.path) or problem.where)
    return "\n\n".join("\n  ".join([message, *filter(None, found)]) for message, found in places.items())


def _add_to_recent(session: Session) -> None:
    if session.path and not session.is_draft and not is_original(session.path):
        preferences.add_recent_file(session.path)


def _can_revert(session: Session) -> bool:
    return session.modified and session.path is not None and not session.is_draft
