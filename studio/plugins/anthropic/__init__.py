"""Claude, and any server that speaks Anthropic's Messages API."""

from studio import sdk
from studio.plugins.anthropic.model import AnthropicModel


def register() -> None:
    sdk.register(AnthropicModel)
