"""Retakes every picture in docs/images, by working the editor with real mouse and key events.

    python docs/take_screenshots.py [FOLDER]

`run.png`, `debugger.png` and `chat.png` show the model that STUDIO_MODEL and OPENAI_BASE_URL name, or else a dry run.
The replies of the assistant and in `page.png` are scripted, and that one is left out without Chromium and its driver.
The others come from following the tutorial step by step, in a dry run.
No display is needed.
"""

import asyncio
import json
import os
import sys
import tempfile
from collections import Counter
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # For the tests' gestures.

import qasync
from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QApplication

from studio.document.tree import with_config
from studio.editor.app import build_window
from studio.editor.forms.textbox import TextBox
from studio.editor.templates.palette import Palette
from tests.support.browser import CHROMIUM, DRIVER, ENTER, Browser
from tests.support.canvas import along
from tests.support.command import Command
from tests.support.editor import choose_file, click, drop, fill, find, press, pump, type_text, wait_until
from tests.support.inspector import choose, enter, menu_item, page, panel, press_button, row
from tests.support.model_server import ModelServer, calls
from tests.support.running import click_node, part, point_at, run, stop_after, tab, until
from tests.support.served import TOKENS, Served

ROOT = Path(__file__).resolve().parent.parent
IMAGES = Path(sys.argv[1] if sys.argv[1:] else ROOT / "docs" / "images").absolute()
MODEL_SECONDS = 900
NOTICE_MS = 5000


def palette_of(picture):
    """The commonest colour of each of the 256 commonest shades. It makes the file less than half as large."""
    shades = {}
    for colour, _ in Counter(picture.constBits().cast("I")).most_common():
        shades.setdefault(colour & 0xF0F0F0 if len(shades) > 24 else colour, colour)
    return list(shades.values())[:256]


def shoot(window, name):
    save(window.grab().toImage(), name)


def save(picture, name):
    picture = picture.convertToFormat(QImage.Format.Format_ARGB32)
    picture = picture.convertToFormat(QImage.Format.Format_Indexed8, palette_of(picture))
    assert picture.save(str(IMAGES / f"{name}.png"), quality=0)  # For a PNG, that is the best compression.


def say(key, text):
    """Press a key that asks for a text, and answer."""
    press(key)
    pump(50)
    type_text(f"{text}\n")
    pump(50)


def draw_the_loop(window):
    press("Ctrl+N", "Ctrl+S")
    choose_file(Path("essay.graph.json").absolute())
    click_node(window, "ENTRY")
    say("A", "loop")
    say("F2", "drafting")
    say("C", "EXIT")
    click_node(window, ">drafting>CONTROLLER")
    for name in ("writer", "critic"):
        say("A", "agent")
        say("F2", name)
    click_node(window, "critic")
    enter(row(page(window), "instructions"), "You are an editor. Reply APPROVED, or say what to change.")
    enter(row(page(window), "prompt_template"), "Review this: {writer}")
    click_node(window, ">drafting>writer")
    enter(row(page(window), "prompt_template"), "Write two sentences on {topic}. Feedback so far: {critic?}")
    click_node(window, ">drafting")
    enter(row(page(window), "max_iterations"), "3")
    enter(row(page(window), "until"), 'iteration > 1 and "APPROVED" in critic')


def read_round_two(window):
    fill(find(panel(window, "run"), TextBox, "topic"), "why ice floats")
    run(window)
    click_node(window, ">drafting>writer")
    step = panel(window, "run").step
    choose(step.rounds, "writer · pass 2")
    assert "Feedback so far: [dry run]" in part(step, "Model")
    pump(NOTICE_MS)
    shoot(window, "request")


