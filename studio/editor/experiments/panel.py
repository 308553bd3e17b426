"""The Experiments panel: its bar, its parts at the left, and its results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QProgressBar, QStackedWidget, QWidget

from studio.base.names import name_problem
from studio.base.problems import StudioError
from studio.editor.experiments import corrections, options, rows
from studio.editor.experiments.desk import Desk
from studio.editor.experiments.parts import Parts
from studio.editor.experiments.results import ResultsView
from studio.editor.experiments.running import Running
from studio.editor.experiments.tuning import tune
from studio.editor.forms.widgets import IconButton, Link, Menu, Message
from studio.editor.history.panel import HistoryPanel
from studio.editor.kit import theme
from studio.editor.kit.dialogs import ask_text, confirm, tell
from studio.editor.kit.widgets import ElidedLabel, column, holding, push_button, row, split
from studio.editor.kit.wording import capitalized
from studio.editor.rules.panel import RulesPanel
from studio.editor.runs.archive import Archive
from studio.editor.window.actions import Action
from studio.editor.window.window import Window
from studio.rows.experiments.file import SUFFIX, ExperimentFile
from studio.rows.experiments.reports import assumption, headline

NAME = "experiments"
_INTRODUCTION = (
    "An experiment runs the graph once for each row of a table. Add variants and scores, "
    "and it tells you whether a change made the graph better."
)
_CAPTIONS = {"real": "Run", "live": "Run Live", "dry": "Dry Run", "replay": "Replay"}


class ExperimentsPanel(QWidget):
    def __init__(self, window: Window, archive: Archive, rules: RulesPanel) -> None:
        super().__init__()
        self._window, self._archive, self._attempt = window, archive, window.workspace.attempt
        self.desk = desk = Desk(window)
        self.running, self.parts = Running(desk), Parts(desk, rules)
        self.results = ResultsView(desk, self.parts, archive)
        self._name = Link()
        self._start = push_button("", lambda: self._attempt(self._start_or_stop), "primary")
        self._ways = IconButton("chevron-down", "Other ways to run", self._offer_ways)
        self._live = QCheckBox("Live")
        self._live.setToolTip("Let side effects happen, for every row and variant. Off, nothing outside is changed.")
        self._live.clicked.connect(self._set_live)
        self._status, self._bar = ElidedLabel(role="muted"), QProgressBar(textVisible=False)
        self._tune, self._export = Link(), Link()
        self._notice, self._cure, self._notice_bar = ElidedLabel(), Link(), QFrame()
        self._pages = QStackedWidget()
        self._arrange()
        for signal in (desk.changed, desk.results_changed, theme.changed):
            signal.connect(self.refresh)
        self.running.changed.connect(self._show_state)

    def install(self, history: HistoryPanel) -> None:
        window, desk = self._window, self.desk
        window.add_dock(NAME, "Experiments", self, "bottom", 60).visibilityChanged.connect(desk.set_watched)
        window.workspace.openers[SUFFIX] = self._open_file
        history.offer("Add as rows", partial(corrections.add_runs, desk))
        self._archive.correct = lambda run_id: corrections.add_runs(desk, [run_id])
        action = partial(Action, menu="Run", group="8 experiments")
        window.commands.add(
            action(
                "run.experiments",
                "Experiments",
                lambda _: self._window.show_dock(NAME, focus=True),
                icon="flask-outline",
            ),
            action("run.experiment", "Run the Experiment", self._shown(self._start_or_stop), enabled=self._may_start),
            action("run.variant", "Make a Variant from Rules…", self._shown(self.parts.variant_from_rules)),
            action("run.tune", "Tune Instructions…", self._shown(self._ask_to_tune)),
        )

    def refresh(self) -> None:
        if self.desk.session:
            self.parts.refresh()
            self.results.refresh()
            self._pages.setCurrentIndex(int("rows" in self.desk.file.data))
            self._show_state()

    def _arrange(self) -> None:
        self._start.setMinimumWidth(76)
        self._bar.setFixedSize(90, 6)
        self._bar.setAccessibleName("Progress")
        self._name.setMaximumWidth(200)
        results, bar = self.results, QFrame()
        links = (*results.links.values(), self._tune, self._export)
        starting = row(self._start, self._ways, spacing=0)
        hider = IconButton("dock-left", "Show or hide the rows, variants and scores", self._toggle_parts)
        line = row(
            hider,
            self._name,
            starting,
            self._live,
            self._bar,
            (self._status, 1),
            results.score,
            results.only,
            *links,
            spacing=10,
        )
        notice = row((self._notice, 1), self._cure, spacing=10)
        for frame, layout in ((bar, line), (self._notice_bar, notice)):
            theme.set_role(frame, "bar")
            layout.setContentsMargins(8, 3, 8, 3)
            frame.setLayout(layout)
        self._pages.addWidget(self._first_page())
        self._pages.addWidget(split((results.grid, 11), (results.side, 4)))
        body = split((self.parts, 1), (self._pages, 4))
        self.setLayout(column(bar, self._notice_bar, (body, 1), spacing=0))
        self.setFocusProxy(self.parts)

    def _set_live(self, is_live: bool) -> None:
        self.desk.is_live, self.running.fault = is_live, ""
        self.desk.resurvey()
        self._show_state()

    def _toggle_parts(self) -> None:
        self.parts.setVisible(self.parts.isHidden())

    def _first_page(self) -> QWidget:
        buttons = [
            push_button("Choose a File of Rows…", lambda: self._attempt(partial(rows.choose_file, self.desk))),
            push_button("Choose a Folder of Files…", lambda: self._attempt(partial(rows.choose_folder, self.desk))),
            push_button("Paste Rows…", lambda: self._attempt(partial(rows.paste, self.desk))),
        ]
        words = Message(_INTRODUCTION, "muted")
        words.setAlignment(Qt.AlignmentFlag.AlignCenter)
        return holding(column(None, words, row(None, *buttons, None), None, margin=16, spacing=12))

    def _show_state(self) -> None:
        desk, running, summary = self.desk, self.running, self.desk.sheet.summary
        if desk.session is None:
            return
        self._name.point(desk.file.name, self._offer_experiments, tone="text", icon="flask-outline")
        self._name.setToolTip("The experiments of this graph")
        is_unfinished = (
            0 < summary.ended < summary.total and desk.mode == "real" and not (summary.dry_run or summary.live)
        )
        goes_on = is_unfinished and not summary.replayed and not desk.sheet.figures.outdated
        self._start.setText("Stop" if desk.is_busy else "Run the Rest" if goes_on else _CAPTIONS[desk.mode])
        self._start.setEnabled(desk.is_busy or self._may_start())
        self._live.setChecked(desk.mode == "live")
        self._live.setEnabled(not desk.is_busy and desk.workspace.mode == "live")
        self._bar.setVisible(desk.is_busy)
        if desk.is_busy:
            done, total, text = running.progress(running.experiment) if running.experiment else (0, 0, "Preparing…")
            self._bar.setRange(0, total)
            self._bar.setValue(done)
        else:
            text = "; ".join(filter(None, (headline(summary) * bool(summary.ended), running.outcome)))
        self._status.setText(capitalized(text))
        for link, caption, command, is_enabled in (
            (self._tune, "Tune…", partial(self._attempt, self._ask_to_tune), self._may_start()),
            (self._export, "Export", self._offer_exports, summary.ended and not desk.is_busy),
        ):
            link.point(caption, command if is_enabled else None, tone="accent" if is_enabled else "disabled")
        text, tone, cure, remedy = self._foremost_notice()
        self._notice.setText(text)
        theme.set_role(self._notice, tone)
        self._cure.point(cure, remedy and partial(self._attempt, remedy))
        self._notice_bar.setVisible(bool(text))

    def _foremost_notice(self) -> tuple[str, str, str, Callable[[], object] | None]:
        """Its text and tone, and the caption and command of its link."""
        desk, survey, figures = self.desk, self.desk.survey, self.desk.sheet.figures
        if fault := desk.damage or self.running.fault or survey.fault:
            is_long = "\n" in fault or len(fault) > 100
            return fault, "error", "Show all" * is_long, partial(tell, self._window, desk.file.path.name, "", fault)
        if desk.is_busy:
            return "", "", "", None
        if figures.outdated:
            return "Something has changed since these results. A run pays only for what has.", "warning", "", None
        if figures.faults and desk.sheet.summary.is_complete:
            return "; ".join(figures.faults), "error", "", None
        if warnings := [*survey.warnings, *self.running.warnings]:
            show = partial(tell, self._window, desk.file.path.name, "", "\n".join(warnings))
            return capitalized("; ".join(warnings)), "warning", "Show all" * (len(warnings) > 1), show
        if desk.has_unsaved_edits:
            save = partial(self._window.commands.trigger, "file.save")
            return "This experiment is kept only once the graph is saved in a folder of yours.", "muted", "Save…", save
        return assumption(desk.sheet.summary), "muted", "", None

    def _may_start(self, *_: object) -> bool:
        return "rows" in self.desk.file.data and not self.desk.is_busy

    def _shown(self, command: Callable[[], object]) -> Callable[..., object]:
        def run(*_: object) -> object:
            self._window.show_dock(NAME, focus=True)
            return command()

        return run

    def _start_or_stop(self) -> object:
        if self.desk.is_busy:
            return self.running.stop()
        self.results.side.setCurrentIndex(0)
        self.running.run(self.desk.mode)
        return None

    async def _ask_to_tune(self) -> None:
        if "rows" not in self.desk.file.data or not self.desk.file.spec.scores:
            raise StudioError("Tuning learns from rows and a score. Add those first.")
        await tune(self.desk, self.running)

    async def _run_afresh(self) -> None:
        text = "Every call is made and paid for again, and these results are replaced."
        text += " Every side effect happens again." * self.desk.is_live
        if await confirm(self._window, "Run it all again?", text, "Run"):
            self.running.run(self.desk.mode, fresh=True)

    def _offer_ways(self) -> None:
        desk, run, menu = self.desk, self.running.run, Menu(self)
        is_ready = self._may_start()
        is_real = is_ready and not desk.workspace.dry_run
        for caption, command, is_enabled in (
            ("Run It All Again…", self._run_afresh, is_real),
            ("Dry Run", partial(run, "dry"), is_ready),
            ("Run and Record", partial(run, desk.mode, record=True), is_real and not desk.is_held),
            ("Replay the Recording", partial(run, "replay"), is_ready and desk.file.recording.is_dir()),
            ("Repeats and Limits…", partial(options.edit_options, desk, self.running), not desk.is_busy),
        ):
            menu.item(caption, partial(self._attempt, command) if is_enabled else None)
        menu.show_below(self._start)

    def _offer_exports(self) -> None:
        menu = Menu(self)
        for suffix, title in options.EXPORTS.items():
            menu.item(f"{title}…", partial(self._attempt, partial(options.export, self.desk, suffix)))
        menu.show_below(self._export)

    def _offer_experiments(self) -> None:
        menu = Menu(self)
        for path in dict.fromkeys([*self.desk.others(), self.desk.file.path]):
            is_open = path == self.desk.file.path
            command = (lambda: None) if is_open else partial(self._attempt, partial(self.desk.open, path))
            menu.item(path.name, command, checked=is_open)
        menu.addSeparator()
        menu.item("New Experiment…", None if self.desk.is_held else partial(self._attempt, self._begin))
        menu.show_below(self._name)

    async def _begin(self) -> None:
        def check(name: str) -> None:
            if problem := name_problem(name, allow_reserved=True):
                raise StudioError(capitalized(problem))

        self.desk.require_idle()
        prompt = "Name it. It begins with the rows and scores of this one."
        if name := await ask_text(self._window, "New Experiment", prompt, check=check):
            self.desk.begin(name)

    async def _open_file(self, path: Path) -> None:
        self.desk.require_idle()
        file = ExperimentFile.load(path)
        await self._window.workspace.open_in_background(file.beside(file.draft_spec.graph))
        self.desk.open(path)
        self._window.show_dock(NAME, focus=True)
