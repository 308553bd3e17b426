"""The "Connect a model" dialog. It contacts nothing until Test is pressed."""

import asyncio
from collections.abc import Awaitable, Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QBoxLayout, QCheckBox, QComboBox, QDialog, QPushButton, QWidget

from studio.base.code import in_thread
from studio.base.names import as_name, unique_name
from studio.base.problems import StudioError, counted
from studio.editor.connect.form import FieldError, ModelForm, env_file
from studio.editor.kit import dialogs, theme
from studio.editor.kit.widgets import column, label, push_button, row
from studio.editor.kit.wording import capitalized
from studio.editor.sessions.workspace import Workspace
from studio.edits import set_resource
from studio.user.host import planned_model
from studio.user.models import opened_model, remove_model, save_model, with_type
from studio.user.settings import load_settings, store_key

_TITLE, _NEW = "Connect a model", "New model"
_TEST_SECONDS = 15
_SERVER_KEYS = ("type", "api", "base_url", "api_key_env")
_NO_KEYRING = (
    "This system has no keyring that can hold the key, so nothing was saved. "
    "Set the variable named above before starting Studio, or add the line NAME=key to {file}. Then save again."
)


async def connect_model(parent: QWidget, workspace: Workspace) -> None:
    with dialogs.owning(ConnectDialog(parent, workspace)) as dialog:
        try:
            await dialogs.show(dialog)
        finally:
            dialog.cancel_work()


