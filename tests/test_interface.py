import re
from pathlib import Path

from studio.sdk import helpers
from tests.support import interface

PINNED = set(Path(__file__).with_name("interface.txt").read_text(encoding="utf-8").splitlines())


def test_no_public_name_signature_flag_or_file_key_is_lost():
    assert sorted(PINNED.difference(interface.lines())) == []


def test_nothing_becomes_public_by_accident():
    """What is meant to be public is added with `python -m tests.support.interface > tests/interface.txt`."""
    assert sorted(set(interface.lines()) - PINNED) == []


def test_the_helpers_are_those_that_the_manual_shows():
    manual = (Path(__file__).parents[1] / "docs/plugins.md").read_text(encoding="utf-8").partition("## Helpers")[2]
    assert set(re.findall(r"`(\w+)`", manual)) == {name for name in vars(helpers) if not name.startswith("_")}
