import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]
WANTED = dict(PYPROJECT["dependency-groups"])
WANTED["app"] = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["editor"], *WANTED.pop("build")]


@pytest.mark.parametrize("group", WANTED)
def test_pins_are_plain_versions_that_fit_the_requirements(group):
    pins = [Requirement(line) for line in (ROOT / f"packaging/pins/{group}.txt").read_text().splitlines()]
    assert all([part.operator for part in pin.specifier] == ["=="] for pin in pins)
    for wanted in map(Requirement, WANTED[group]):
        versions = [
            part.version for pin in pins if pin.name == canonicalize_name(wanted.name) for part in pin.specifier
        ]
        assert versions, f"{wanted} is not pinned: run packaging/pin.py"
        assert all(version in wanted.specifier for version in versions), f"{wanted}: run packaging/pin.py"


def test_the_packaging_folder_does_not_hide_the_library_of_that_name():
    assert not (ROOT / "packaging/__init__.py").exists()
