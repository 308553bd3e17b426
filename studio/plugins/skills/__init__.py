"""Instructions that an agent reads when it needs them, in the Agent Skills format."""

from studio import sdk
from studio.plugins.skills.source import Skills


def register() -> None:
    sdk.register(Skills)
