"""What the tools may reach: the files of one folder, or a draft of one graph."""

import difflib
import os
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from studio.assistant.editing import Edit, edited
from studio.base.files import make_folder, write_atomically
from studio.base.masking import Secrets
from studio.base.names import as_name
from studio.base.problems import GraphError, Problem, StudioError, missing_name, suggestion
from studio.document.document import SUFFIX, Document
from studio.document.formatting import format_tree
from studio.document.secrets import without_secrets
from studio.document.storage import absolute, load_document
from studio.exchange.layout import laid_out
from studio.materialize.validation import usual_entries
from studio.rows.experiments.file import SUFFIX as EXPERIMENT_SUFFIX, stem_of
from studio.runs.identity import Identity
from studio.sdk.plan import TEXT_SOURCE, Plan
from studio.store.summary import RunSummary
from studio.user.host import host_problems, make_host
from studio.user.plans import plan_of
from studio.user.settings import library_folders
from studio.user.trust import Uses, withhold_from

_MOST_LISTED = 200
_MISSPELT = 0.85
"""Servers have settings of their own that are only a little less alike, such as top_k beside top_p."""
_NOT_SEARCHED = ("node_modules", "venv", "__pycache__")


def opened_or_new(path: Path) -> Document:
    if path.exists():
        return load_document(path)
    return Document(Document.new(as_name(stem_of(path.name), "untitled")).data, absolute(path))


def write(document: Document) -> None:
    """Saving would drop a key that the user wrote into the file, and nobody would be there to be told."""
    assert document.path
    withhold_from(document)
    make_folder(document.path.parent)
    write_atomically(document.path, format_tree(document.data, document.path).encode(errors="replace"))


class Folder:
    """Edits are written to its files."""

    def __init__(self, root: Path) -> None:
        self.root = absolute(root)
        self.secrets = Secrets()
        """Those of every graph that has been read."""
        self.open_documents: Mapping[Path, Document] = {}
        self._editing = threading.Lock()

    def holds(self, path: Path) -> bool:
        real, root = path.resolve(), self.root.resolve()
        return real.is_relative_to(root) and not any(part[0] == "." for part in real.relative_to(root).parts)

    def path_of(self, file: str, suffix: str = SUFFIX) -> Path:
        path = absolute(self.root / file)
        if not file.strip() or "\0" in file or not self.holds(path):
            raise StudioError(missing_name("such file as", file, self.files(suffix), " in the tools' folder"))
        if not all(each.name.lower().endswith(suffix) for each in (path, path.resolve())):
            raise StudioError(f"the file's name must end in {suffix}{suggestion(file, self.files(suffix))}")
        return path

    def files(self, *suffixes: str) -> list[str]:
        found: list[str] = []
        for folder, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NOT_SEARCHED)
            wanted = (
                Path(folder, name) for name in sorted(names) if name.endswith(suffixes or (SUFFIX, EXPERIMENT_SUFFIX))
            )
            found += (path.relative_to(self.root).as_posix() for path in wanted if self.holds(path))
            if len(found) > _MOST_LISTED:
                break
        return found

    def load(self, file: str) -> Document:
        if not (path := self.path_of(file)).exists():
            raise StudioError(missing_name("file", file, self.files(SUFFIX)))
        return self.open_documents.get(path) or load_document(path)

    def plan(self, document: Document, vars: Mapping[str, object] | None = None) -> Plan:
        plan = plan_of(document, vars=vars, open_documents=self.open_documents)
        host_problems(plan, host := make_host(document.path, dry_run=True))
        self.secrets.include(host.secrets)
        return plan

    def identity(self, document: Document) -> Identity:
        return Identity.of(document)

    def has_run(self, run: RunSummary) -> bool:
        return bool(run.file) and self.holds(Path(run.file))

    def untrusted(self, uses: Uses) -> list[str]:
        return [f"{need.kind} {need.name}" for need in uses.missing(self.granted(uses))]

    def granted(self, uses: Uses) -> Collection[str]:
        return uses.granted()

    def edit(self, file: str, edits: Sequence[Edit]) -> tuple[Plan, Plan]:
        """All or none. Gives the plans from before and after."""
        with self._editing:
            document, before, after = self.checked_edit(opened_or_new(self.path_of(file)), edits)
            write(document)
            return before, after

    def checked_edit(self, old: Document, edits: Sequence[Edit]) -> tuple[Document, Plan, Plan]:
        new = laid_out(edited(old, edits), makes_room=True)
        if len(without_secrets(new)[1]) > len(without_secrets(old)[1]):
            raise StudioError("a secret cannot be written into a graph; write ${NAME}, which a run takes from .env")
        before, after = self.plan(old), self.plan(new)
        for source in after.sources.keys() - before.sources.keys():
            path = Path(source.removeprefix(TEXT_SOURCE))
            is_near = self.holds(path) or any(path.is_relative_to(folder) for folder in library_folders())
            if not (is_near and source.endswith(SUFFIX)):
                raise StudioError(f"only a graph file of this folder or the library can be brought in, not {path.name}")
        known = Counter(problem.message for problem in _faults(before))
        if added := [each for each in _faults(after) if known.subtract([each.message]) or known[each.message] < 0]:
            raise GraphError(*added[:10])
        return new, before, after


