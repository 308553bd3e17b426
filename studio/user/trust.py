"""What the user has allowed each file to use."""

import contextlib
import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from studio.base.files import read_bytes
from studio.base.problems import StudioError
from studio.base.shipped import shipped
from studio.document.document import Document
from studio.document.storage import parse_document
from studio.engine.log.reuse import digest
from studio.sdk.plan import Plan, PlannedNode, PlannedResource
from studio.sdk.resource import Need
from studio.user.needs import needs_of, resource_needs
from studio.user.plans import plan_of
from studio.user.settings import load_settings, update_settings

_ALWAYS = "always"
_SAFEGUARDS = ("approve", "read_only", "read_only_tools")
_MAY_NAME_A_GRAPH = re.compile(rb'"source"|\.json#')
_HEADINGS = {
    "code": "Runs this Python code",
    "command": "Starts these commands",
    "host": "Contacts these servers",
    "variable": "Reads these environment variables",
    "folder": "Reads or changes files in",
    "trigger": "Starts runs by itself while it is served",
}


@dataclass(frozen=True)
class Uses:
    """What one file would use. The settings keep a *mark* of each part that the user has allowed."""

    file: Path | None
    needs: Sequence[Need]
    ways: Sequence[Need] = ()
    """How it uses them, since a key that is allowed for one host must not go to another, nor a payment into a trial."""

    @classmethod
    def of(cls, plan: Plan) -> Self:
        ways = [*map(_way_of, plan.resources), *(way for node in plan.nodes.values() for way in _in_trials(node))]
        return cls(plan.root.place.file, needs_of(plan), list(filter(None, ways)))

    @classmethod
    def of_node(cls, node: PlannedNode) -> Self:
        """Those that even a dry run would reach. That asks no model, and calls no tool."""
        own = (
            [need for need in node.sound_kind.needs(node) if need.kind == "folder" or not node.is_agent]
            if node.sound_kind
            else []
        )
        named = (each for ref in node.resource_refs() for each in ref.resource.walk())
        opened = [each for each in named if not (each.kind and each.kind.role in ("model", "tool"))]
        needs = [*own, *(need for each in opened for need in resource_needs(each))]
        return cls(node.place.file, needs, list(filter(None, [*map(_way_of, opened), *_in_trials(node)])))

    @cached_property
    def marks(self) -> dict[str, Need]:
        return {mark_of([need])[:24]: need for need in (*self.needs, *self.ways)}

    def granted(self, is_own: bool = False) -> set[str]:
        """A file that `is_own` has all that it uses, until something is withheld from it."""
        kept = load_settings().trusted.get(str(self.file)) if self.file else None
        if kept is None and (is_own or (self.file and self.file.is_relative_to(shipped()))):
            kept = _ALWAYS
        # Earlier releases kept one longer mark, of the whole list.
        return set(self.marks if kept in (_ALWAYS, mark_of(self.needs)) else (kept or "").split())

    def missing(self, granted: Collection[str] | None = None) -> list[Need]:
        granted = self.granted() if granted is None else granted
        lacking = [need for mark, need in self.marks.items() if mark not in granted]
        return [need for need in lacking if need in self.needs] or lacking

    def __str__(self) -> str:
        sections = []
        for kind, heading in _HEADINGS.items():
            # Escaped, so that a line break in a command cannot pass for a heading or push the rest out of sight.
            names = (need.name for need in self.needs if need.kind == kind)
            if lines := ["".join(c if c.isprintable() else repr(c)[1:-1] for c in name) for name in names]:
                sections.append("\n  ".join([f"{heading}:", *lines]))
        return "\n\n".join(sections)


def allow(file: Path, marks: Iterable[str]) -> None:
    """These, and nothing else."""
    update_settings(lambda settings: settings.trusted.update({str(file): " ".join(sorted(marks))}))


def trust_always(file: Path) -> None:
    allow(file, [_ALWAYS])


def withhold_from(edited: Document) -> None:
    """Call before a model's edit is written. No trust then reaches what it adds, also in a file that uses this."""
    assert edited.path
    for file in dict.fromkeys([edited.path, *map(Path, load_settings().trusted)]):
        with contextlib.suppress(StudioError):  # It is gone, or no graph.
            is_edited = file.resolve() == edited.path.resolve()
            if not (_MAY_NAME_A_GRAPH.search(data := read_bytes(file)) or is_edited):
                continue
            before = Uses.of(plan_of(document := parse_document(data, file)))
            document = Document(edited.data, file) if is_edited else document
            after = Uses.of(plan_of(document, open_documents={edited.path: edited}))
            if before.marks.keys() != after.marks.keys() and (granted := before.granted()) != after.granted():
                allow(file, granted)


def mark_of(needs: Iterable[Need]) -> str:
    hashed = hashlib.sha256()
    for need in needs:
        code = need.file.read_bytes() if need.file and need.file.is_file() else b""
        hashed.update(repr((need.kind, need.name, code)).encode())
    return hashed.hexdigest()[:32]


def _way_of(resource: PlannedResource) -> Need | None:
    needs = sorted(set(resource_needs(resource)))
    safeguards = [f"{key} {resource.config[key]}" for key in _SAFEGUARDS if key in resource.config]
    return Need(needs[0].kind, " with ".join([*(need.name for need in needs), *safeguards])) if needs else None


def _in_trials(node: PlannedNode) -> Iterator[Need]:
    if (kind := node.sound_kind) and hasattr(node.settings, "side_effects") and not kind.acts(node):
        request = f" ({digest(node.config)})" if node.settings.side_effects is False and node.resource_refs() else ""
        of_resources = (need for ref in node.resource_refs() for need in resource_needs(ref.resource))
        yield from (
            Need(need.kind, f"{need.name} in trials too{request}") for need in (*kind.needs(node), *of_resources)
        )