def reuse_and_retune(window):
    click_node(window, "drafting")
    say("Ctrl+K", "Save as Template")
    type_text("Review\n")
    pump(50)
    tree = window.findChild(Palette).tree
    entry = tree.findItems("Review", Qt.MatchFlag.MatchExactly | Qt.MatchFlag.MatchRecursive)[0]
    assert drop(window.canvas, tree.mimeData([entry]), along(window.canvas, 1))
    say("F2", "polishing")
    press_button(panel(window, "rules"), "Add a rule")
    form = page(window, "rules")
    enter(row(form, "path"), "polishing > critic")
    press_button(form, "Add a setting")
    menu_item("instructions")
    enter(row(form, "instructions"), "You hate long words. Reply APPROVED, or name one to replace.")
    point_at(window, "polishing")
    press("L")
    pump(400)
    shoot(window, "rules")


def break_and_fork(window):
    click_node(window, ">polishing>critic")
    press("F9")
    assert stop_after(window, "Ctrl+F5") == "polishing#1>critic"
    step = panel(window, "run").step
    wait_until(lambda: "long words" in part(step, "Model"))
    press("F9", "F5")
    steps = until(window, "done").trace.by_path
    assert all(each.reused for each in steps["essay>drafting>writer"] + steps["essay>drafting>critic"])
    press("Ctrl+S")
    wait_until(lambda: not window.workspace.current.modified)
    listed = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").partition("```json")[2].partition("```")[0]
    saved = json.loads(Path("essay.graph.json").read_text(encoding="utf-8"))
    assert saved == {**json.loads(listed), "layout": saved["layout"]}, "the tutorial lists another file"


def run_an_example(window):
    graph = json.loads((ROOT / "resources/examples/review-phases.graph.json").read_text(encoding="utf-8"))
    short = {"model_settings.max_tokens": 60, "model_settings.temperature": 0.3}
    graph["rules"].append({"title": "Short replies", "mode": "default", "select": {"type": "agent"}, "set": short})
    file = Path("review-phases.graph.json").absolute()
    file.write_text(json.dumps(graph), encoding="utf-8")
    session = window.workspace.open(file)
    session.reveal("review-phases>coding>instructor")
    press("F9")
    click_node(window, ">analysis>instructor")
    panel(window, "inspector")
    panel(window, "run")
    press("F5")

    def is_streaming():
        recording = tab(window).recording
        step = recording and recording.trace.spans.get("review-phases>analysis#2>instructor")
        return step and (len(step.text) > 90 or step.ended)

    wait_until(is_streaming, MODEL_SECONDS)
    pump(300)
    shoot(window, "run")
    wait_until(lambda: tab(window).status == "paused", MODEL_SECONDS)
    say("Ctrl+K", "Dark")
    step = panel(window, "run").step
    wait_until(lambda: "About to send" in part(step, "Model"))
    shoot(window, "debugger")


def replay_an_experiment(window):
    window.workspace.open(ROOT / "resources/examples/order-number.graph.json").select(["reader"])
    panel(window, "inspector")
    window.commands.trigger("run.experiments")
    shown = window.docks["experiments"].widget()
    window.commands.trigger("run.experiment")
    wait_until(lambda: not shown.desk.is_busy)
    click(shown.results.score)
    press("Down", "Return")
    shoot(window, "experiments")


def chat_with_the_bot(window):
    session = window.workspace.open(ROOT / "resources/examples/support-bot.graph.json")
    short = {"model_settings": {"max_tokens": 60, "temperature": 0}}
    session.apply("Short replies", with_config(session.document, "bot", short))
    session.select(["bot"])
    panel(window, "inspector")
    chat = panel(window, "chat")
    for count, question in enumerate(
        ("How long is the warranty on the kettle?", "Within how many days can I return a product?"), 1
    ):
        say("Ctrl+L", question)
        wait_until(lambda count=count: len(chat.transcript.views) == count and not tab(window).live, MODEL_SECONDS)
    pump(300)
    shoot(window, "chat")
    session.undo()  # The next window would bring back unsaved work, and this layout.
    window.docks.reset()


