"""Finds and works the rows of the Inspector and the Rules panel, with real events."""

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QAbstractButton, QApplication, QScrollArea

from studio.editor.forms.textbox import TextBox
from studio.editor.kit.picker import Picker
from tests.support.editor import click, find, press, pump, texts, type_text, wait_until


def panel(window, name="inspector"):
    window.show_dock(name)
    pump(1)
    return window.docks[name].widget()


def page(window, name="inspector"):
    return panel(window, name).frame.page


def select(window, session, *names, edges=()):
    session.select(names, edges)
    return page(window)


def row(holder, key):
    """The row of a setting on a page or in a dialog, unfolding the rare ones if need be."""
    forms = holder.forms if hasattr(holder, "forms") else [holder.form]
    for form in forms:
        if key not in form.rows and key in [setting.key for setting in form.subject.settings()]:
            tap(form.fold_link)
    return next(form.rows[key] for form in forms if key in form.rows)


def tap(widget, point=None):
    """Scroll to a widget and click it."""
    pump(1)
    area = widget.parentWidget()
    while area is not None and not isinstance(area, QScrollArea):
        area = area.parentWidget()
    if area is not None:
        centre = widget.mapTo(area.widget(), widget.rect().center())
        area.ensureVisible(centre.x(), centre.y(), 0, widget.height() // 2 + 4)
    click(widget, point)
    pump(1)


def boxes(widget):
    """The text boxes in view, in reading order."""
    pump(1)
    found = [box for box in widget.findChildren(TextBox) if box.isVisible()]
    return sorted(found, key=lambda box: box.mapTo(widget, QPoint()).toTuple()[::-1])


def write(target, text):
    """Type over the first text box of `target`. Nothing is pressed afterwards, so the text is still pending."""
    box = target if isinstance(target, TextBox) else boxes(target)[0]
    tap(box, QPoint(3, 3))
    dismiss()
    press("Ctrl+A", "Delete")
    type_text(text)
    return box


def dismiss():
    """Close the completions, if there are any."""
    if QApplication.activePopupWidget():
        press("Escape")


def enter(target, text):
    """Type, and leave the field with Tab."""
    write(target, text)
    dismiss()
    press("Tab")
    pump(1)


def choose(combo, text):
    tap(combo)
    view = combo.view()
    wait_until(view.isVisible)
    press("Home", *["Down"] * [combo.itemText(index) for index in range(combo.count())].index(text), "Return")
    pump(1)


def menu_item(*texts_):
    """Pick from the open menu, going through its submenus, by how each text starts; or from the open search box."""
    if isinstance(QApplication.focusWidget() and QApplication.focusWidget().parent(), Picker):
        type_text(f"{texts_[0]}\n")
        pump(1)
        return
    for text in texts_:
        menu = wait_until(QApplication.activePopupWidget)
        action = next(action for action in menu.actions() if action.text().startswith(text))
        click(menu, menu.actionGeometry(action).center())
        if action is not None and text != texts_[-1]:
            wait_until(lambda shown=menu: QApplication.activePopupWidget() is not shown)
    pump(1)


def press_button(parent, name):
    tap(find(parent, QAbstractButton, name))


def said(widget):
    """The labels and links in view."""
    pump(1)
    links = [each.accessibleName() for each in widget.findChildren(QAbstractButton) if each.isVisible()]
    return "\n".join([texts(widget), *links])


def agent(name, **config):
    return {"name": name, "type": "agent", **({"config": config} if config else {})}


def chain(*names, **options):
    stops = ["ENTRY", *names, "EXIT"]
    return [{"from": stops[index], "to": stops[index + 1], **options} for index in range(len(stops) - 1)]


def phases(*names, **more):
    """A graph of review phases, each an instance of one template."""
    body = {"nodes": [agent("writer"), {"name": "critic", "template": "Critic"}], "edges": chain("writer", "critic")}
    return {
        "resources": {name: {"type": "openai", "model_name": name} for name in ("fast", "smart")},
        "templates": {
            "Critic": {"type": "agent", "config": {"instructions": "Find faults."}},
            "Phase": {"type": "graph", "config": body},
        },
        "nodes": [{"name": name, "template": "Phase"} for name in names],
        "edges": chain(*names),
        **more,
    }
