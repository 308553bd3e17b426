"""What a node returns: changes to the state, where to go next, and what the work cost."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from studio.base.values import Json


class Delta(NamedTuple):
    op: Literal["put", "delete", "append"]
    key: str
    value: Json = None

    @classmethod
    def put(cls, key: str, value: Json) -> Delta:
        return cls("put", key, value)

    @classmethod
    def delete(cls, key: str) -> Delta:
        return cls("delete", key)

    @classmethod
    def append(cls, key: str, item: Json) -> Delta:
        """Add one item to the list at `key`, starting one if there is none."""
        return cls("append", key, item)


@dataclass(frozen=True, slots=True)
class Next:
    """Which outgoing edges may fire: `Next.FOLLOW`, `Next.to("a", "b")`, `Next.NONE` or `Next.END`."""

    targets: tuple[str, ...] | None = None
    end: bool = False

    FOLLOW: ClassVar[Next]
    NONE: ClassVar[Next]
    END: ClassVar[Next]
    """Ends the enclosing container with this node's fields."""

    @classmethod
    def to(cls, *names: str) -> Next:
        return cls(names)


Next.FOLLOW, Next.NONE, Next.END = Next(), Next(()), Next((), end=True)


@dataclass(frozen=True, slots=True)
class NodeMetadata:
    """What repeating a node would cost. A part left as None is taken from the next level."""

    token_cost: float | None = None
    """Above zero if the node uses a model. As a hint, any estimate will do."""
    side_effects: bool | None = None
    from_person: bool | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and cost. None means unknown, and so does any sum that includes it."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0
    calls: int = 0

    @property
    def tokens(self) -> int | None:
        return _plus(self.input_tokens, self.output_tokens)  # type: ignore[no-any-return]

    def to_json(self) -> dict[str, Json]:
        """Ten times as quick as `asdict`."""
        return {name: getattr(self, name) for name in self.__slots__}

    def __str__(self) -> str:
        tokens = "tokens unknown" if self.tokens is None else f"{self.tokens:,} tokens"
        return f"{tokens}, cost {'unknown' if self.cost is None else format(self.cost, '.6f').rstrip('0').rstrip('.')}"

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            _plus(self.input_tokens, other.input_tokens),
            _plus(self.output_tokens, other.output_tokens),
            _plus(self.cost, other.cost),
            self.calls + other.calls,
        )


def _plus(first: float | None, second: float | None) -> Json:
    return None if first is None or second is None else first + second


class NodeOutput:
    """A node's result. A mapping as `deltas` puts each of its entries.

    `memo` is JSON that is logged with the result and given to the node's `commit`.
    """

    __slots__ = ("deltas", "memo", "metadata", "next")

    def __init__(
        self,
        deltas: Iterable[Delta] | Mapping[str, Json] = (),
        next: Next = Next.FOLLOW,
        metadata: NodeMetadata | None = None,
        *,
        memo: Json = None,
    ) -> None:
        self.deltas: list[Delta] = []
        if type(deltas) is not list and isinstance(deltas, (dict, Mapping)):
            for key, value in deltas.items():
                self.deltas.append(Delta("put", key, value))
        else:
            self.deltas += deltas
        self.next = next
        self.metadata = metadata
        self.memo = memo

    def __repr__(self) -> str:
        return f"NodeOutput({self.deltas!r}, {self.next!r}, {self.metadata!r})"


@dataclass(frozen=True, slots=True)
class Answer:
    value: Json
    edits: Mapping[str, Json] = field(default_factory=dict)
    """New values for fields that the question offered for editing."""
    reason: str = ""
    """Why, for the model whose call was rejected."""


@dataclass(frozen=True, slots=True)
class Question:
    """Something that only a person can decide."""

    prompt: str
    choices: Sequence[str] = ()
    """Empty for a free answer."""
    editable: Mapping[str, Json] = field(default_factory=dict)
    """Fields that the person may change, with their present values."""
    timeout: float | None = None
    default: Answer | None = None
    """Taken when `timeout` passes. Without one, the node fails then."""
    purpose: Literal["barrier", "approval", "repeat", "again"] = "barrier"
    """`approval` asks whether a tool may run; `repeat`, whether a call that may have had effects may run again;
    `again`, the same of one that surely had them."""
    for_caller: bool = False
    """A server puts it to the guest who started the run. Any other question is the owner's."""


@dataclass(frozen=True, slots=True)
class Continue:
    output: NodeOutput


@dataclass(frozen=True, slots=True)
class Pause:
    """Waits for a person, while other branches go on. `resume` turns the answer into the node's output."""

    question: Question
    resume: Callable[[Answer], NodeOutput]
