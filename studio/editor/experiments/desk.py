"""The experiment that the panel has open: its file, its survey and its results, kept in step with disk and graph."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, QTimer, Signal

from studio.base.code import in_thread
from studio.base.files import stamp_of
from studio.base.problems import StudioError
from studio.editor.experiments import finding
from studio.editor.experiments.sheet import Sheet
from studio.editor.kit import preferences
from studio.editor.kit.dialogs import confirm
from studio.editor.sessions.session import Session
from studio.editor.shell.saving import is_original
from studio.editor.window.window import Window
from studio.edits.paths import relative_path
from studio.materialize.flow import input_fields
from studio.rows.experiments.file import ExperimentFile, experiments_of
from studio.rows.experiments.survey import Mode, Subject, Survey, survey
from studio.rows.runner import Options

_POLL_MS = 200
_CHOSEN = "experiments"


class Desk(QObject):
    """It stays with its tab while something runs, and while the tab in front is a copy of some run's graph."""

    changed = Signal()
    """Another experiment is open, or this one was edited."""
    results_changed = Signal()

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.window, self.workspace = window, window.workspace
        self.session: Session | None = None
        self.file = finding.blank(Path("none.graph.json"))
        self.damage = ""
        """Why the file cannot be read. Then nothing may be written to it."""
        self.sheet = Sheet(self.file, Survey())
        self.is_busy = False
        self.is_live = False
        """Side effects happen. It is never remembered, and goes off when another experiment is opened."""
        self._held: WeakKeyDictionary[Session, ExperimentFile] = WeakKeyDictionary()
        """The edited experiments of graphs that have no place of their own yet."""
        self._graph_path: Path | None = None
        self._seen: object = None
        self._file_stamp: object = None
        self._stamps: object = None
        self._is_due = True
        self._looking: asyncio.Task[None] | None = None
        self._poll = QTimer(self, interval=_POLL_MS)
        self._poll.timeout.connect(self._look_soon)
        self.workspace.opened.connect(self._listen)
        self.workspace.current_changed.connect(self.follow)
        self.workspace.closed.connect(self.follow)
        self.workspace.close_guards.insert(0, self._may_close)
        self.workspace.settings_changed.connect(self.resurvey)
        self.workspace.mode_changed.connect(self.resurvey)

    @property
    def tab(self) -> Session:
        if self.session is None:
            raise StudioError("Open a graph first.")
        return self.session

    @property
    def survey(self) -> Survey:
        return self.sheet.survey

    @property
    def is_held(self) -> bool:
        """Edits stay in memory, since the graph is unsaved or an example."""
        return self.session is not None and _place_of(self.session) is None

    @property
    def has_unsaved_edits(self) -> bool:
        return self.session is not None and self.session in self._held

    @property
    def mode(self) -> Mode:
        """With no model to ask, a recording is of more use than made-up replies."""
        if not self.workspace.dry_run:
            return "live" if self.is_live and self.workspace.mode == "live" else "real"
        return "replay" if self.file.recording.is_dir() else "dry"

    def set_watched(self, is_watched: bool) -> None:
        """Nothing is read while the panel is out of sight."""
        self._poll.start() if is_watched else self._poll.stop()
        if is_watched:
            self.resurvey()

    def subject(self, options: Options | None = None) -> Subject:
        session, plan = self.tab, self.tab.plan
        inputs = list(input_fields(plan) if plan.inputs is None else plan.inputs)
        options = options or Options(model=self.workspace.model, store=self.workspace.store)
        return Subject(self.file, session.document, session.open_documents, inputs, options, plan)

    def others(self) -> list[Path]:
        return experiments_of(self.tab.path) if self.tab.path else []

    def follow(self) -> None:
        current = self.workspace.current
        stays = self.session in self.workspace.sessions and (self.is_busy or (current and current.is_copy_of_run))
        if current is not self.session and not stays:
            self.session = current
            self._open_usual()

    def open(self, path: Path) -> None:
        self.require_idle()
        self.is_live = False
        self._held.pop(self.tab, None)
        self._load(path)
        preferences.remember_entry(_CHOSEN, str(self.tab.path), str(path))

    def begin(self, name: str) -> None:
        """Another experiment on the same rows, with the same scores."""
        self.is_live = False
        kept = {key: self.file.data.get(key) for key in ("expect", "resources", "scores")}
        file = finding.blank(self._place(), name)
        rows = self.file.data.get("rows")
        file.with_keys(rows=rows and relative_path(self.file.beside(rows), file.path.parent), **kept).save()
        self.open(file.path)

    def edit(self, file: ExperimentFile) -> None:
        """Raises `StudioError`, and then changes nothing."""
        self.require_editable()
        _ = file.draft_spec
        if not self.is_held and stamp_of(file.path) != self._file_stamp:
            self._load(file.path)
            raise StudioError(f"Another program has just changed {file.path.name}. Make your change again.")
        self._keep(file)

    def add_result(self, change: Callable[[ExperimentFile], tuple[ExperimentFile, str]]) -> str:
        """For a job that is ending. It may have taken hours, so the file is read again."""
        file, name = change(
            self.file if self.is_held or not self.file.path.exists() else self.file.load(self.file.path)
        )
        self._keep(file)
        return name

    def _keep(self, file: ExperimentFile) -> None:
        if self.is_held:
            self._held[self.tab] = file
        else:
            file.save()
        self._show(file)

    def require_idle(self) -> None:
        if self.is_busy:
            raise StudioError("The experiment is running. Stop it first.")

    def require_editable(self) -> None:
        self.require_idle()
        if self.damage:
            raise StudioError(self.damage)

    def resurvey(self) -> None:
        self._is_due = True
        if self._poll.isActive():
            self._look_soon()

    async def settle(self) -> None:
        """Wait until `sheet` is up to date."""
        while self._looking and not self._looking.done():
            await asyncio.wait([self._looking])
        self._look_soon()
        if self._looking:
            await asyncio.wait([self._looking])

    async def _may_close(self, session: Session) -> bool:
        if session not in self._held or session.modified:  # Then the user has just declined to save.
            return True
        text = "It is kept only if you save the graph in a folder of yours."
        return await confirm(self.window, "Discard your changes to the experiment?", text, "Discard")

    def _listen(self, session: Session) -> None:
        session.plan_changed.connect(self._note_edit)
        session.file_changed.connect(self._follow_save)

    def _note_edit(self) -> None:
        self._is_due = True  # The next poll sees to it, so typing is not followed key by key.

    def _follow_save(self) -> None:
        session = self.session
        if session and (session.path, session.is_draft) == self._seen:  # Each edit comes here, and the disk is slow.
            return
        self._seen = session and (session.path, session.is_draft)
        if session and self._graph_path != _place_of(session):
            had_place, self._graph_path = bool(self._graph_path), _place_of(session)
            held = self._held.pop(session, None)
            if not had_place and (held or "rows" in self.file.data):
                self.workspace.attempt(lambda: finding.moved_beside(self.file, self._place()).save())
            if not self.is_busy:
                self._open_usual()

    def _place(self) -> Path:
        return self.tab.path or self.tab.document.folder / self.tab.title

    def _open_usual(self) -> None:
        self.is_live = False
        if (session := self.session) is None:
            return
        self._graph_path = _place_of(session)
        chosen = (preferences.recall(_CHOSEN) or {}).get(str(session.path))
        if session in self._held:
            self._show(self._held[session])
        elif paths := [Path(chosen)] if chosen and Path(chosen).is_file() else self.others():
            self._load(paths[0])
        else:
            self._show(finding.blank(self._place(), batch=(preferences.recall("batches") or {}).get(str(session.path))))

    def _load(self, path: Path) -> None:
        try:
            _ = (file := ExperimentFile.load(path)).draft_spec
        except StudioError as error:
            self._show(ExperimentFile(finding.blank(self._place()).data, path), str(error))
        else:
            self._show(file)

    def _show(self, file: ExperimentFile, damage: str = "") -> None:
        is_another = file.path != self.file.path
        self.file, self.damage, self._file_stamp = file, damage, stamp_of(file.path)
        if is_another:
            self.sheet = Sheet(file, Survey())
            self.results_changed.emit()
        self.changed.emit()
        self.resurvey()

    def _look_soon(self) -> None:
        if self.session and not (self._looking and not self._looking.done()):
            self._looking = self.workspace.spawn(self._look())

    async def _look(self) -> None:
        if not self.is_held and not self.is_busy and stamp_of(self.file.path) != self._file_stamp:
            self._load(self.file.path) if self.file.path.exists() else self._open_usual()
        file, sheet = self.file, self.sheet
        stamps = [stamp_of(path) for path in _files_of(file)]
        is_due = self._is_due or stamps != self._stamps or sheet.is_replaced
        self._is_due, self._stamps = False, stamps
        if is_due:
            subject, mode = self.subject(), self.mode
            sheet = await in_thread(lambda: Sheet(file, survey(subject, mode)))
        has_news = False
        with suppress(StudioError, OSError):  # The results were replaced meanwhile.
            has_news = await in_thread(sheet.catch_up)
        if file is self.file and (is_due or has_news):
            self.sheet = sheet
            self.results_changed.emit()


def _place_of(session: Session) -> Path | None:
    return None if session.path is None or session.is_draft or is_original(session.path) else session.path


def _files_of(file: ExperimentFile) -> list[Path]:
    code = [score.call.rpartition(":")[0] for score in file.draft_spec.scores.values() if score.call]
    return [file.beside(name) for name in (file.draft_spec.rows, *code)]
