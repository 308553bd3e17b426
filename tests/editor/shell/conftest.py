import pytest

from studio.editor.shell import disk, recovery


@pytest.fixture(autouse=True)
def quick_timers(monkeypatch):
    monkeypatch.setattr(disk, "POLL_MS", 10)
    monkeypatch.setattr(recovery, "AUTOSAVE_MS", 10)
