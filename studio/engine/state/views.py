"""States as the engine holds them: each value with the write that made it."""

from collections.abc import Iterator, Mapping, Sequence

from studio.base.names import CALLER
from studio.base.problems import missing_name
from studio.base.values import Json
from studio.engine.state.fields import DELETED, NO_FIELDS, Field, Fields
from studio.engine.state.overlay import overlaid
from studio.sdk.plan import PlannedEdge
from studio.sdk.state import Arrival, State


class MissingFieldError(KeyError):
    def __str__(self) -> str:
        key, known = self.args
        return missing_name("field", key, known)


class FieldValues(Mapping[str, Json]):
    """Fields as a mapping of their values."""

    __slots__ = ("_fields",)

    def __init__(self, fields: Fields) -> None:
        self._fields = fields

    def __getitem__(self, key: str) -> Json:
        field = self._fields.get(key)
        if field is None or field.held is DELETED:
            raise MissingFieldError(key, list(self))
        return field.value

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key in self._fields and self._fields[key].held is not DELETED

    def __iter__(self) -> Iterator[str]:
        return (key for key, field in self._fields.items() if field.held is not DELETED)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def unwrapped(self) -> Fields:
        return self._fields


class _Arrival(FieldValues, Arrival):
    __slots__ = ("edge",)

    def __init__(self, edge: PlannedEdge, fields: Fields) -> None:
        super().__init__(fields)
        self.edge = edge


class FieldState(State):
    __slots__ = ("context", "messages", "received", "surroundings")

    def __init__(
        self,
        received: Fields,
        surroundings: Fields = NO_FIELDS,
        context: Fields = NO_FIELDS,
        messages: Sequence[tuple[PlannedEdge, Fields]] = (),
    ) -> None:
        self.received = received
        self.surroundings = surroundings
        self.context = context
        self.messages = messages

    @property
    def fields(self) -> Mapping[str, Json]:
        return FieldValues(self.received)

    @property
    def attributes(self) -> Mapping[str, Json]:
        around = overlaid(self.surroundings, self.context)
        if CALLER in around and around[CALLER] is self.received.get(CALLER):  # It is logged once, as the field.
            around = {key: field for key, field in around.items() if key != CALLER}
        return FieldValues(around)

    @property
    def arrivals(self) -> list[Arrival]:
        return [_Arrival(edge, fields) for edge, fields in self.messages]

    def find(self, key: str) -> Field | None:
        field = self.context.get(key) or self.received.get(key)
        return self.surroundings.get(key) if field is None or field.held is DELETED else field

    def is_older(self, key: str, other: str) -> bool:
        first, second = self.find(key), self.find(other)
        return bool(first and second and all(write.time < second.writes[0].time for write in first.writes))

    def __getitem__(self, key: str) -> Json:
        field = self.find(key)
        if field is None:
            raise MissingFieldError(key, list(self))
        return field.value

    def get(self, key: str, default: Json = None, /) -> Json:
        field = self.find(key)
        return default if field is None else field.value

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.find(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*FieldValues(self.received), *self.context, *self.surroundings]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"State({dict(self)!r})"


def fields_of(state: State) -> Fields:
    if not isinstance(state, FieldState):
        raise TypeError("a container must pass on a state that it was given, or one from Body.changed")
    return state.received
