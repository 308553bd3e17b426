"""What lies on top of the graph, sorted by container once, so that no open frame has to search all of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from studio.base.problems import Place, Problem
from studio.editor.sessions.builds import SEPARATOR
from studio.editor.sessions.session import Session
from studio.materialize.field_use import FieldUse, field_use


def containers_around(path: str) -> Iterator[str]:
    while path := path.rpartition(SEPARATOR)[0]:
        yield path


def by_container(paths: Iterable[str]) -> Mapping[str, list[str]]:
    """For each container, those of `paths` that lie inside it at any depth."""
    found: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        for container in containers_around(path):
            found[container].append(path)
    return found


class Marks:
    """Valid for one plan, one list of problems, one highlight and one selected field."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @cached_property
    def ran(self) -> Mapping[str, list[str]]:
        """Delete it when the run goes on."""
        return by_container(self.session.overlay.nodes)

    @cached_property
    def lit(self) -> Mapping[str, list[str]]:
        return by_container(self.session.highlighted)

    @cached_property
    def field(self) -> FieldUse | None:
        return field_use(self.session.shown_plan, self.session.field) if self.session.field else None

    @cached_property
    def writers(self) -> set[str]:
        """The nodes that write the selected field, and the containers around them."""
        return {*self.field.writers, *by_container(self.field.writers)} if self.field else set()

    @cached_property
    def readers(self) -> set[str]:
        return {*self.field.readers, *by_container(self.field.readers)} if self.field else set()

    @cached_property
    def problems(self) -> Mapping[str | Place, list[Problem]]:
        """By the place of an edge, and by the path of a node. A container has all those inside it."""
        session = self.session
        found: dict[str | Place, list[Problem]] = defaultdict(list)
        for problem in session.shown_plan.problems if session.location.template else session.problems:
            place, paths = problem.place, [problem.path, *containers_around(problem.path)]
            if place.edge is not None:
                found[Place(place.file, place.declaration, edge=place.edge)].append(problem)
                node = session.shown_plan.nodes.get(problem.path)
                holds_edge = node and node.body and node.body.edges_place.declaration == place.declaration
                paths = paths if holds_edge else paths[1:]
            for path in paths:
                found[path].append(problem)
        return found
