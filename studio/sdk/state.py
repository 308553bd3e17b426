"""The read-only state that a node sees."""

from abc import abstractmethod
from collections.abc import Mapping

from studio.base.values import Json
from studio.sdk.plan import PlannedEdge


class Arrival(Mapping[str, Json]):
    """The fields that one incoming edge brought."""

    __slots__ = ()
    edge: PlannedEdge

    @property
    def source(self) -> str:
        return self.edge.source


class State(Mapping[str, Json]):
    """A node's fields over its attributes, over those of the containers around it. Values are frozen."""

    __slots__ = ()

    @property
    @abstractmethod
    def fields(self) -> Mapping[str, Json]:
        """Only what travels along edges."""

    @property
    @abstractmethod
    def attributes(self) -> Mapping[str, Json]:
        """Only the context that does not travel, `item` and `iteration` included."""

    @property
    @abstractmethod
    def arrivals(self) -> list[Arrival]:
        """What each incoming edge brought, in edge order."""

    @abstractmethod
    def is_older(self, key: str, other: str) -> bool:
        """Whether both are there, and `key` has not been written since `other` was."""
