"""Installs types for one test."""

import importlib
from pathlib import Path

import pytest

from studio.sdk import registry

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


@pytest.fixture
def own_types(monkeypatch):
    """Whatever the test registers is gone after it."""
    tables = {what: dict(table) for what, table in registry._registry.loaded().items()}
    monkeypatch.setattr(registry._registry, "tables", tables)


@pytest.fixture
def example_plugin(own_types, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    importlib.import_module("studio_example").register()
