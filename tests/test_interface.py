from pathlib import Path

from tests.support import interface

PINNED = set(Path(__file__).with_name("interface.txt").read_text(encoding="utf-8").splitlines())


def test_no_public_name_signature_flag_or_file_key_is_lost():
    assert sorted(PINNED.difference(interface.lines())) == []


def test_nothing_becomes_public_by_accident():
    """What is meant to be public is added with `python -m tests.support.interface > tests/interface.txt`."""
    assert sorted(set(interface.lines()) - PINNED) == []
