import threading

import keyring
import pytest
from keyring.backends.fail import Keyring as NoKeyring
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLabel, QLineEdit, QWidget

from studio import sdk
from studio.base.shipped import shipped
from studio.sdk.registry import resource_types
from studio.user.host import make_host
from studio.user.settings import load_settings, settings_file, stored_key, update_settings
from tests.support.editor import answer, click, dialog, fill, find, press, pump, texts, wait_until
from tests.support.model_server import ModelServer

KEY = "sk-marker-0815"


@pytest.fixture
def server():
    with ModelServer() as made:
        yield made


def choose(box, text):
    click(box)
    wait_until(box.view().isVisible)
    rows = [box.itemText(index) for index in range(box.count()) if box.itemText(index)]
    press("Home", *["Down"] * rows.index(text), "Return")


def picker(window):
    return find(window.menuWidget(), QComboBox, "Model")


def open_dialog(window, **fields):
    window.commands.trigger("model.connect")
    shown = dialog()
    for name, text in fields.items():
        name = name.replace("_", " ")
        fill(find(shown, QComboBox, name).lineEdit() if name == "Model" else find(shown, QLineEdit, name), text)
    return shown


def press_button(shown, name, expected):
    click(find(shown, QAbstractButton, name))
    wait_until(lambda: expected in find(shown, QLabel, "Status").text())


def save():
    answer("Save")
    wait_until(lambda: not QApplication.activeModalWidget())


def test_a_model_is_tested_saved_and_picked(window, server, session):
    server.key = KEY
    choose(picker(window), "Connect a model…")
    shown = dialog()
    choose(find(shown, QComboBox, "Server"), "Ollama")
    assert find(shown, QLineEdit, "Base URL").text() == "http://localhost:11434/v1"
    fill(find(shown, QLineEdit, "Base URL"), server.url + "/chat/completions")
    fill(find(shown, QLineEdit, "Key"), "sk-wrong-key")
    assert server.paths == []
    press_button(shown, "Test", "401")
    assert "sk-wrong-key" not in texts(shown)
    fill(find(shown, QLineEdit, "Key"), KEY)
    press_button(shown, "Test", "has 2 models")
    assert stored_key(server.url) is None
    fill(find(shown, QLineEdit, "Output price"), "0,6")
    click(
        find(shown, QAbstractButton, "Also add it to the open file as a resource, for its agents to name"), QPoint(8, 8)
    )
    save()

    config = {"model_name": "mock", "base_url": server.url + "/chat/completions", "input_price": 0, "output_price": 0.6}
    assert make_host(None).default_model.resource.config == config
    assert stored_key(server.url) == KEY and KEY not in settings_file().read_text()
    assert (picker(window).currentText(), window.workspace.model) == ("mock", "mock")
    assert session.document.data["resources"] == {"mock": {"type": "openai", **config}}
    assert server.requests == []


def test_without_a_keyring_the_dialog_turns_to_a_variable(window, server):
    keyring.set_keyring(NoKeyring())
    shown = open_dialog(window, Base_URL=server.url, Key=KEY, Model="mock")
    press_button(shown, "Save", "no keyring")
    assert load_settings().models == {} and ".env" in texts(shown)
    fill(find(shown, QLineEdit, "Variable"), KEY)
    press_button(shown, "Save", "not the key itself")
    fill(find(shown, QLineEdit, "Variable"), "MY_KEY")
    settings_file().with_name(".env").write_text(f"MY_KEY={KEY}\n")
    server.key = KEY
    press_button(shown, "Test", "Connected")
    save()
    assert load_settings().models["mock"]["api_key_env"] == "MY_KEY"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"Base_URL": "not an address", "Model": "m"}, "server's address"),
        ({"Base_URL": f"http://localhost/v1?key={KEY}", "Model": "m"}, "holds a secret"),
        ({}, "model's name"),
        ({"Model": "m", "Input_price": "-1"}, "A price is a number"),
    ],
)
def test_what_cannot_be_saved_is_explained(window, fields, words):
    press_button(open_dialog(window, **fields), "Save", words)
    assert load_settings().models == {}
    answer("Cancel")


