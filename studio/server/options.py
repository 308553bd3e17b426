"""What whoever starts the server decides. No caller can change any of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from studio.base.values import Json
from studio.engine.execution.scope import Budget

TOKEN_VARIABLE = "STUDIO_TOKEN"
DEFAULT_MAX_TOKENS = 1_000_000


@dataclass(frozen=True)
class ServeOptions:
    vars: Mapping[str, Json] = field(default_factory=dict)
    dry_run: bool = False
    trial: bool = False
    model: str | None = None
    token: str = ""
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

    @property
    def budget(self) -> Budget:
        return Budget(self.max_tokens, self.max_cost, tokens_if_known=DEFAULT_MAX_TOKENS)
