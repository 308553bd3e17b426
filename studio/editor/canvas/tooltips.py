"""What the canvas says in words: tooltips, and the selection for a screen reader."""

from studio.editor.canvas.hits import Hit
from studio.editor.canvas.items import EdgeItem, NodeItem
from studio.editor.canvas.levels import Level
from studio.editor.canvas.looks import rules_in_effect
from studio.editor.canvas.stage import Stage

_MOST_PROBLEMS = 5
_FACTS = {"chip": "Model: ", "arrow-right-thin": "Writes: ", "code-braces": "Calls: ", "wrench-outline": "Tools: "}
_CAVEATS = {
    "changed since": "Its settings have changed since this result",
    "cut off": "The reply was cut off at the limit on tokens",
    "out of passes": "It ran out of passes before its condition held",
}
_BUTTONS = {
    "toggle": "Open or close in place  (O)",
    "focus": "Fill the canvas with this container  (Enter)",
    "previous": "Show the one before",
    "next": "Show the one after",
    "latest": "Show all together, and follow the run",
}


def describe_hit(hit: Hit) -> str:
    if hit.way:
        return f"{hit.way.label}\nDrag from here to the node that comes next in this case"
    return _BUTTONS.get(hit.part) or describe(hit.level, hit.item)


def describe(level: Level, item: object) -> str:
    if isinstance(item, NodeItem):
        lines = _of_node(level, item)
    elif isinstance(item, EdgeItem):
        lines = _of_edge(level, item)
    else:
        return ""
    problems = [f"{each.severity.capitalize()}: {each.message}" for each in level.looks.problems_of(item)]
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"and {len(problems) - _MOST_PROBLEMS} more"]
    return "\n".join(filter(None, (*lines, *problems)))


def describe_selection(stage: Stage) -> str:
    nodes, edges = len(stage.picked), len(stage.session.selection.edges)
    if nodes + edges == 1:
        return "".join(describe(stage.level, item) for item in (*stage.nodes, *stage.edges))
    return f"Selected nodes: {nodes}, edges: {edges}" if nodes or edges else "Nothing is selected"


def _of_node(level: Level, node: NodeItem) -> list[str]:
    look, planned = level.looks.of(node), level.looks.planned(node.name)
    rules = rules_in_effect(planned) if planned else {}
    return [
        look.title,
        look.subtitle,
        *(_FACTS.get(fact.icon, "") + fact.text for fact in look.facts),
        *(f"Set by {rule}: {', '.join(keys)}" for rule, keys in rules.items()),
        "Sealed: rules pass it over" if planned and planned.sealed else "",
        "Breakpoint" if look.breakpoint else "",
        *(
            "Pinned output, now stale" if badge.text else "Pinned output"
            for badge in look.badges
            if "pin" in badge.icon
        ),
        " · ".join(filter(None, (look.status.capitalize(), look.detail))),
        _CAVEATS.get(look.caveat.text, look.caveat.text) if look.caveat else "",
        f"Its inside is a {look.sharing}: an edit there changes every use" if "shared" in look.sharing else "",
        look.field.capitalize(),
        look.change.capitalize(),
        look.text,
    ]


def _of_edge(level: Level, edge: EdgeItem) -> list[str]:
    label = level.looks.label(edge)
    return [
        f"{edge.source.name} → {edge.target.name}",
        "Memory: the node gets what it last sent" if edge.is_memory else "",
        f"Carries: {label.keys or 'every field'}",
        f"When: {label.condition}" if label.condition else "",
        "Fires only if its source fails" if edge.on_error else "",
        "Makes this round the last of the cycles that it leaves" if edge.breaks else "",
        "" if edge.triggers else "Brings data, but does not start its target",
    ]
