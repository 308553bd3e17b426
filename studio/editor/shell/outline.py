"""Every node of the plan as a tree, with the matches of a rule and the state of the run.

A row holds only its name, and is made when its container is first opened. All else is looked up as it is drawn.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, ref

from PySide6.QtCore import QEvent, QItemSelectionModel, Qt, QTimer
from PySide6.QtGui import QHelpEvent, QIcon
from PySide6.QtWidgets import QAbstractItemView, QStyleOptionViewItem, QToolTip, QTreeWidget, QTreeWidgetItem

from studio.editor.kit import theme
from studio.editor.kit.rows import Row, RowDelegate
from studio.editor.kit.widgets import Index, plain_tooltip, row
from studio.editor.sessions.builds import SEPARATOR, Location, icon_of, names_below
from studio.editor.sessions.frames import SMALL_GRAPH
from studio.editor.sessions.session import Session
from studio.editor.window.actions import Action
from studio.editor.window.panel import SessionPanel
from studio.editor.window.window import Window
from studio.exchange.layout import flow_pairs, in_flow_order
from studio.sdk.plan import PlannedNode

_REDRAW_MS = 30
"""The rows follow the frame in which the canvas shows an edit."""
_MOST_SELECTED_ROWS = 100
_MOST_ORDERED = 1000
"""More nodes than this keep the file's order, as sorting them would hold up the window."""

Names = tuple[str, ...]
Contents = list[tuple[str, bool]]
"""The name of each node in a container, and whether it holds nodes itself."""


def install(window: Window) -> None:
    window.add_dock("outline", "Outline", Outline(window), "left", order=10)


@dataclass
class _Branch:
    """The rows that have been made for one container."""

    item: QTreeWidgetItem
    shape: Contents = field(default_factory=list)
    rows: dict[str, QTreeWidgetItem] = field(default_factory=dict)
    opened: dict[str, "_Branch"] = field(default_factory=dict)
    wiring: object = None
    """What the order of the rows was worked out from."""

    def follow(self, container: PlannedNode) -> None:
        nodes, edges = (container.body.nodes, container.body.edges) if container.body else ({}, [])
        wiring = list(nodes), [(edge.source, edge.target, edge.trigger) for edge in edges]
        names = [name for name, _ in self.shape] if wiring == self.wiring else _ordered(*wiring)
        self.wiring = wiring
        shape = [(name, bool((body := nodes[name].body) and body.nodes)) for name in names]
        if shape != self.shape:
            self._reshape(shape)
        for name, branch in self.opened.items():
            branch.follow(nodes[name])

    def has_made(self, names: Names) -> bool:
        return not names or (names[0] in self.opened and self.opened[names[0]].has_made(names[1:]))

    def expanded(self, names: Names = ()) -> Iterator[Names]:
        """Each container before those inside it."""
        for name, branch in self.opened.items():
            if branch.item.isExpanded():
                yield (*names, name)
                yield from branch.expanded((*names, name))

    def _reshape(self, shape: Contents) -> None:
        """Replace only the rows between the first and the last that differ."""
        start = _shared_start(self.shape, shape)
        same_end = _shared_start(self.shape[start:][::-1], shape[start:][::-1])
        for position in reversed(range(start, len(self.shape) - same_end)):
            name = self.shape[position][0]
            self.item.takeChild(position)
            self.opened.pop(name, None)
            del self.rows[name]
        added = {name: _make_item(name, holds_nodes) for name, holds_nodes in shape[start : len(shape) - same_end]}
        self.item.insertChildren(start, list(added.values()))
        self.rows.update(added)
        self.shape = shape


def _ordered(names: list[str], edges: list[tuple[str, str, bool]]) -> list[str]:
    return in_flow_order(names, flow_pairs(edges)) if len(names) <= _MOST_ORDERED else names


def _shared_start(first: Contents, second: Contents) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))


def _make_item(name: str, holds_nodes: bool) -> QTreeWidgetItem:
    item = QTreeWidgetItem([name])
    if holds_nodes:
        item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
    return item


