"""Tools with which a model builds and debugs graphs, and the assistant that uses them."""

from studio.sdk.registry import register as _register


def register() -> None:
    from studio.assistant.types import CheckProposal, GraphTools

    _register(GraphTools, CheckProposal)