class ConnectDialog(QDialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        settings = load_settings()
        super().__init__(parent)
        self._workspace = workspace
        self._models, self._default = settings.models, settings.default_model or ""
        self._work: asyncio.Task[None] | None = None
        self._saved = QComboBox()
        self._saved.setAccessibleName("Saved models")
        self._saved.setMaximumWidth(260)
        self._form = ModelForm()
        self._status = label(role="muted", wrap=True)
        self._as_resource = QCheckBox("Also add it to the open file as a resource, for its agents to name")
        self._remove = push_button("Remove", lambda: self._start(self._remove_model))
        save = QPushButton("Save")
        self._lay_out(row(self._remove, None, push_button(dialogs.CANCEL, self.reject), save))
        save.setDefault(True)
        self._saved.activated.connect(self._show_saved)
        self._form.server_changed.connect(self._forget_test)
        self._form.others.resized.connect(self._fit)
        self._form.preset.activated.connect(self._fit)
        self._form.test.clicked.connect(lambda: self._start(self._test))
        self._form.forget.clicked.connect(lambda: self._start(self._forget_key))
        save.clicked.connect(lambda: self._start(self._save))
        self._list_saved()
        self._form.preset.setFocus()

    def _lay_out(self, buttons: QBoxLayout) -> None:
        self.setWindowTitle(_TITLE)
        self.setMinimumWidth(580)
        self._status.setAccessibleName("Status")
        self._status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._status.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        heading = row(label(_TITLE, "heading"), None, self._saved)
        self.setLayout(
            column(
                heading, self._form, self._form.others, self._as_resource, self._status, buttons, margin=18, spacing=10
            )
        )
        self._as_resource.setVisible(self._workspace.current is not None)

    def cancel_work(self) -> None:
        if self._work:
            self._work.cancel()

    @property
    def _editing(self) -> str:
        """The name of the saved model that is shown; empty for a new one."""
        return self._saved.currentText() if self._saved.currentIndex() > 0 else ""

    def _list_saved(self) -> None:
        self._saved.clear()
        self._saved.addItems([_NEW, *self._models])
        self._saved.setVisible(bool(self._models))
        self._show_saved()

    def _show_saved(self) -> None:
        # A further model is most often on the same server.
        server = {key: value for key, value in self._models.get(self._default, {}).items() if key in _SERVER_KEYS}
        self._remove.setVisible(bool(self._editing))
        try:
            self._form.show_model(self._editing, self._models.get(self._editing, server))
        except StudioError as error:
            self._form.show_model(self._editing, {})
            self._say(capitalized(str(error)), "warning")
        self._fit()

    def _fit(self) -> None:
        def fit() -> None:
            self.resize(self.width(), self.heightForWidth(self.width()))
            if (past := self.geometry().bottom() - self.screen().availableGeometry().bottom()) > 0:
                self.move(self.x(), max(self.y() - past, 0))

        QTimer.singleShot(0, self, fit)  # Once the rows are laid out.

    def _forget_test(self) -> None:
        self.cancel_work()
        self._say("Nothing is contacted until you press Test or run a graph.", "muted")

    def _say(self, text: str, role: str) -> None:
        self._status.setText(text)
        theme.set_role(self._status, role)
        self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        async def report() -> None:
            try:
                await work()
            except StudioError as error:
                self._say(capitalized(str(error)), "error")
                if isinstance(error, FieldError):
                    error.field.setFocus()

        self.cancel_work()
        self._work = self._workspace.spawn(report())

    async def _test(self) -> None:
        form = self._form
        config = form.server_config() | {"model_name": "any", "timeout": _TEST_SECONDS, "api_key": form.typed_key()}
        self._say(f"Asking {form.server_url()}…", "muted")
        async with opened_model("", {**self._models, "": with_type(form.chosen.kind.type_name, config)}) as model:
            names = list(await model.model_names())
        form.offer_models(names)
        chosen = form.model.currentText()
        if not names:
            self._say("Connected, but the server has no model yet. Load or download one there.", "warning")
        elif chosen not in names:
            self._say(f"Connected, but the server does not list {chosen}. Choose from its list.", "warning")
        else:
            self._say(f"Connected. The server has {counted(len(names), 'model')}.", "success")

    async def _forget_key(self) -> None:
        url = self._form.server_url()
        await in_thread(lambda: store_key(url, ""))
        self._form.key.clear()
        self._say(f"No key is stored for {url} now.", "muted")

    async def _save(self) -> None:
        form, old_name = self._form, self._editing
        config, key = form.config(), form.typed_key()
        name = form.name.text().strip() or unique_name(
            config.get("model_name") or form.chosen.kind.type_name, self._models.keys() - {old_name}
        )
        if name != old_name and name in self._models:
            raise FieldError(form.name, f"There is already a model called {name}.")
        if key:
            url = form.server_url()
            self._say("Storing the key…", "muted")
            try:
                await in_thread(lambda: store_key(url, key))  # A keyring may wait to be unlocked.
            except StudioError:
                form.use_variable()
                raise StudioError(_NO_KEYRING.format(file=env_file())) from None
        save_model(name, config, replaces=old_name, as_default=True)
        self._workspace.model, self._workspace.dry_run = name, False
        self._workspace.settings_changed.emit()
        added = self._add_resource(name) if self._as_resource.isChecked() else ""
        self._workspace.notify(f"Agents that name no model now use {name}.{added}")
        self.accept()

    def _add_resource(self, name: str) -> str:
        """With the models that it names."""
        session = self._workspace.current
        if session is None:
            return ""
        document, added = session.document, dict[str, str]()
        for model in reversed(list(planned_model(name, load_settings().models, None).resource.walk())):
            named = {key: {"$shared": added[ref.resource.name]} for key, ref in model.refs.items()}
            resource = {"type": model.kind and model.kind.type_name, **model.config, **named}
            wanted, taken = as_name(model.name, "model"), document.resources("")
            added[model.name] = wanted if taken.get(wanted) == resource else unique_name(wanted, taken)
            if added[model.name] not in taken:
                document = set_resource(document, "", added[model.name], resource)
        if document is not session.document:
            session.apply("Add a model", document)
        return f" It is the resource {added[name]} in {session.title}."

    async def _remove_model(self) -> None:
        name = self._editing
        if await dialogs.confirm(self, f"Remove {name}?", "Graph files and the stored key stay as they are.", "Remove"):
            self._models = remove_model(name).models
            self._workspace.settings_changed.emit()
            self._work = None  # Showing another model cancels the work in hand, which is this.
            self._list_saved()
