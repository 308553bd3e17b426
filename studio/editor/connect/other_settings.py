"""The settings of a model that the dialog has no field of its own for, in the form that its type describes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QFrame, QScrollArea

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.editor.forms.context import FormContext
from studio.editor.forms.form import Form
from studio.editor.forms.schema import UNSET, Setting, settings_of, with_given
from studio.editor.forms.subject import Shown, Subject
from studio.sdk.model import ChatModel
from studio.sdk.plan import PlannedResource
from studio.user.host import planned_models
from studio.user.settings import load_settings, settings_file

_TALLEST = 210


class _Draft(Subject, FormContext):
    def __init__(self, name: str, kind: type[ChatModel], config: Mapping[str, Json], hidden: Collection[str]) -> None:
        self.context = self
        self.config = {key: value for key, value in config.items() if key not in ("type", *hidden)}
        unasked = (*hidden, "api_key") if hidden else ()  # The dialog has a safer place for a key.
        self._own = [each for each in settings_of(kind.Config) if each.key not in unasked]
        planned = planned_models(load_settings().models, settings_file())[0]
        self._others = {other: resource for other, resource in planned.items() if other != name}

    def resources(self) -> Mapping[str, PlannedResource]:
        return self._others

    def settings(self) -> Sequence[Setting]:
        # With no other model to name, a setting that names one would only puzzle.
        own = [
            replace(each, tier="rare") if each.schema.get("x-editor") == "resource:model" and not self._others else each
            for each in self._own
        ]
        return with_given(own, self.config)

    def shown(self, key: str) -> Shown:
        return Shown.plain(self.config.get(key, UNSET))

    def write(self, key: str, value: Json, merge: str) -> None:
        self.config = {name: each for name, each in {**self.config, key: value}.items() if each is not UNSET}


class OtherSettings(QScrollArea):
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Other settings")

    def show_config(
        self, name: str, kind: type[ChatModel], config: Mapping[str, Json], hidden: Collection[str]
    ) -> None:
        self._draft = _Draft(name, kind, config, hidden)
        self._form = Form(self._draft)
        self.setWidget(self._form)
        self._form.refresh()
        self._fit()

    def config(self) -> dict[str, Json]:
        self._form.commit()
        if self._form.holds_draft():
            raise StudioError("one of the settings cannot be used: it is marked above")
        return dict(self._draft.config)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._fit()
        return super().eventFilter(watched, event)

    def _fit(self) -> None:
        if (height := min(self._form.sizeHint().height(), _TALLEST)) != self.maximumHeight():
            self.setFixedHeight(height)
            self.resized.emit()
