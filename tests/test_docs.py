"""The manual's code and commands work, and its links lead somewhere."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.support import pages
from tests.support.browser import CHROMIUM, DRIVER
from tests.support.model_server import ModelServer

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def run_page(page, folder):
    shutil.copytree(ROOT / "resources", folder / "resources")
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    with ModelServer() as model:
        return subprocess.run(
            [sys.executable, pages.__file__, page],
            cwd=folder,
            env={**os.environ, **model.environment, "PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=170,
        )


def broken_links(page):
    for link in pages.links(page):
        parts = urlsplit(link)
        if parts.scheme:
            continue
        target = page.parent / unquote(parts.path) if parts.path else page
        heading = target.suffix == ".md" and unquote(parts.fragment)
        if not target.exists() or (heading and heading not in pages.anchors(target)):
            yield link


@pytest.mark.parametrize("page", [page for page in PAGES if pages.blocks(page)], ids=lambda page: page.name)
def test_code_and_commands_run(page, tmp_path):
    done = run_page(page, tmp_path)
    assert done.returncode == 0, done.stdout[-6000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_resolve(page):
    assert list(broken_links(page)) == []


def test_the_tutorial_can_be_followed_and_every_picture_retaken(tmp_path):
    script = [sys.executable, ROOT / "docs" / "take_screenshots.py", tmp_path / "images"]
    done = subprocess.run(script, capture_output=True, encoding="utf-8", timeout=170)
    assert done.returncode == 0, done.stderr[-6000:]
    taken, shown = ({file.name for file in (folder / "images").iterdir()} for folder in (tmp_path, ROOT / "docs"))
    assert taken == (shown if CHROMIUM and DRIVER else shown - {"page.png"})


def test_a_broken_page_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        '# A `title`\n[good](#a-title) [bad](#other) ![gone](gone.png) <img src="lost.png">\n\n'
        "<!-- file: parts/a.json -->\n```json\n41\n```\n"
        "```python\nnumber = int(open('parts/a.json').read())\n```\n"
        "```python\nprint(number + 1)\n```\n"
        "```text\nnot run\n```\n"
        "```sh\nfalse | cat\necho unreached\n```\n"
    )
    assert list(broken_links(page)) == ["#other", "gone.png", "lost.png"]
    done = run_page(page, tmp_path)
    assert done.returncode != 0
    assert {"42", "unreached"} & set(done.stdout.splitlines()) == {"42"}
