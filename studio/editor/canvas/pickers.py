"""Search boxes on the view: add a node, connect to one, or move into one."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import dist

from studio.base.problems import StudioError
from studio.document.tree import Tree
from studio.editor.canvas import commands
from studio.editor.canvas.items import EdgeItem, NodeItem
from studio.editor.canvas.transfers import move_into
from studio.editor.canvas.viewport import Viewport
from studio.editor.kit import theme
from studio.editor.kit.picker import MOST_ROWS, Choice, Picker, rank
from studio.editor.kit.rows import Row
from studio.editor.templates.catalog import Entry, entries
from studio.exchange.layout import Point


def offer_nodes(
    view: Viewport, at: Point, attachment: commands.Attachment | None = None, edge: EdgeItem | None = None
) -> None:
    stage = view.stage
    side = f" {'after' if attachment.forward else 'before'} {attachment.name}" if attachment else ""
    place = partial(commands.place, stage, at=at, attachment=None if edge else attachment, edge=edge)
    _offer_entries(view, f"Add a node{side}", at, place)


def offer_delegates(view: Viewport) -> None:
    """For the selected agent; without one, for the agent that is worked in."""
    stage = view.stage
    if stage.nodes:
        agent = stage.nodes[0]
        _offer_entries(
            view, f"Add a delegate of {agent.name}", agent.outlet, partial(commands.add_delegate, stage, agent.name)
        )
    else:
        prompt = f"Add a delegate of {stage.level.container.name}"
        _offer_entries(view, prompt, stage.lens.to_scene(view.middle), partial(commands.append, stage))


def _offer_entries(view: Viewport, prompt: str, at: Point, place: Callable[[Tree], None]) -> None:
    commands.editable(view.stage)

    def add(entry: Entry) -> None:
        place(entry.fragment())
        view.show_selection()

    def choice(entry: Entry) -> Choice:
        row = Row(entry.title, entry.description, theme.icon(entry.icon), entry.section)
        return Choice(row, partial(view.workspace.attempt, partial(add, entry)))

    _open(view, prompt, at, partial(_matching, [choice(entry) for entry in entries(view.stage.session)]))


def offer_targets(view: Viewport) -> None:
    """Connect the selected nodes in the order of their selection, or ask where the only one should lead."""
    stage = view.stage
    if len(stage.nodes) > 1:
        commands.connect(stage, *(node.name for node in stage.nodes))
        return
    source = stage.nodes[0]
    taken = {edge.target for edge in source.edges if edge.source is source and len(edge.spec) == 2}
    targets = [
        node for node in stage.scene.nodes.values() if node.takes and node.role != "missing" and node not in taken
    ]
    targets.sort(key=lambda node: (node is source, dist(node.inlet, source.outlet)))
    _offer(view, f"Connect {source.name} to", source.outlet, targets, partial(commands.connect, stage, source.name))


def offer_containers(view: Viewport) -> None:
    stage, names = view.stage, commands.chosen_names(view.stage)
    others = (node for name, node in stage.scene.nodes.items() if name not in stage.picked)
    containers = [node for node in others if (planned := stage.looks.planned(node.name)) and planned.body]
    if not containers:
        raise StudioError("There is no graph, loop or map here to move into. Ctrl+G makes one of the selection.")
    move = partial(move_into, view.workspace, stage, names)
    _offer(view, f"Move {commands.subject(names)} into", stage.nodes[-1].outlet, containers, move)


def _offer(view: Viewport, prompt: str, at: Point, nodes: Sequence[NodeItem], take: Callable[[str], None]) -> None:
    looks = view.stage.looks

    def choice(node: NodeItem) -> Choice:
        look = looks.of(node)
        row = Row(look.title, look.subtitle, theme.icon(look.icon))
        return Choice(row, partial(view.workspace.attempt, partial(take, node.name)))

    def search(typed: str) -> list[Choice]:
        wanted = typed.casefold()
        found = [node for node in nodes if wanted in f"{node.name} {(node.spec or {}).get('title', '')}".casefold()]
        found.sort(key=lambda node: node.name.casefold() != wanted)
        return [choice(node) for node in found[: MOST_ROWS + 1]]

    _open(view, prompt, at, search)


def _matching(choices: Iterable[Choice], typed: str) -> list[Choice]:
    ranked = [(found, each) for each in choices if (found := rank(typed, each.row.text, each.row.detail)) is not None]
    # A match in the name beats any in the description.
    return [each for _, each in sorted(ranked, key=lambda pair: (rank(typed, pair[1].row.text, "") is None, pair[0]))]


def _open(view: Viewport, prompt: str, at: Point, search: Callable[[str], list[Choice]]) -> None:
    near = view.mapTo(view.window(), view.stage.lens.to_view(at).toPoint())
    Picker(view.window(), prompt, search, near=near).drop_down()
