"""Bundles: a graph with all that it needs, in one zip."""

from studio.exchange.bundle.opening import open_bundle

__all__ = ["open_bundle"]
