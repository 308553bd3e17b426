"""Where runs are kept. A store holds JSON texts, and knows nothing of what they mean."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Protocol

from studio.base.problems import StudioError
from studio.base.values import Json


class StoreError(StudioError):
    """The run store cannot be read or written."""


class OwnedRun(Protocol):
    """The sole right to write to one run. It ends with its process, however that ends."""

    def write(self, facts: Mapping[str, str], batch: str | None = None, *, durable: bool = False) -> None:
        """Replace these facts and add a batch to the log, all or nothing. A `durable` write survives a power cut.

        Once the run has another owner, this must write nothing and raise `StoreError`.
        """

    def release(self, *, finished: bool = False) -> None:
        """Make all that was written durable, and let go. A `finished` run will not be written to again."""


class RunStore(ABC):
    """Subclass this and write every method. They may block, are called from any thread, and raise `StoreError`.

    A run has named facts and a log of batches. One whose id is `GROUP.NAME`, such as a batch's row, is in that group.
    """

    type_name: ClassVar[str]
    """The scheme of its addresses in `STUDIO_STORE`, such as `postgresql`."""

    @abstractmethod
    def __init__(self, url: str) -> None:
        """Contacts nothing."""

    @abstractmethod
    def create(self, run_id: str, facts: Mapping[str, str]) -> OwnedRun:
        """Add a run. The id must be new."""

    @abstractmethod
    def take(self, run_id: str) -> OwnedRun:
        """Become the owner of a run that has no living one."""

    @abstractmethod
    def is_owned(self, run_id: str) -> bool: ...

    @abstractmethod
    def last_written(self, run_id: str) -> float | None:
        """Seconds since the epoch; None if there is no such run."""

    @abstractmethod
    def fact(self, run_id: str, name: str) -> Json:
        """Its text, parsed."""

    @abstractmethod
    def batches(self, run_id: str, after: int) -> Sequence[Json]:
        """The log but for its first `after` batches, each parsed."""

    @abstractmethod
    def ids(self, group: str = "") -> Iterator[str]:
        """The runs of a group, or those in none, in falling order, which is newest first. Few may be read."""

    @abstractmethod
    def groups(self, prefix: str = "") -> Sequence[str]:
        """In rising order."""

    @abstractmethod
    def delete(self, run_id: str) -> None:
        """Refuses a run that has an owner."""
