"""Models behind any server that speaks OpenAI's protocols, and the parts on which another protocol can build."""

from studio import sdk
from studio.plugins.openai.config import ServerConfig
from studio.plugins.openai.model import OpenAIModel
from studio.plugins.openai.remedies import Remedy, leave_out, settings_remedies, with_plain_ids
from studio.plugins.openai.response import ResponseReader, native_parts
from studio.plugins.openai.server import Dialect, ServerModel


def register() -> None:
    sdk.register(OpenAIModel)
