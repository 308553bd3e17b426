"""Models behind any server that speaks OpenAI's protocol."""

from studio import sdk
from studio.plugins.openai.model import OpenAIModel


def register() -> None:
    sdk.register(OpenAIModel)
