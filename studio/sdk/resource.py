"""Resources: models, memories and tool servers that nodes share or get one each of."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from studio.base.masking import Secrets
from studio.base.problems import Problem, StudioError
from studio.base.values import Json
from studio.sdk.facts import Facts
from studio.sdk.plan import Plan, PlannedResource, ResourceRef
from studio.sdk.settings import Settings
from studio.sdk.window import Found, Paste, TakesFiles

NO_MODEL = (
    "this agent has no model. Choose “Connect a model” in the editor, or set STUDIO_MODEL (with OPENAI_BASE_URL and "
    "OPENAI_API_KEY), or give it a resource as its `model`. A dry run (--dry-run) needs none"
)
"""The problem for which the window offers to connect one."""


@dataclass(frozen=True, slots=True, order=True)
class Need:
    """Something outside the file that a run would use. Users are shown these before they trust a file."""

    kind: Literal["code", "command", "host", "variable", "folder", "trigger"]
    name: str
    file: Path | None = field(default=None, compare=False)
    """The file that holds the code, so that it can be bundled and changes to it noticed."""
    writes: str = field(default="", compare=False)
    """What a run may write in the folder: a path in which `*` is any text, or `**` for anything at any depth."""


async def _outside_a_run(ref: ResourceRef) -> Any:
    raise StudioError(f"the resource '{ref.resource.name}' can be opened only in a run")


def _no_data_folder() -> Path:
    raise StudioError("this run has no folder to keep data in")


def _no_keyring(_name: str, _secret: str) -> None:
    raise StudioError("this run has no keyring")


class Files:
    """The files of one run. Its methods block."""

    def __init__(self) -> None:
        self.written: dict[Path, str] = {}
        """Those on disk that the run has made, and so may replace → the span that did."""

    def add(self, content: bytes | Path, name: str, media_type: str = "") -> dict[str, Json]:
        """Let a file enter the run, and give its value."""
        raise StudioError("files can be made only in a run")

    def admit(self, files: Iterable[Mapping[str, Json]]) -> None:
        """Let in files that are stored already. Never give it what a model or a caller wrote."""

    def find(self, sha: str) -> Json:
        """The value of the file with this digest, if it has entered the run."""
        return None

    def read(self, file: Mapping[str, Json]) -> bytes:
        self.require(file)
        raise NotImplementedError

    def require(self, file: Mapping[str, Json]) -> None:
        if not self.find(file["$blob"]):
            raise StudioError(f"the file {file['name']} never entered this run, so it cannot be read")


@dataclass(slots=True)
class Host:
    """What the program that starts a run lends to its nodes."""

    dry_run: bool = False
    default_model: ResourceRef | None = None
    environment: Callable[[Path], Mapping[str, str]] = lambda _folder: {}
    """The process's variables over those of the `.env` in a folder."""
    stored_key: Callable[[str], str | None] = lambda _base_url: None
    """The key that the user stored for exactly this server."""
    secrets: Secrets = field(default_factory=Secrets)
    """Add every secret here as soon as it is read."""
    plan: Plan | None = None
    """The plan that is being run."""
    run_id: str = ""
    """The same when the run is resumed, and never that of another run."""
    resource: Callable[[ResourceRef], Awaitable[Any]] = _outside_a_run
    """Opens a resource that another one names. It is closed with the run."""
    shared: dict[Any, Any] | None = None
    """Common to runs that overlap, for connections and never for state. `close()` is awaited on each value."""
    ask_model: Callable[..., Awaitable[Any]] = lambda model, _prompt, request, sink: model.complete(request, sink)
    """Given a model, a `Prompt`, the request made of it and the sink, gives the `Reply`. It may be a recorded one."""
    data_folder: Callable[[], Path] = _no_data_folder
    """The user's own, for what outlives a run. Keep to a folder in it that is named for the plugin."""
    files: Files = field(default_factory=Files)
    facts: Facts = field(default_factory=Facts)
    trial: bool = False
    """The run only tries the graph, and must change nothing outside itself. A dry run is a trial."""
    working_folder: Callable[[Path, bool], Path] = lambda folder, _writes: folder
    """Given a folder and whether it is about to be written to, gives the one to use, such as a trial's copy."""
    call_out: Callable[..., Awaitable[Json]] = lambda _request, work, _sink, _acts=False: work()
    """Given a request, the work that makes it and the sink, gives the result. It may be a recorded one."""
    is_replay: bool = False
    """A recording answers for every model, so nothing is paid."""
    recorded: Collection[str] | None = None
    """If a recording answers `call_out`: the paths of the nodes whose side effects it holds."""
    made_up: Mapping[str, Mapping[str, Json]] = field(default_factory=dict)
    """The path of a node with side effects and no stand-in → what a dry run writes for it."""
    store_key: Callable[[str, str], None] = _no_keyring
    """Keeps a secret in the system's keyring, for `stored_key`. An empty one removes it."""

    def __post_init__(self) -> None:
        self.trial |= self.dry_run

    def secret(self, name: str, folder: Path) -> str:
        """A variable that must be set, as `environment` has it. The run's log will not hold its value."""
        if not (value := self.environment(folder).get(name)):
            raise StudioError(f"the secret {name} is not set: set it in the environment, or in {folder / '.env'}")
        self.secrets.add(value, name)
        return value


