"""What the parts of one materialization share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from studio.base.limits import MAX_VALUE_SIZE
from studio.base.problems import Place, Problem, StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.materialize.catalog import Catalog
from studio.materialize.declarations import Layers
from studio.materialize.memo import Memo
from studio.materialize.modules import Modules
from studio.materialize.resolution import Resolved, resolve
from studio.materialize.rules import Rule
from studio.materialize.scopes import Scope
from studio.sdk.registry import types_so_far

_MAX_TEXT = 8 * MAX_VALUE_SIZE


class Context:
    def __init__(
        self,
        document: Document,
        memo: Memo,
        library: Sequence[Path],
        open_documents: Mapping[Path, Document],
        stored_sources: Mapping[str, Json] | None,
    ) -> None:
        self.memo = memo.next_round(types_so_far())
        self.modules = Modules(document, self.memo, library, open_documents, stored_sources)
        self.catalog = Catalog(self.memo, self.modules, self.report)
        self.kept_by_modules: dict[str, list[str]] = {}
        """The path of a module's node → that file's own `keep`."""
        self._problems: dict[tuple[str, Place], Problem] = {}
        self._measured: set[Resolved] = set()
        self._text_size = 0

    @property
    def problems(self) -> list[Problem]:
        return sorted(self._problems.values(), key=lambda problem: problem.severity != "error")

    def report(self, problem: Problem, path: str = "") -> None:
        """A fault of a template is reported once, at its first use, however often it is placed."""
        key = (problem.message, problem.place)
        known = self._problems.get(key)
        if known is None or (not known.path and (path or problem.path)):
            self._problems[key] = replace(problem, path=path) if path else problem

    def resolved(self, layers: Layers, rules: tuple[Rule, ...], scope: Scope, place: Place, path: str) -> Resolved:
        if self._text_size > _MAX_TEXT:
            self.report(Problem(f"with its vars replaced, the graph is past the limit of {_MAX_TEXT:,} characters"))
            return Resolved(rules)
        work = partial(resolve, layers, rules, scope, self.modules.text)
        resolved = self.memo.get((layers, rules, scope), work)
        if resolved.texts:
            texts = tuple(self._text_now(name, folder) for name, folder in resolved.texts)
            if texts != tuple(resolved.texts.values()):
                resolved = self.memo.get((layers, rules, scope, texts), work)
        if not resolved.shareable:
            if resolved.taken:
                resolved = work()
            resolved.taken = True
        if resolved.text_size and resolved not in self._measured:
            self._measured.add(resolved)
            self._text_size += resolved.text_size
        for message, where in resolved.faults:
            self.report(Problem(message, where or place, path))
        return resolved

    def _text_now(self, name: str, folder: Path) -> str | None:
        try:
            return self.modules.text(name, folder)
        except StudioError:
            return None
