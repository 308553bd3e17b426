"""Calls web APIs."""

from studio import sdk
from studio.plugins.web.api import WebApi
from studio.plugins.web.node import Http

__all__ = ["Http", "WebApi", "register"]


def register() -> None:
    sdk.register(WebApi, Http)
