"""What whoever starts the server decides. No caller can change any of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from studio.base.problems import StudioError
from studio.base.values import Json
from studio.engine.execution.scope import Budget

TOKEN_VARIABLE, GUEST_TOKEN_VARIABLE = "STUDIO_TOKEN", "STUDIO_GUEST_TOKEN"
DEFAULT_MAX_TOKENS = 1_000_000


@dataclass(frozen=True)
class ServeOptions:
    vars: Mapping[str, Json] = field(default_factory=dict)
    dry_run: bool = False
    trial: bool = False
    model: str | None = None
    token: str = ""
    guest_token: str = ""
    guest_rate: int = 20
    """Runs that each guest may start in a minute."""
    guest_tokens: int = 2_000_000
    guest_cost: float | None = None
    """What all guests together may use in a day."""
    max_runs: int = 512
    max_queue: int = 512
    max_body: int = 1_000_000
    max_upload: int = 30_000_000
    """Bytes of files in a request, beside `max_body`."""
    max_tokens: int | None = None
    max_cost: float | None = None
    keep_days: float | None = None
    reload: bool = False
    grace: float = 60.0

    def __post_init__(self) -> None:
        if self.guest_token and self.token in ("", self.guest_token):
            raise StudioError(
                f"{GUEST_TOKEN_VARIABLE} needs a different {TOKEN_VARIABLE} beside it, or guests would be owners"
            )

    @property
    def budget(self) -> Budget:
        return Budget(self.max_tokens, self.max_cost, tokens_if_known=DEFAULT_MAX_TOKENS)
