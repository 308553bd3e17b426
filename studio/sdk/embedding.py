"""What a search by meaning asks of a model that turns text into vectors."""

from collections.abc import Sequence

from studio.base.values import Json
from studio.sdk.output import Usage
from studio.sdk.resource import Resource


class EmbeddingModel(Resource):
    """Subclass this and write `embed`. It makes one call, and never retries."""

    role = "embedding"
    __node_template_scope__ = "shared"

    async def prepare(self) -> None:
        """Load what the other methods need. It is called before them, and never in a dry run."""

    def identity(self) -> Json:
        """Which model this is, without secrets. Stored vectors are used only with the same one."""
        return [self.type_name, repr(self.config)]

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> tuple[Sequence[Sequence[float]], Usage]:
        """A vector for each text, and what they cost. The texts are passages, or a `query`. Raises `ModelError`."""
        raise NotImplementedError
