"""The fields of one model."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QPushButton, QSizePolicy, QWidget

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.document.secrets import url_secrets
from studio.editor.connect.other_settings import OtherSettings
from studio.editor.kit.widgets import ElidedLabel, label, line_edit, row
from studio.user.models import Preset, presets, with_type
from studio.user.settings import IMPLIED_MODEL_TYPE, home

IN_KEYRING, IN_VARIABLE = "In the system keyring", "In an environment variable"
_ANY_VARIABLE = "MODEL_API_KEY"
_NAME_HINT = "What the toolbar calls it"
_LONGEST_LOWER_CASE_NAME = 20


class FieldError(StudioError):
    def __init__(self, field: QWidget, message: str) -> None:
        super().__init__(message)
        self.field = field


class ModelForm(QWidget):
    server_changed = Signal()
    """The address or the key is another, so a test's result no longer holds."""

    def __init__(self) -> None:
        super().__init__()
        self._presets = presets()
        self.others = OtherSettings()
        self.preset = _choice("Server", [preset.title for preset in self._presets])
        self.preset.setMaxVisibleItems(20)
        self.url = line_edit("Base URL", "https://example.com/v1")
        self.key_place = _choice("Where the key is", [IN_KEYRING, IN_VARIABLE])
        self.key = line_edit("Key")
        self.key.setEchoMode(QLineEdit.EchoMode.Password)
        self.variable = line_edit("Variable")
        self.forget = _button("Forget", "Remove this server's key from the keyring")
        self.model = _choice("Model", [])
        self.model.setEditable(True)
        self.model.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.test = _button("Test", "Ask the server which models it has")
        self.name = line_edit("Name", _NAME_HINT)
        self.prices = {
            "input_price": line_edit("Input price", "as listed, if known"),
            "output_price": line_edit("Output price", "as listed, if known"),
        }
        self._key_hint = ElidedLabel(role="muted")
        self._lay_out()
        self.preset.activated.connect(self._use_preset)
        self.url.textEdited.connect(self._follow_url)
        self.model.currentTextChanged.connect(lambda text: self.name.setPlaceholderText(text or _NAME_HINT))
        for changed in (self.url.textChanged, self.key_place.currentIndexChanged):
            changed.connect(self._show_key_place)
        for field in (self.url, self.key, self.variable):
            field.textEdited.connect(self.server_changed)
        self.key_place.activated.connect(self.server_changed)

    def _lay_out(self) -> None:
        form = self._rows = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow("Server", self.preset)
        form.addRow("Base URL", self.url)
        form.addRow("Key", self.key_place)
        form.addRow("", row(self.key, self.variable, self.forget))
        form.addRow("", self._key_hint)
        form.addRow("Model", row(self.model, self.test))
        first, second = self.prices.values()
        form.addRow("Prices", row(first, label("in", "muted"), second, label("out, per million tokens", "muted")))
        self._server_rows = range(1, form.rowCount())
        form.addRow("Name", self.name)
        if editor := self.model.lineEdit():
            editor.setPlaceholderText("Type its name, or press Test for a list")

    @property
    def chosen(self) -> Preset:
        return self._presets[self.preset.currentIndex()]

    def show_model(self, name: str, config: Mapping[str, Json], preset: Preset | None = None) -> None:
        """Raises `StudioError` if no plugin has the model's type."""
        preset = preset or self._preset_for(config)
        self.preset.setCurrentIndex(self._presets.index(preset))
        shown = ("model_name", "base_url", "api_key_env", *self.prices) if preset.has_server else ()
        self.others.show_config(name, preset.kind, config, shown)
        for number in self._server_rows:
            self._rows.setRowVisible(number, preset.has_server)
        self.url.setText(str(config.get("base_url") or preset.url))
        self.key.clear()
        self.variable.setText(str(config.get("api_key_env") or ""))
        self.key_place.setCurrentText(IN_VARIABLE if self.variable.text() else IN_KEYRING)
        self.model.clear()
        self.model.setCurrentText(str(config.get("model_name", "")))
        self.name.setText(name)
        for key, field in self.prices.items():
            field.setText("" if config.get(key) is None else str(config[key]).removesuffix(".0"))
        self._show_key_place()
        self.server_changed.emit()

    def offer_models(self, names: list[str]) -> None:
        typed = self.model.currentText().strip()
        self.model.clear()
        self.model.addItems(names)
        self.model.setCurrentIndex(self.model.findText(typed) if typed else 0)
        if typed:
            self.model.setEditText(typed)

    def use_variable(self) -> None:
        self.key_place.setCurrentText(IN_VARIABLE)
        self.variable.setFocus()

    def typed_key(self) -> str:
        return self.key.text().strip() if self.key.isVisibleTo(self) else ""

    def server_url(self) -> str:
        """The spelling under which the server's key is stored. Like those below, it raises `FieldError`."""
        try:
            return self.chosen.kind.key_address(self.url.text())
        except StudioError:
            raise FieldError(self.url, "Give the server's address, such as http://localhost:11434/v1.") from None

    def server_config(self) -> dict[str, Json]:
        self.server_url()
        if url_secrets(self.url.text()):
            raise FieldError(self.url, "The address holds a secret, and would be saved. Put it in the key field.")
        config = self.others.config() | {"base_url": self.url.text().strip()}
        if self.key_place.currentText() == IN_VARIABLE:
            name = self.variable.text().strip().removeprefix("$") or self.variable.placeholderText()
            if not name.isidentifier() or (len(name) > _LONGEST_LOWER_CASE_NAME and name != name.upper()):
                raise FieldError(self.variable, "Give the name of the variable, and not the key itself.")
            config["api_key_env"] = name
        return config

    def config(self) -> dict[str, Json]:
        """As it is saved. It never holds the key."""
        if not self.chosen.has_server:
            return with_type(self.chosen.kind.type_name, self.others.config())
        server = self.server_config()
        if not (model := self.model.currentText().strip()):
            raise FieldError(self.model, "Type the model's name, or press Test to list the server's models.")
        prices = {key: _price(field) for key, field in self.prices.items() if field.text().strip()}
        return with_type(self.chosen.kind.type_name, {"model_name": model, **server, **prices})

    def _use_preset(self, index: int) -> None:
        """A key that was typed for one server is dropped, so that Test cannot send it to another."""
        preset = self._presets[index]
        config = {key: value for key, value in preset.config.items() if key != "api_key_env" or os.environ.get(value)}
        self.show_model(self.name.text(), config, preset)
        if preset.has_server and not preset.url:
            self.url.setFocus()

    def _preset_for(self, config: Mapping[str, Json]) -> Preset:
        """The one of its type that has its server and the most of its other settings, or else the one for any."""
        type_name = str(config.get("type", IMPLIED_MODEL_TYPE)).strip().lower()
        own = [each for each in self._presets if each.kind.type_name == type_name]
        if not own:
            raise StudioError(f"this model is of the type '{type_name}', which no installed plugin has")
        same = [each for each in own if each.url == (config.get("base_url") or own[0].url)] or own[-1:]
        return max(same, key=lambda each: sum(config.get(key) == value for key, value in each.config.items()))

    def _follow_url(self) -> None:
        """A local server on another port is still of the kind that was chosen."""
        url, chosen = self.url.text(), self.chosen
        if url and url != chosen.url:
            found = self._preset_for({"type": chosen.kind.type_name, "base_url": url})
            if found.url or "localhost" not in chosen.url:
                self.preset.setCurrentIndex(self._presets.index(found))
        self._show_key_place()

    def _show_key_place(self) -> None:
        if not self.chosen.has_server:
            return
        in_keyring = self.key_place.currentText() == IN_KEYRING
        self.key.setVisible(in_keyring)
        self.forget.setVisible(in_keyring)
        self.variable.setVisible(not in_keyring)
        variable = self.chosen.config.get("api_key_env")
        self.variable.setPlaceholderText(variable or _ANY_VARIABLE)
        self.key.setPlaceholderText("Paste the key" if variable else "A local server needs none")
        self._key_hint.setText(
            "It is sent to this server alone. Leave it empty to keep one that is stored."
            if in_keyring
            else f"Or as NAME=key in {env_file()}"
        )


def env_file() -> Path:
    """Where saved models find variables that the process lacks."""
    return home() / ".env"


def _price(field: QLineEdit) -> float:
    try:
        price = float(field.text().strip().lstrip("$€£").replace(",", "."))
    except ValueError:
        price = math.nan
    if not 0 <= price < math.inf:
        raise FieldError(field, "A price is a number such as 0.15. Leave it empty if it is unknown.")
    return int(price) if price.is_integer() else price


def _choice(name: str, choices: list[str]) -> QComboBox:
    box = QComboBox()
    box.addItems(choices)
    box.setAccessibleName(name)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def _button(text: str, tip: str) -> QPushButton:
    button = QPushButton(text)
    button.setAutoDefault(False)
    button.setToolTip(tip)
    return button