def _status(session: Session, path: str) -> str | None:
    view = session.overlay.nodes.get(path)
    return view.status if view else None


def _names_at(index: Index) -> Names:
    return (*_names_at(index.parent()), index.data()) if index.isValid() else ()


class Outline(SessionPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace)
        self._window = window
        self._is_following = False
        self._shown: ref[Session] | None = None
        self._expanded: WeakKeyDictionary[Session, list[Names]] = WeakKeyDictionary()
        """What was open in each of the other tabs."""
        self._matches_inside: Counter[str] | None = None
        self._drawn: dict[str, str | None] = {}
        """The run status with which each row was last drawn."""
        self._severities: dict[str, str] | None = None
        self.tree = QTreeWidget()
        self._redrawing = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._redrawing.timeout.connect(self.tree.viewport().update)
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.tree.setIndentation(14)
        self.tree.setExpandsOnDoubleClick(False)
        self.tree.setAccessibleName("Outline")
        self.tree.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.tree.setItemDelegate(_Delegate(self))
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.tree.customContextMenuRequested.connect(
            lambda at: window.commands.context_menu("node", self).popup(self.tree.viewport().mapToGlobal(at))
        )
        self.tree.expanded.connect(lambda index: self._branch(_names_at(index)))
        self.tree.itemSelectionChanged.connect(self._select_in_session)
        self.tree.activated.connect(self._activate)
        window.commands.added.connect(self._share_key)
        self._top = _Branch(self.tree.invisibleRootItem())
        self.setLayout(row(self.tree))
        self.follow_workspace()

    def attach(self, session: Session) -> None:
        self.listen(session.plan_changed, self._follow_plan)
        self.listen(session.location_changed, self._follow_selection)
        self.listen(session.selection_changed, self._follow_selection)
        self.listen(session.highlight_changed, self._forget_marks)
        self.listen(session.problems_changed, self._forget_marks)
        self.listen(session.overlay.changed, self._follow_run)

    def refresh(self) -> None:
        self._is_following = True
        if self._shown and (shown := self._shown()):
            self._expanded[shown] = list(self._top.expanded())
        self._shown = ref(self.session) if self.session else None
        self.tree.clear()
        self._top = _Branch(self.tree.invisibleRootItem())
        self._forget_marks()
        self._follow_plan()

    def node_at(self, index: Index) -> PlannedNode | None:
        return self._node(_names_at(index))

    def row_at(self, index: Index) -> Row:
        node = self.node_at(index)
        if node is None or self.session is None:
            return Row(index.data())
        is_match, inside = node.path in self.session.highlighted, self._count_matches(self.session)[node.path]
        return Row(
            node.title or node.name,
            node.name if node.title else next(iter(node.templates), ""),
            theme.icon(icon_of(node), "highlight" if is_match else "muted"),
            mark=str(inside) if inside else "●" if is_match else "",
            mark_color="highlight",
            mark_icon=self._state_icon(self.session, node.path),
            fill="highlight_fill" if is_match else "",
        )

    def _share_key(self, action: Action) -> None:
        """The canvas's keys for cutting, copying and deleting nodes work here too."""
        if action.widget is not None and action.menu == "Edit" and "node" in action.context:
            self.tree.addAction(self._window.commands[action.id])

    def _state_icon(self, session: Session, path: str) -> QIcon | None:
        if status := self._drawn.setdefault(path, _status(session, path)):
            return theme.status_icon(status)
        if self._severities is None:
            self._severities = {problem.path: problem.severity for problem in reversed(session.problems)}
        severity = self._severities.get(path)
        return theme.icon(theme.SEVERITY_ICONS[severity], severity) if severity else None

    def _node(self, names: Names) -> PlannedNode | None:
        if self.session is None:
            return None
        plan = self.session.plan
        return plan.nodes.get(SEPARATOR.join((plan.root.path, *names))) if names else plan.root

    def _count_matches(self, session: Session) -> Counter[str]:
        if self._matches_inside is None:
            self._matches_inside = Counter()
            owners = Counter(path.rpartition(SEPARATOR)[0] for path in session.highlighted)
            for owner, count in owners.items():
                while owner:
                    self._matches_inside[owner] += count
                    owner = owner.rpartition(SEPARATOR)[0]
        return self._matches_inside

    def _branch(self, names: Names) -> _Branch | None:
        """The rows of a container, made now if need be."""
        branch = self._top
        for depth, name in enumerate(names, 1):
            if name not in branch.opened:
                node = self._node(names[:depth])
                if node is None or self.session is None or name not in branch.rows:
                    return None
                branch.opened[name] = _Branch(branch.rows[name])
                branch.opened[name].follow(node)
            branch = branch.opened[name]
        return branch

    def _follow_plan(self) -> None:
        self._is_following = True
        if self.session:
            kept, root = self._expanded.pop(self.session, None), self.session.plan.root
            expanded = [*self._top.expanded(), *(kept or ())]
            few = root.walk() if len(self.session.plan.nodes) <= SMALL_GRAPH else ()
            containers = [names_below(root, node.path) for node in few if node.body and node.body.nodes]
            if kept is None:
                expanded += [names for names in containers if not self._top.has_made(names)]
            self._top.follow(root)
            for names in containers:  # A container that has its rows is not new, and stays open or closed.
                self._branch(names)
            for branch in filter(None, map(self._branch, expanded)):
                branch.item.setExpanded(True)
        self._is_following = False
        self._follow_selection(scroll=False)
        self._redrawing.start()

    def _follow_run(self, paths: set[str]) -> None:
        """Most batches only bring streamed text, which no row shows."""
        session = self.session
        if session and any(self._drawn[path] != _status(session, path) for path in paths & self._drawn.keys()):
            self._drawn.clear()
            self.tree.viewport().update()

    def _forget_marks(self) -> None:
        self._drawn.clear()
        self._matches_inside = self._severities = None
        self._redrawing.start()

    def _follow_selection(self, *, scroll: bool = True) -> None:
        if self._is_following or self.session is None:
            return
        location, names = self.session.location, self.session.selection.nodes[:_MOST_SELECTED_ROWS]
        branch = None if location.template else self._branch(location.names)
        items = [branch.rows[name] for name in names if name in branch.rows] if branch else []
        if items == self.tree.selectedItems() and not scroll:
            return
        self._is_following = True
        self.tree.clearSelection()
        for item in items:
            item.setSelected(True)
        if scroll and branch and (items or location.names):
            first = items[0] if items else branch.item
            branch.item.setExpanded(True)
            self.tree.setCurrentItem(first, 0, QItemSelectionModel.SelectionFlag.NoUpdate)
            self.tree.scrollToItem(first)
        self._is_following = False

    def _select_in_session(self) -> None:
        chosen = [] if self._is_following else [_names_at(index) for index in self.tree.selectedIndexes()]
        if self.session is None or not chosen:
            return
        self._is_following = True
        owner, node = chosen[-1][:-1], self._node(chosen[-1])
        self.session.go(Location(owner))
        if len(chosen) == 1 and node:
            self.session.reveal(node.path)
        else:  # Only siblings can be selected together.
            self.session.select(names[-1] for names in chosen if names[:-1] == owner)
        self._is_following = False

    def _activate(self, index: Index) -> None:
        if self.session and (node := self.node_at(index)):
            if node.body:
                self.session.go(Location(_names_at(index)), focus=True)
            self._window.focus_canvas()


class _Delegate(RowDelegate):
    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self._outline = outline

    def row_at(self, index: Index) -> Row:
        return self._outline.row_at(index)

    def helpEvent(self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index) -> bool:
        node, session = self._outline.node_at(index), self._outline.session
        if event.type() != QEvent.Type.ToolTip or node is None or session is None or not index.isValid():
            return False
        state = session.overlay.nodes.get(node.path)
        lines = [node.title, node.path, " · ".join((node.type_name, *node.templates)), state.status if state else ""]
        QToolTip.showText(event.globalPos(), plain_tooltip("\n".join(filter(None, lines))), view)
        return True
