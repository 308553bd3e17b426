"""The `local_embedding` resource."""

import copy
import importlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from studio import sdk
from studio.plugins.knowledge.extra import missing_packages
from studio.plugins.knowledge.scanning import located
from studio.sdk.helpers import in_thread, public_url

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


class LocalEmbeddingConfig(sdk.Settings):
    model_name: str = Field(
        DEFAULT_MODEL, min_length=1, description="An ONNX model: its name on the Hugging Face hub, or its folder."
    )
    query_prefix: str | None = sdk.folded(None, description="Put before each query, in place of the model's own.")
    passage_prefix: str | None = sdk.folded(None, description="Put before each passage, in place of the model's own.")


class LocalEmbedding(sdk.EmbeddingModel):
    """An embedding model that runs on this computer: `LocalEmbedding(model_name=…)`."""

    type_name = "local_embedding"
    summary = "An embedding model that runs on this computer, and is downloaded once"
    packages = ("onnxruntime", "tokenizers", "huggingface_hub")
    Config = LocalEmbeddingConfig
    config: LocalEmbeddingConfig
    _encoder: Any = None
    _folder = Path()

    async def open(self, host: sdk.Host, folder: Path) -> Self:
        opened = copy.copy(self)
        opened._folder = folder
        return opened

    async def prepare(self) -> None:
        if missing := missing_packages(self.packages):
            raise sdk.StudioError(missing)
        if self._encoder is None:
            module = await in_thread(lambda: importlib.import_module("studio.plugins.knowledge.encoder"))
            self._encoder = await in_thread(lambda: module.encoder_for(self.config.model_name.strip(), self._folder))

    def identity(self) -> sdk.Json:
        return [self._encoder.identity, self._prefix("passage_prefix")]

    def _prefix(self, key: str) -> str:
        given = getattr(self.config, key)
        return str(getattr(self._encoder, key) if given is None else given)

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> tuple[Any, sdk.Usage]:
        prefix = self._prefix("query_prefix" if query else "passage_prefix")
        return await in_thread(lambda: [self._encoder.encode(prefix + text) for text in texts]), sdk.Usage()

    @classmethod
    def check_host(cls, resource: sdk.PlannedResource, host: sdk.Host) -> Iterable[sdk.Problem]:
        if not host.dry_run and (missing := missing_packages(cls.packages)):
            yield sdk.Problem(missing, resource.place)

    @classmethod
    def needs(cls, resource: sdk.PlannedResource) -> Iterable[sdk.Need]:
        name = str(resource.config.get("model_name", DEFAULT_MODEL))
        if os.path.isdir(folder := located(resource.folder, name)):  # noqa: PTH112 - it never raises
            yield sdk.Need("folder", str(folder))
        else:
            hub = public_url(os.environ["HF_ENDPOINT"]) if os.environ.get("HF_ENDPOINT") else "the Hugging Face hub"
            yield sdk.Need("host", f"{hub}, to download {name}")
