"""An experiment's file."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from studio.base.files import read_json, write_atomically
from studio.base.problems import GraphError, Place, Problem, StudioError, missing_name
from studio.base.values import Json, kind_of
from studio.document.formatting import format_tree
from studio.document.spec import RuleSpec, Spec, read_spec
from studio.document.storage import absolute
from studio.engine.log.reuse import digest
from studio.rows.results import Results
from studio.user.settings import home

FORMAT = 1
SUFFIX = ".eval.json"
MOST_REPEATS = 1000
BASE = "base"
_Text = Annotated[str, Field(min_length=1)]


class VariantSpec(Spec):
    description: str = ""
    vars: dict[str, Any] = Field(default_factory=dict)
    resources: dict[str, dict[str, Any]] = Field(default_factory=dict)
    rules: list[RuleSpec] = Field(default_factory=list)


class ScoreSpec(Spec):
    check: _Text | None = None
    judge: _Text | None = None
    call: _Text | None = None
    model: str | dict[str, Any] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [self.check, self.judge, self.call].count(None) != 2:
            raise ValueError("give one of 'check', 'judge' and 'call'")
        if self.model is not None and self.judge is None:
            raise ValueError("only a judge has a 'model'")
        return self


class ExperimentSpec(Spec):
    format: int = FORMAT
    description: str = ""
    graph: _Text
    rows: _Text
    expect: list[str] = Field(default_factory=list)
    answers: dict[str, Any] = Field(default_factory=dict)
    repeats: int = Field(1, ge=1, le=MOST_REPEATS, strict=True)
    resources: dict[str, dict[str, Any]] = Field(default_factory=dict)
    variants: dict[_Text, VariantSpec] = Field(default_factory=dict)
    scores: dict[_Text, ScoreSpec] = Field(default_factory=dict)
    require: dict[str, Annotated[float, Field(ge=0, le=1, strict=True)]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _requires_known_scores(self) -> Self:
        for name in self.require:
            if name not in self.scores:
                raise ValueError(f"require: {missing_name('score', name, self.scores)}")
        return self


@dataclass(frozen=True)
class ExperimentFile:
    """The tree as it was read, so that order and `x-` keys survive a save. It is never changed."""

    data: dict[str, Json]
    path: Path

    @classmethod
    def load(cls, path: Path) -> Self:
        data = read_json(path := absolute(path))
        if not isinstance(data, dict):
            raise StudioError(f"{path.name} must be a JSON object, but is {kind_of(data)}")
        if "nodes" in data:
            raise StudioError(f'{path.name} is a graph; an experiment names one, as in {{"graph": …, "rows": …}}')
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise StudioError(f"{path.name} was written by a newer Agent Graph Studio (format {data['format']})")
        return cls(data, path)

    @cached_property
    def spec(self) -> ExperimentSpec:
        spec, problems = read_spec(ExperimentSpec, self.data, Place(self.path))
        if spec is None:
            raise GraphError(*problems)
        return spec

    @cached_property
    def draft_spec(self) -> ExperimentSpec:
        """Of one that may have no rows yet."""
        return self.spec if "rows" in self.data else self.with_keys(rows="?").spec

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(SUFFIX).removesuffix(".json")

    @property
    def variants(self) -> dict[str, Json]:
        """As written."""
        return self.data.get("variants") or {BASE: {}}

    @property
    def recording(self) -> Path:
        """Where the window records it."""
        return self.path.with_name(f"{self.name}.recording")

    def beside(self, name: str) -> Path:
        return absolute(self.path.parent / name.replace("\\", "/"))

    def fault(self, key: str, message: object) -> GraphError:
        return GraphError(*(Problem(line, Place(self.path, key=key)) for line in str(message).splitlines()))

    def with_keys(self, **keys: Json) -> Self:
        """None takes a key out."""
        return type(self)({key: value for key, value in {**self.data, **keys}.items() if value is not None}, self.path)

    def with_entry(self, key: str, old_name: str, name: str, value: Json) -> Self:
        """Replaces an entry of `variants`, `scores` or `require` in its place, or adds it. None takes it out."""
        entries = self.variants if key == "variants" else self.data.get(key, {})
        entries = {name if each == old_name else each: entry for each, entry in entries.items()} | {name: value}
        return self.with_keys(**{key: {each: entry for each, entry in entries.items() if entry is not None} or None})

    def with_variant(self, wanted_name: str, variant: Json) -> tuple[Self, str]:
        """Also gives the name, which has a number if the wanted one is taken."""
        name, number = wanted_name, 1
        while name in self.variants:
            name = f"{wanted_name}-{(number := number + 1)}"
        return self.with_keys(variants={**self.variants, name: variant}), name

    def save(self) -> None:
        write_atomically(self.path, format_tree(self.data).encode(errors="replace"))


def results_of(path: Path, part: str) -> Results:
    """What the user's data folder keeps of the experiment at `path`."""
    return Results(home() / "experiments" / f"{digest(str(path.resolve()))}.{part}.jsonl")


def stem_of(graph_file: str) -> str:
    return graph_file.removesuffix(".json").removesuffix(".graph")


def experiments_of(graph: Path) -> list[Path]:
    """Those beside it. One that cannot be read counts if its name begins as the graph's does."""

    def is_its(path: Path) -> bool:
        with suppress(StudioError):
            if isinstance(data := read_json(path), dict) and isinstance(data.get("graph"), str):
                return ExperimentFile(data, path).beside(data["graph"]).resolve() == graph.resolve()
        return path.name.startswith(stem_of(graph.name))

    return list(filter(is_its, sorted(graph.parent.glob(f"*{SUFFIX}"))))
