import sys

import pytest

from studio.base.code import Code, load_function


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, source in files.items():
        (folder / f"{name}.py").write_text(source)
    return folder


@pytest.mark.parametrize("source", ["from util import V\ndef f(): return V", "def f():\n import util\n return util.V"])
def test_each_folder_imports_its_own_neighbours(tmp_path, source):
    folders = [write(tmp_path / name, main=source, util=f"V = {name!r}") for name in "ab"]
    assert [load_function("main.py:f", folder)() for folder in folders] == ["a", "b"]


def test_an_edited_neighbour_is_run_again_and_changes_the_digest(tmp_path):
    write(tmp_path, main="from middle import V\ndef f(): return V", middle="from util import V", util="V = 1")
    first, digest = load_function("main.py:f", tmp_path), Code("main.py:f", tmp_path).digest()
    assert load_function("main.py:f", tmp_path) is first
    write(tmp_path, util="V = 2")
    assert (first(), load_function("main.py:f", tmp_path)()) == (1, 2)
    assert Code("main.py:f", tmp_path).digest() != digest


def test_files_that_import_each_other_are_the_modules_that_nodes_use(tmp_path):
    write(tmp_path, one="import two\ndef f(): return two.g", two="import one\ndef g(): return one.f")
    assert load_function("one.py:f", tmp_path)() is load_function("two.py:g", tmp_path)


def test_a_neighbour_shadows_nothing_installed(tmp_path):
    write(tmp_path, main="import csv\ndef f(): return csv.QUOTE_ALL", csv="raise SystemExit")
    assert load_function("main.py:f", tmp_path)() == 1


def test_a_file_that_failed_is_tried_again(tmp_path):
    write(tmp_path, main="from later import f")
    with pytest.raises(ModuleNotFoundError):
        load_function("main.py:f", tmp_path)
    write(tmp_path, later="def f(): return 1")
    assert load_function("main.py:f", tmp_path)() == 1


@pytest.mark.parametrize("has_init", [True, False])
@pytest.mark.parametrize(
    "source",
    [
        "from helpers.names import V\ndef f(): return V",
        "from helpers import names\ndef f(): return names.V",
        "def f():\n import helpers.names\n return helpers.names.V",
        "import helpers.relay as relay\ndef f(): return relay.V",
        "from helpers.near import names\ndef f(): return names.V",
    ],
)
def test_packages_of_one_name_stay_apart_and_are_run_again_when_edited(tmp_path, source, has_init):
    modules = {"relay": "from helpers.names import V", "near": "from . import names\nfrom .relay import V"}
    for side in "ab":
        write(tmp_path / side, main=source)
        write(tmp_path / side / "helpers", names=f"V = {side!r}", **modules, **({"__init__": ""} if has_init else {}))
    assert [load_function("main.py:f", tmp_path / side)() for side in "aba"] == ["a", "b", "a"]
    write(tmp_path / "a" / "helpers", names="V = 'new'")
    assert load_function("main.py:f", tmp_path / "a")() == "new"


def test_a_package_may_export_a_function_named_as_its_module(tmp_path):
    write(tmp_path, main="import kit.tidy\nfrom kit import tidy\ndef f(): return tidy()")
    write(tmp_path / "kit", __init__="from .tidy import tidy", tidy="def tidy(): return 1")
    assert load_function("main.py:f", tmp_path)() == 1
