"""The Rules panel."""

from studio.editor.rules.panel import NAME, RulesPanel
from studio.editor.window.actions import Action
from studio.editor.window.window import Window


def install(window: Window) -> RulesPanel:
    panel = RulesPanel(window)
    window.add_dock(NAME, "Rules", panel, "right", 20).visibilityChanged.connect(panel.set_in_view)
    window.commands.add(
        Action("rules.add", "Add a Rule", lambda _: panel.add(), "Graph", "6 rules", icon="playlist-plus"),
        Action(
            "rules.from_selection",
            "Make a Rule from the Selection",
            lambda _: panel.add_from_selection(),
            "Graph",
            "6 rules",
            shortcut="Ctrl+Shift+R",
            icon="selection-search",
            enabled=lambda session: session.selection.nodes,
            context=("node",),
        ),
    )
    return panel