class Draft(Folder):
    """One graph, whose edits are only noted."""

    def __init__(
        self,
        base: Document,
        granted: Collection[str] | None = None,
        open_documents: Mapping[Path, Document] | None = None,
        known_as: Identity | None = None,
    ) -> None:
        """`granted` are the marks of what its runs may use."""
        super().__init__(base.folder)
        self.base = self.document = base
        self.edits: list[Edit] = []
        self.open_documents = open_documents or {}
        self.name = base.path.name if base.path else base.name + SUFFIX
        self._known_as = known_as or Identity.of(base)
        self._granted = Uses.of(self.plan(base)).granted() if granted is None else granted

    def holds(self, path: Path) -> bool:
        return self.base.path is not None and super().holds(path)

    def files(self, *suffixes: str) -> list[str]:
        return super().files(*suffixes) if self.base.path else [self.name]

    def load(self, file: str) -> Document:
        return self.document if self._is_own(file) else super().load(file)

    def identity(self, document: Document) -> Identity:
        return self._known_as if document.path == self.base.path else super().identity(document)

    def has_run(self, run: RunSummary) -> bool:
        return run.graph in self._known_as.keys or super().has_run(run)

    def granted(self, uses: Uses) -> Collection[str]:
        return self._granted if uses.file == self.base.path else super().granted(uses)

    def edit(self, file: str, edits: Sequence[Edit]) -> tuple[Plan, Plan]:
        if not self._is_own(file):
            raise StudioError(f"only {self.name} can be changed here")
        with self._editing:
            self.document, before, after = self.checked_edit(self.document, edits)
            self.edits += edits
            return before, after

    def go_on_from(self, edits: Sequence[Edit]) -> None:
        """Those of an earlier proposal, which is still open."""
        self.document, self.edits = edited(self.base, edits), list(edits)

    def _is_own(self, file: str) -> bool:
        return file in ("", self.name) or absolute(self.root / file) == self.base.path


def _faults(plan: Plan) -> Iterator[Problem]:
    """Its errors, and the made-up names that a graph is only warned of, or would send to the model's server."""
    yield from (each for each in plan.problems if each.severity == "error" or "has a setting" in each.message)
    for node in plan.nodes.values():
        for setting, usual in usual_entries(node.sound_kind.Config).items() if node.sound_kind else ():
            for key in getattr(node.settings, setting).keys() - usual.keys():
                for meant in difflib.get_close_matches(key, usual, 1, _MISSPELT):
                    yield node.problem(f"{setting} has no '{key}'; did you mean '{meant}'?", setting)