def ask_the_assistant(window):
    writer = {"name": "writer", "type": "agent", "config": {"prompt_template": "Write on {topic}."}}
    edges = [{"from": "ENTRY", "to": "writer"}, {"from": "writer", "to": "EXIT"}]
    file = Path("post.graph.json").absolute()
    file.write_text(json.dumps({"format": 1, "nodes": [writer], "edges": edges}), encoding="utf-8")
    window.workspace.open(file)
    review = {"prompt_template": "Review this: {writer}", "outputs": {"approved": "boolean", "feedback": "string"}}
    wanted = [
        {
            "op": "set",
            "node": "writer",
            "config": {"prompt_template": "Write on {topic}. {feedback?}", "outputs": ["writer"]},
        },
        {"op": "add", "node": {"name": "critic", "type": "agent", "config": review}},
        {"op": "disconnect", "from": "writer", "to": "EXIT"},
        {"op": "connect", "from": "writer", "to": "critic"},
        {"op": "connect", "from": "critic", "to": "EXIT"},
        {"op": "group", "nodes": ["writer", "critic"], "name": "review", "type": "loop"},
        {"op": "set", "node": "review", "config": {"until": "approved", "max_iterations": 3}},
    ]
    reply = (
        "A critic now reviews each draft. Its feedback goes back to the writer until it approves, three times at most."
    )
    with ModelServer() as server, patch.dict(os.environ, server.environment):
        server.script = [calls(("edit_graph", {"file": "", "edits": wanted})), reply]
        say("Ctrl+I", "Add a critic after the writer, and go round until it approves, three times at most.")
        wait_until(lambda: window.workspace.current.locked)
    pump(NOTICE_MS)
    shoot(window, "assistant")


def visit_the_page():
    talk = {
        "Can I return a kettle that I have used?": "Yes, within **30 days** of delivery, used or not [1].",
        "How long is the warranty?": "It lasts **two years** from delivery [1], and covers:\n"
        "- the heating element\n- the switch\n- the lid",
    }
    picture, bot = QImage(2160, 1290, QImage.Format.Format_ARGB32), ROOT / "resources/examples/support-bot.graph.json"
    picture.fill(QColor("#dfe3ea"))
    with ModelServer(talk.values()) as model, closing(Browser(Path.cwd())) as browser, QPainter(picture) as painter:
        served = Served(Command(Path.cwd(), **model.environment, **TOKENS), (), str(bot))
        try:
            browser.look_like(960, 800, scale=1.5)
            browser.open(f"{served.url}/#token={TOKENS['STUDIO_GUEST_TOKEN']}")
            for question, reply in talk.items():
                browser.type("textarea", question + ENTER)
                browser.find(".result", reply[:4])
            painter.drawImage(45, 45, QImage.fromData(browser.picture()))
            browser.look_like(390, 800, "dark", scale=1.5)
            browser.click("kettle.md", ".sources .chip")
            pump(600)
            painter.drawImage(1530, 45, QImage.fromData(browser.picture()))
        finally:
            served.kill()
    save(picture, "page")


def take(dry_run, *scenes):
    window = build_window()
    window.workspace.dry_run = dry_run
    window.setWindowState(Qt.WindowState.WindowNoState)
    window.resize(1440, 860)
    window.show()
    window.activateWindow()
    wait_until(window.isActiveWindow)
    for scene in scenes:
        scene(window)
    wait_until(asyncio.ensure_future(window.quit(ask=False)).done)


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ.update(STUDIO_HOME=folder, QT_QPA_PLATFORM="offscreen", QT_SCALE_FACTOR="1.5")
        os.environ["QT_LOGGING_RULES"] = "default.warning=false"  # The offscreen platform warns of each popup.
        QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, folder)
        application = QApplication(["studio"], quitOnLastWindowClosed=False)
        qasync.QEventLoop(application, already_running=True)
        take(True, draw_the_loop, read_round_two, reuse_and_retune, break_and_fork)
        take(True, replay_an_experiment)
        take(False, ask_the_assistant)
        take("STUDIO_MODEL" not in os.environ, chat_with_the_bot)
        take("STUDIO_MODEL" not in os.environ, run_an_example)
        if CHROMIUM and DRIVER:
            visit_the_page()


if __name__ == "__main__":
    main()
