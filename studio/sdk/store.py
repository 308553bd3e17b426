"""Where runs are kept. A store holds labelled entries of bytes, and knows nothing of what they mean."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, NamedTuple

from studio.base.problems import StudioError


class StoreError(StudioError):
    """The run store cannot be read or written."""


class Entry(NamedTuple):
    """A run, or a record such as a thread, as it is listed. It also has a body, and a log of batches."""

    id: str
    position: int
    """Entries are listed from the highest down. A store adds up to 1,023 to the one given, to make it unique."""
    about: bytes
    kind: str
    graph: str = ""
    parent: str = ""
    """The id of an entry with which this one is deleted."""
    thread: str = ""
    status: str = ""
    due: float | None = None
    """From when a server has to go on with it. Times are in seconds since the epoch."""
    # The store fills in the rest.
    rating: str = ""
    comment: str = ""
    written: float = 0.0
    is_owned: bool = False


class Query(NamedTuple):
    """An entry must fit every part that is given."""

    labels: Mapping[str, str] = {}
    """The values of `kind`, `graph`, `parent`, `thread`, `status` and `rating`."""
    id: str | None = None
    id_end: str = ""
    """Its id starts or ends with this."""
    words: Sequence[str] = ()
    """It was written with each of these."""
    due_by: float | None = None
    lowest: int = 0
    below: int = 2**63 - 1
    """Bounds of the position."""
    limit: int = 1


class Owner(NamedTuple):
    """The sole right to write to an entry. It ends with a change that `releases`, or with its process."""

    token: str
    attempt: float | None = None
    """When a worker began. A later attempt may take an entry from an earlier one, whose process may be frozen."""


class Change(NamedTuple):
    """What is None stays as it is. A new entry needs an `entry`, and an id that is not in use."""

    id: str
    owner: Owner
    is_new: bool = False
    entry: Entry | None = None
    words: Sequence[str] | None = None
    """Letters and digits, in lower case. They are given only with `entry`."""
    body: bytes | None = None
    batch: bytes | None = None
    number: int = 0
    """How many batches the log has, this one included."""
    durable: bool = False
    """It must survive a power cut. Any other must survive a crash."""
    releases: bool = False


class RunStore(ABC):
    """Subclass this. Its methods may block, are called from any thread, and raise `StoreError`."""

    type_name: ClassVar[str]
    """The scheme of its addresses in `STUDIO_STORE`, such as `postgresql`."""

    @abstractmethod
    def __init__(self, url: str) -> None:
        """Contacts nothing."""

    @abstractmethod
    def write(self, changes: Sequence[Change]) -> Collection[str]:
        """Make each change whole or not at all, best in one commit. No two have the same id.

        Gives the ids of those that were refused, as the entry has another owner, is gone or is not new.
        """

    @abstractmethod
    def take(self, entry_id: str, owner: Owner) -> int | None:
        """Become the owner, and give the number of batches. None if it has a living owner, or is not there."""

    @abstractmethod
    def find(self, query: Query) -> Sequence[Entry]: ...

    @abstractmethod
    def body(self, entry_id: str) -> bytes | None: ...

    @abstractmethod
    def batches(self, entry_id: str, after: int) -> Sequence[tuple[int, bytes]]:
        """Those with a higher number, in order, each with its number."""

    @abstractmethod
    def rate(self, entry_id: str, rating: str, comment: str) -> None:
        """It needs no owner."""

    @abstractmethod
    def delete(self, ids: Sequence[str]) -> int:
        """Delete those that have no living owner, with their children. Gives the number of runs that went."""

    def compact(self) -> None:  # noqa: B027
        """Give the space of what was deleted back to the system."""

    def gather(self) -> None:  # noqa: B027
        """Take in what an earlier release kept in another way, as entries of the kind `old`."""
