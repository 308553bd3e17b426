"""Asks what to tune, and shows the proposal."""

from PySide6.QtWidgets import QComboBox, QSpinBox

from studio.base.code import in_thread
from studio.base.names import without_root
from studio.base.own_loop import on_own_loop
from studio.base.problems import StudioError
from studio.editor.experiments.desk import Desk
from studio.editor.experiments.form import Form
from studio.editor.experiments.running import Running
from studio.editor.experiments.scores import model_combo
from studio.editor.forms.widgets import Combo, Message
from studio.editor.kit.dialogs import tell
from studio.editor.kit.wording import below_root
from studio.editor.steps.page import Page
from studio.editor.steps.report import Report
from studio.rows.experiments.reports import paid_words
from studio.rows.experiments.tuning import Tuned, Tuning
from studio.rows.experiments.variants import agents_of
from studio.user.needs import needs_of

_ABOUT = (
    "A model reads what the agent got wrong and proposes new instructions, again and again. The best are tested on "
    "rows that it never saw, and become a variant. The graph is not changed."
)


async def tune(desk: Desk, running: Running) -> None:
    desk.require_editable()
    if desk.workspace.dry_run:
        raise StudioError("Tuning needs a real model. Choose one in the toolbar.")
    if not (agents := list(agents_of(desk.tab.fresh_plan()))):
        raise StudioError("The graph has no agent, so it has no instructions to tune.")
    form = Form(desk.window, "Tune Instructions", _ABOUT, "Tune")
    path = QComboBox(editable=True)
    path.setAccessibleName("Agents")
    path.setToolTip("An agent, or a path filter such as review>* for several.")
    path.addItems([without_root(each) for each in agents])
    path.setCurrentIndex(next((agents.index(n.path) for n in desk.tab.selected_nodes if n.path in agents), 0))
    score, start = Combo("Score", list(desk.file.draft_spec.scores)), Combo("Start from", list(desk.file.variants))
    teacher = model_combo(desk, "Proposed by")
    calls = QSpinBox(minimum=1, maximum=1_000_000, value=200, singleStep=50, suffix=" model calls at most")
    calls.setAccessibleName("Budget")
    for field in (path, score, start, teacher, calls):
        form.add(field.accessibleName(), field)

    async def commit() -> None:
        wanted = path.currentText().strip(), score.currentText(), calls.value(), start.currentText()
        model, subject, mode = teacher.currentData() or "", desk.subject(), desk.mode
        await in_thread(lambda: Tuning(subject.experiment(mode), *wanted, model))  # To hear its objections here.
        running.start(lambda: _search(desk, running, *wanted, model))

    await form.ask(commit)


async def _search(desk: Desk, running: Running, path: str, score: str, calls: int, start: str, teacher: str) -> None:
    experiment = await running.prepare(desk.mode)
    tuning = await in_thread(lambda: Tuning(experiment, path, score, calls, start, teacher))
    if not await running.may_run(experiment, needs_of(tuning.teacher.plan)):
        return
    runner, told = experiment.runner, [""]
    running.progress = lambda _: (
        runner.calls_begun,
        calls,
        f"Tuning, {runner.calls_begun} of {calls} calls: {told[-1]}",
    )
    tuned = await on_own_loop(lambda: tuning.execute(told.append))
    name = ""
    if tuned.variant:
        name = desk.add_result(tuned.added_to)
    running.outcome = f"tuning {paid_words(runner.paid)}"
    if name or not runner.stopping:
        desk.workspace.spawn(_show(desk, running, tuned, name))


async def _show(desk: Desk, running: Running, tuned: Tuned, name: str) -> None:
    await running.wait()
    if not name:
        await tell(desk.window, "No better instructions", tuned.verdict)
        return
    about = f"It is now the variant '{name}'. A run scores it on every row, including those that it learned from."
    form = Form(desk.window, "The Proposal", about, "Run the Experiment", 820, leave="Close")
    page, report = Page(), Report("Proposal")
    for path, old in tuned.before.items():
        if tuned.after[path] != old:
            page.heading(below_root(path), "before and after")
            page.difference(old, tuned.after[path])
    report.show_page(page)
    report.setMinimumHeight(260)
    is_proven = tuned.gain is not None and tuned.gain.verdict == "better"
    form.fields.addRow(Message(tuned.verdict, "success" if is_proven else "warning"))
    form.fields.addRow(report)
    await form.ask(lambda: running.run("real"))
