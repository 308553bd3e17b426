"""Ranked search over the user's documents: as a node, a memory and a tool."""

from studio import sdk
from studio.plugins.knowledge.local import LocalEmbedding
from studio.plugins.knowledge.node import Retrieve
from studio.plugins.knowledge.reports import FileReport, Reporter
from studio.plugins.knowledge.resource import Knowledge


def register() -> None:
    sdk.register(Knowledge, LocalEmbedding, Retrieve)