class Resource:
    """Subclass this to add a resource type. From Python, `Type(**config)` makes one directly."""

    type_name: ClassVar[str] = ""
    role: ClassVar[str] = ""
    """Which settings can take it: `model`, `memory`, `tool` and so on. It also serves in the roles of its bases."""
    label: ClassVar[str] = ""
    """Its name for people, if `type_name` does not read as words. A subclass does not inherit it."""
    summary: ClassVar[str] = ""
    section: ClassVar[str] = ""
    """Names a family of types that most graphs do without, so that menus leave it out."""
    paste: ClassVar[Paste | None] = None
    """Adds an entry to each menu that offers this type."""
    takes_files: ClassVar[TakesFiles | None] = None
    packages: ClassVar[tuple[str, ...]] = ()
    """The optional libraries that it imports, which a bundle lists among its requirements."""
    Config: ClassVar[type[Settings]] = Settings

    def __init__(self, **config: Any) -> None:
        self.config: Any = self.Config(**config)

    async def open(self, host: Host, folder: Path) -> Self:
        """Return what nodes of one run will use; `close` is called on it when the run ends.

        An object made in Python may serve several runs at once, on several loops. So one that holds a
        connection returns an opened copy of itself.
        """
        return self

    async def close(self) -> None:
        """Release what `open` took."""

    async def try_query(self, query: str, progress: Callable[[str, int, int], None]) -> Found:
        """Write this to have its files and a box for a query beside its form. The query may be empty.

        `progress` takes what is being done, how many are done, and of how many. The host's is a dry run, until the
        user lets it use the resources that it names.
        """
        raise NotImplementedError

    @classmethod
    def signs_in(cls, resource: PlannedResource) -> bool:
        """If so, its form and `studio login` use the next three methods."""
        return False

    async def sign_in(self, show: Callable[[str], None]) -> None:
        """Give `show` an address for the user's browser, and wait until they are done there."""
        raise NotImplementedError

    async def sign_out(self) -> None:
        raise NotImplementedError

    async def is_signed_in(self) -> bool:
        return False

    def missing_prices(self, environment: Mapping[str, str], role: str) -> Sequence[str]:
        """The settings without which it could not say what its calls cost in this role. It need not be open."""
        return ()

    @classmethod
    def serves(cls, role: str) -> bool:
        return any(vars(base).get("role") == role for base in cls.__mro__)

    @classmethod
    def check_host(cls, resource: PlannedResource, host: Host) -> Iterable[Problem]:
        """What would stop a run on this host, such as a missing file. Contacts nothing."""
        return ()

    @classmethod
    def bundled(cls, resource: PlannedResource) -> Mapping[Path, Sequence[Path]]:
        """Each file or folder that its config names and a bundle should carry → the files to take from there."""
        return {}

    @classmethod
    def needs(cls, resource: PlannedResource) -> Iterable[Need]:
        """Its hosts, commands and named variables. The engine adds those written as `${NAME}`."""
        return ()

    @classmethod
    def subject_fields(cls, resource: PlannedResource) -> Iterable[str]:
        """The fields that choose whose data it gives. Whoever can set one can reach everybody's."""
        return ()

    @classmethod
    def secrets(cls, config: Mapping[str, Json], environment: Mapping[str, str]) -> Iterable[str]:
        """Secrets that it would use, beyond the key-like entries and URLs of `config`, which the engine finds."""
        return ()
