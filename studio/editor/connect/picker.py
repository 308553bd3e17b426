"""The toolbar's choice of the default model, or of a trial or a dry run."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox

from studio.base.problems import StudioError
from studio.base.shipped import shipped
from studio.editor.kit import theme
from studio.editor.kit.widgets import plain_tooltip
from studio.editor.sessions.builds import EXAMPLE_KEY
from studio.editor.sessions.session import Session
from studio.editor.sessions.workspace import Workspace
from studio.user.host import MODEL_VARIABLE, make_host
from studio.user.settings import load_settings, update_settings

CONNECT, DRY_RUN, NO_DEFAULT = "Connect a model…", "Dry run", "No default model"
_SAVED, _AMBIENT, _TRIAL, _DRY, _CONNECT = "saved", "ambient", "trial", "dry run", "connect"


class ModelPicker(QComboBox):
    connect_requested = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._has_default = False
        self.setAccessibleName("Model")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(16)
        self.activated.connect(self._choose)
        for changed in (workspace.settings_changed, workspace.mode_changed, workspace.current_changed):
            changed.connect(self._refresh)
        workspace.opened.connect(self._offer_dry_run)
        self._refresh()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # A stray scroll must not turn a dry run into a paid one.

    def _refresh(self) -> None:
        workspace = self._workspace
        try:
            settings = load_settings()
            found = make_host(workspace.current.path if workspace.current else None).default_model
        except StudioError:  # A run reports it; here there is just nothing to offer.
            models, found = {}, None
        else:
            models = settings.models
        if workspace.model not in models:
            workspace.model = None
        default = found.resource if found else None
        self._has_default = bool(default or workspace.model)
        self.clear()
        if default is None:
            self._add(NO_DEFAULT, _AMBIENT, "robot-off-outline", "Only agents that name a model of their own can run.")
        elif default.name == MODEL_VARIABLE:
            self._add(str(default.config["model_name"]), _AMBIENT, "variable", f"Named by {MODEL_VARIABLE}.")
        current = 0
        for name, config in models.items():
            if name == (workspace.model or (default and default.name)):
                current = self.count()
            self._add(
                name, _SAVED, "robot-outline", f"{config.get('model_name', name)}, for agents that name no model."
            )
        self.insertSeparator(self.count())
        trial = f"Trial with {self.itemText(current)}" if self._has_default else "Trial"
        self._add(trial, _TRIAL, "test-tube", "The real models answer, but nothing outside the run is changed.")
        self._add(DRY_RUN, _DRY, "flask-outline", "A stand-in answers for every agent. Nothing is contacted.")
        self._add(CONNECT, _CONNECT, "power-plug-outline", "Add, change or remove a model.")
        self.setCurrentIndex(current if workspace.mode == "live" else self.findData(workspace.mode))
        self.setToolTip(self.currentData(Qt.ItemDataRole.ToolTipRole))
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 480))

    def _add(self, text: str, kind: str, icon: str, tip: str) -> None:
        self.addItem(theme.icon(icon, "warning" if kind in (_TRIAL, _DRY) else "muted"), text, kind)
        self.setItemData(self.count() - 1, plain_tooltip(tip), Qt.ItemDataRole.ToolTipRole)

    def _choose(self, index: int) -> None:
        kind, name, workspace = self.itemData(index), self.itemText(index), self._workspace
        if kind == _CONNECT:
            self._refresh()
            self.connect_requested.emit()
            return
        if kind == _SAVED:
            workspace.attempt(lambda: update_settings(lambda settings: setattr(settings, "default_model", name)))
        if kind not in (_TRIAL, _DRY):
            workspace.model = name if kind == _SAVED else None
        workspace.mode = kind if kind in (_TRIAL, _DRY) else "live"
        workspace.settings_changed.emit()

    def _offer_dry_run(self, session: Session) -> None:
        """An example should run at once. For any other file, a dry run is only ever the user's choice."""
        is_shipped = session.path is not None and session.path.is_relative_to(shipped("examples"))
        if (is_shipped or EXAMPLE_KEY in session.document.data) and not self._has_default:
            self._workspace.dry_run = True