def test_a_silent_server_does_not_block_the_dialog(window, server):
    release = threading.Event()

    class Silent(list):
        def __iter__(self):
            release.wait(20)
            return super().__iter__()

    server.models = Silent()
    shown = open_dialog(window, Base_URL=server.url)
    press_button(shown, "Test", "Asking")
    wait_until(lambda: server.paths)
    press("Escape")
    wait_until(lambda: not QApplication.activeModalWidget())
    release.set()
    pump(50)
    assert load_settings().models == {}


def test_a_saved_model_can_be_renamed_and_removed(window, server):
    config = {"model_name": "mock", "base_url": server.url, "max_concurrent": 2}
    update_settings(lambda settings: settings.models.update(old=config))
    shown = open_dialog(window)
    choose(find(shown, QComboBox, "Saved models"), "old")
    fill(find(shown, QLineEdit, "Name"), "new")
    fill(find(shown, QLineEdit, "Key"), KEY)
    save()
    assert load_settings().models == {"new": config}

    shown = open_dialog(window)
    choose(find(shown, QComboBox, "Saved models"), "new")
    press_button(shown, "Forget", "No key is stored")
    assert stored_key(server.url) is None
    click(find(shown, QAbstractButton, "Remove"))
    wait_until(lambda: QApplication.activeModalWidget() is not shown)
    answer("Remove")
    wait_until(lambda: load_settings().models == {})
    answer("Cancel")
    assert (picker(window).currentText(), window.workspace.model) == ("No default model", None)


def test_the_picker_chooses_between_models_and_a_dry_run(make_window, monkeypatch):
    monkeypatch.setenv("STUDIO_MODEL", "ambient")
    update_settings(lambda settings: settings.models.update(local={"model_name": "small"}))
    window = make_window()
    workspace = window.workspace
    assert picker(window).currentText() == "ambient"
    choose(picker(window), "Dry run")
    assert workspace.dry_run and window.commands["model.dry_run"].isChecked()
    choose(picker(window), "local")
    assert (workspace.dry_run, workspace.model, load_settings().default_model) == (False, "local", "local")
    assert picker(window).currentText() == "local"


def test_without_a_model_only_an_example_turns_the_dry_run_on(window, open_graph):
    open_graph()
    assert not window.workspace.dry_run
    window.workspace.open(shipped("examples", "review-phases.graph.json"))
    assert picker(window).currentText() == "Dry run"


def test_a_second_model_starts_at_the_server_of_the_first(window, server):
    open_dialog(window, Base_URL=server.url, Model="mock")
    save()
    open_dialog(window, Model="mock-large")
    save()
    assert load_settings().models["mock-large"] == {"model_name": "mock-large", "base_url": server.url}


def test_a_preset_chooses_the_type_and_another_model_can_be_the_fallback(window, server, session):
    spare = {"model_name": "mock", "base_url": server.url}
    update_settings(lambda settings: settings.models.update(spare=spare))
    shown = open_dialog(window)
    choose(find(shown, QComboBox, "Server"), "Anthropic")
    fill(find(shown, QLineEdit, "Base URL"), server.url)
    press_button(shown, "Test", "has 2 models")
    assert server.paths == ["/v1/models?limit=1000"]
    choose(find(shown, QComboBox, "fallback"), "spare")
    click(
        find(shown, QAbstractButton, "Also add it to the open file as a resource, for its agents to name"), QPoint(8, 8)
    )
    save()
    saved = {"type": "anthropic", **spare, "fallback": {"$shared": "spare"}}
    assert load_settings().models["mock"] == saved
    assert session.document.data["resources"] == {"spare": {"type": "openai", **spare}, "mock": saved}


def test_a_model_without_a_server_is_saved_with_the_form_of_its_type(window, monkeypatch):
    class Echo(sdk.ChatModel):
        type_name = "echo"

        class Config(sdk.Settings):
            greeting: str = "Hi"

    monkeypatch.setitem(resource_types(), "echo", Echo)
    shown = open_dialog(window)
    choose(find(shown, QComboBox, "Server"), "Echo")
    fill(find(shown, QWidget, "greeting"), "Ahoy")
    save()
    assert load_settings().models == {"echo": {"type": "echo", "greeting": "Ahoy"}}
    assert make_host(None).default_model.resource.kind is Echo
