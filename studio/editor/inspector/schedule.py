"""The widgets for when a trigger runs, for people who know no cron."""

import re

from PySide6.QtCore import Qt, QTime
from PySide6.QtWidgets import QPushButton, QTimeEdit

from studio.base.schedules import UNITS, in_largest_unit, zone_names
from studio.base.values import Json
from studio.editor.forms import assist
from studio.editor.forms.assist import Completion
from studio.editor.forms.base import Editor
from studio.editor.forms.context import FormContext
from studio.editor.forms.scalars import NumberEditor, TextEditor
from studio.editor.forms.schema import UNSET, Setting
from studio.editor.forms.widgets import Combo
from studio.editor.kit.widgets import holding, row

_DAILY, _WEEKDAYS, _WEEKLY, _MONTHLY, _HOURLY, _CRON = _REPEATS = (
    "Every day",
    "Mon to Fri",
    "Chosen days",
    "Monthly",
    "Every hour",
    "As in cron",
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_DAYS = {**{str(day): f"on day {day}" for day in range(1, 29)}, "L": "on its last day"}
_PLAIN = re.compile(r"([0-5]?\d) ([01]?\d|2[0-3]|\*) (\S+) \* (\*|1-5|[0-7](?:,[0-7])*)")


class ScheduleEditor(Editor):
    """A schedule that these widgets cannot say is shown as it is written."""

    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.repeat, self.month_day = Combo("Repeat", _REPEATS), Combo("Day of the month", list(_MONTH_DAYS.values()))
        self.time = QTimeEdit(QTime(7, 0))
        self.time.setAccessibleName("Time")
        self.time.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.time.wheelEvent = lambda event: event.ignore()  # type: ignore[method-assign]
        self.days = [self._day_button(name) for name in _DAYS]
        self.cron = TextEditor(Setting("cron", {"x-placeholder": "minute hour day month weekday"}), context)
        self._week, self._shown = holding(row(*self.days, spacing=2)), _DAILY
        self.column.addLayout(row((self.repeat, 1), self.time, spacing=3))
        for part in (self._week, self.month_day, self.cron):
            self.column.addWidget(part)
        self.repeat.activated.connect(self._repeat_chosen)
        self.month_day.activated.connect(self.choose)
        self.time.timeChanged.connect(self.changed)
        self.time.editingFinished.connect(self.finished)
        self.forward(self.cron)
        self.setFocusProxy(self.repeat)

    def value(self) -> Json:
        if self._shown == _CRON:
            return self.cron.text()
        chosen = ",".join(str(number % 7) for number, day in enumerate(self.days, 1) if day.isChecked())
        hour = "*" if self._shown == _HOURLY else self.time.time().hour()
        day = list(_MONTH_DAYS)[self.month_day.currentIndex()] if self._shown == _MONTHLY else "*"
        weekday = {_WEEKDAYS: "1-5", _WEEKLY: chosen}.get(self._shown, "*")
        return f"{self.time.time().minute()} {hour} {day} * {weekday}"

    def set_value(self, value: Json) -> None:
        self.blockSignals(True)
        self.cron.set_value(value)
        self._show(_DAILY)
        if found := _PLAIN.fullmatch(str(value)):
            minute, hour, day, weekday = found.groups()
            self.time.setTime(QTime(7 if hour == "*" else int(hour), int(minute)))
            self.month_day.setCurrentText(_MONTH_DAYS.get(day, ""))
            for number, button in enumerate(self.days, 1):
                button.setChecked(str(number % 7) in weekday.replace("*", "1").replace("1-5", "1"))
            by_weekday = {"*": _DAILY, "1-5": _WEEKDAYS}.get(weekday, _WEEKLY)
            self._show(_HOURLY if hour == "*" else _MONTHLY if day != "*" else by_weekday)
        if self.value() != value:
            self._show(_CRON)
        self.blockSignals(False)

    def _day_button(self, name: str) -> QPushButton:
        button = QPushButton(name[:2], autoDefault=False)
        button.setCheckable(True)
        button.setChecked(name == _DAYS[0])
        button.setAccessibleName(name)
        button.setMinimumWidth(1)
        button.setStyleSheet("padding-left: 0; padding-right: 0")
        button.clicked.connect(lambda: self.choose() if any(d.isChecked() for d in self.days) else button.toggle())
        return button

    def _repeat_chosen(self) -> None:
        self.cron.set_value(self.value())
        self._show(self.repeat.currentText())
        self.choose()

    def _show(self, repeat: str) -> None:
        self._shown = repeat
        self.repeat.setCurrentText(repeat)
        self.time.setDisplayFormat("'at :'mm" if repeat == _HOURLY else "HH:mm")
        for part, wanted in ((self._week, _WEEKLY), (self.month_day, _MONTHLY), (self.cron, _CRON)):
            part.setVisible(repeat == wanted)
        self.time.setVisible(repeat != _CRON)


class IntervalEditor(Editor):
    def __init__(self, setting: Setting, context: FormContext) -> None:
        super().__init__(setting, context)
        self.count = NumberEditor(Setting("every", {"type": "number"}), context)
        self.unit = Combo("Unit", [f"{name}s" for name in reversed(UNITS)])
        self.column.addLayout(row((self.count, 1), (self.unit, 1), spacing=3))
        self.unit.activated.connect(self.choose)
        self.forward(self.count)
        self.setFocusProxy(self.count)

    def value(self) -> Json:
        count = self.count.value()
        return count * UNITS[self.unit.currentText()[:-1]] if isinstance(count, int | float) else count

    def set_value(self, value: Json) -> None:
        count, unit = in_largest_unit(value) if isinstance(value, int | float) else (value, "second")
        self.count.set_value(UNSET if count is None else count)
        self.unit.setCurrentText(f"{unit}s")


class ZoneEditor(TextEditor):
    placeholder = "the server's; or type a city"

    def complete(self, before: str, asked: bool) -> Completion | None:
        typed = before.strip().casefold().replace(" ", "_")
        fitting = {name: "" for name in zone_names() if typed in name.casefold()}
        return assist.completion(before, fitting, everything=True) if typed or asked else None
