"""Calls web APIs, and lets agents read and search the web."""

from studio import sdk
from studio.plugins.web.api import WebApi
from studio.plugins.web.node import Http
from studio.plugins.web.tools import WebTools

__all__ = ["Http", "WebApi", "WebTools", "register"]


def register() -> None:
    sdk.register(WebApi, Http, WebTools)
