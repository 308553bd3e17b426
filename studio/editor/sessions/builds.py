"""Turns a tab's documents into a plan. Uses no Qt, so that it can run on any thread."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from studio.base.problems import Place, Problem
from studio.base.values import Json
from studio.document.document import Document
from studio.document.tree import with_root
from studio.edits.paths import rebased, relocate
from studio.materialize.build import materialize, preview_template
from studio.materialize.field_use import fields_reaching
from studio.materialize.flow import flow_warnings
from studio.materialize.memo import Memo
from studio.sdk.plan import Plan, PlannedNode
from studio.user.library import library_or_shipped
from studio.user.triggers import trigger_problems

SEPARATOR = ">"
EXAMPLE_KEY = "x-example-input"


@dataclass(frozen=True, slots=True)
class Location:
    """A container: `names` lead to it from the root, or from a template if one is named."""

    names: tuple[str, ...] = ()
    template: str = ""
    file: Path | None = None
    """The module that declares the template; None for the tab's own file."""

    def inside(self, name: str) -> "Location":
        return Location((*self.names, name), self.template, self.file)

    def shared_with(self, other: "Location") -> "Location":
        """The innermost container that is or holds both; the top of `other` if there is none."""
        if (self.template, self.file) != (other.template, other.file):
            return Location((), other.template, other.file)
        pairs = takewhile(lambda pair: pair[0] == pair[1], zip(self.names, other.names, strict=False))
        return Location(tuple(name for name, _ in pairs), self.template, self.file)


@dataclass(frozen=True)
class Inputs:
    document: Document
    modules: Mapping[Path, Document]
    """Those with unsaved edits."""
    stored_sources: Mapping[str, Json]
    template: str
    """The one that is open, if any."""
    template_document: Document
    memos: defaultdict[str, Memo]
    """The tab's, by template; the plan's own has no name."""


@dataclass(frozen=True)
class Build:
    """A plan, and all that takes a walk over the whole of it."""

    plan: Plan
    previews: dict[tuple[Path | None, str], Plan | None]
    """Of the templates opened so far, by file and name."""
    uses: Mapping[tuple[Path | None, str], int]
    """How many containers get their nodes from each declaration."""
    template_uses: Mapping[tuple[Path | None, str], int]
    """By file and name, since a module may have a template of the same name."""
    files: frozenset[Path]
    """The other files that it was made from."""


def _surroundings(inputs: Inputs) -> dict[str, Any]:
    stored = {key: data for key, data in inputs.stored_sources.items() if Path(key) not in inputs.modules}
    return {"library": library_or_shipped(), "open_documents": inputs.modules, "stored_sources": stored}


def build_plan(inputs: Inputs) -> Build:
    plan = materialize(inputs.document, memo=inputs.memos[""], **_surroundings(inputs))
    owner, template = inputs.template_document, inputs.template
    bodies = {node.path: node.body for node in (plan.root, *plan.nodes.values()) if node.body}
    places = (body.nodes_place for path, body in bodies.items() if path != plan.root.path)
    return Build(
        plan,
        previews={(owner.path, template): build_preview(owner, template, inputs)} if template else {},
        uses=Counter((place.file, place.declaration) for place in places),
        template_uses=_template_uses(plan),
        files=frozenset(path for path in map(Path, plan.sources) if path.is_absolute()),
    )


def build_ahead(inputs: Inputs) -> Build:
    """For a thread: it also works out the flow of fields, which the panels would else do on the window's."""
    build = build_plan(inputs)
    fields_reaching(build.plan, build.plan.root.path)
    return build


def first_build(document: Document) -> tuple[Build, defaultdict[str, Memo]]:
    """For a tab that is about to open, with the memos that make its next build quick."""
    memos = defaultdict[str, Memo](Memo)
    return build_ahead(Inputs(document, {}, {}, "", document, memos)), memos


def _template_uses(plan: Plan) -> Counter[tuple[Path | None, str]]:
    uses: Counter[tuple[Path | None, str]] = Counter()
    for (file, chain), count in Counter((node.place.file, node.templates) for node in plan.nodes.values()).items():
        uses.update(dict.fromkeys(located_templates(file, chain), count))
    return uses


def located_templates(file: Path | None, chain: Sequence[str]) -> Iterator[tuple[Path | None, str]]:
    """The file and name of each of the templates of a node that is written in `file`."""
    for reference in chain:
        linked, _, name = reference.rpartition("#")
        if linked and (file := linked_file(linked, file.parent if file else Path.cwd())) is None:
            return
        yield file, name


def linked_file(name: str, folder: Path) -> Path | None:
    return next(((each / name).resolve() for each in (folder, *library_or_shipped()) if (each / name).is_file()), None)


def build_preview(document: Document, template: str, inputs: Inputs) -> Plan | None:
    """A plan of one instance of the template; None if there is no such template."""
    if template not in document.templates:
        return None
    preview = preview_template(document, template, memo=inputs.memos[template], **_surroundings(inputs))
    return preview if preview.nodes else None


def all_problems(plan: Plan) -> list[Problem]:
    """The plan's problems and the fields that cannot arrive, errors first."""
    unserved = (replace(each, severity="warning") for each in trigger_problems(plan))  # It can still be run here.
    problems = dict.fromkeys([*plan.problems, *flow_warnings(plan), *unserved])
    return sorted(problems, key=lambda problem: problem.severity != "error")


def moved_to(document: Document, path: Path) -> Document:
    """The document as it must read at `path`, so that its relative paths still lead to the same files."""
    if document.path is not None:
        return relocate(document, path)
    # In a new graph a path was either picked from the working folder or typed for the file's future home.
    as_typed, as_picked = Document(document.data, path), Document(rebased(document.data, Path.cwd(), path.parent), path)
    if as_picked.data is as_typed.data:
        return as_typed
    return min(as_typed, as_picked, key=lambda each: len(materialize(each, library=library_or_shipped()).errors))


def titled(document: Document, name: str) -> Document:
    """The document under `name`, if it still has the name that it was made with."""
    return with_root(document, {"name": name}) if re.fullmatch(r"untitled\d*", document.name) else document


def icon_of(node: PlannedNode) -> str:
    return node.kind.icon if node.kind else "help-box-outline"


def descend(top: PlannedNode, names: tuple[str, ...]) -> list[PlannedNode]:
    """`top`, and then the containers that `names` lead through, as far as they exist."""
    trail = [top]
    for name in names:
        body = trail[-1].body
        inner = body.nodes.get(name) if body else None
        if inner is None or inner.body is None:
            break
        trail.append(inner)
    return trail


def names_below(top: PlannedNode, path: str) -> tuple[str, ...]:
    return tuple(path.removeprefix(top.path).split(SEPARATOR)[1:])


def declared_at(plan: Plan, place: Place) -> PlannedNode | None:
    """The first node that `place` declares, or else whose nodes it holds."""
    wanted = (place.file, place.declaration)
    for node in (plan.root, *plan.nodes.values()):
        if (node.place.file, node.place.declaration) == wanted:
            return node
        if node.body and (node.body.nodes_place.file, node.body.nodes_place.declaration) == wanted:
            return node
    return None
