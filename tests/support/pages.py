"""Reads the manual's pages. Run as a script, it runs one page's blocks in the working folder."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from markdown_it import MarkdownIt

FILE_MARK = re.compile(r"<!-- file: (\S+) -->")
HTML_TARGET = re.compile(r'\b(?:src|href)="([^"]+)"')


@dataclass
class Block:
    line: int
    language: str
    text: str
    file: str | None


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """The blocks that run or are written to a file."""
    found, mark = [], None
    for token in tokens(page):
        if token.type == "fence" and (mark or token.info in ("python", "sh")):
            found.append(Block(token.map[0] + 1, token.info, token.content, mark and mark[1]))
        mark = FILE_MARK.search(token.content) if token.type == "html_block" else None
    # The launcher has its own tests, and `launch.py test` would start these again.
    return [block for block in found if not (block.language == "sh" and "launch.py" in block.text)]


def links(page):
    for token in tokens(page):
        for part in token.children or [token]:
            if part.type in ("link_open", "image"):
                yield part.attrs.get("href") or part.attrs.get("src", "")
            elif part.type in ("html_block", "html_inline"):
                yield from HTML_TARGET.findall(part.content)


def anchors(page):
    parsed = tokens(page)
    titles = [parsed[index + 1].content for index, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def run_page(page):
    """Python blocks share their names, like one script. Each shell block has a new shell."""
    script = sys.modules["__main__"] = ModuleType("__main__")
    sys.path[0] = str(Path.cwd())
    for block in blocks(page):
        print(f"--- {page.name}, line {block.line}", flush=True)
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "sh":
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", block.text], check=True)
        else:
            # A real file, for code that looks up its own source; padded so that tracebacks give the page's lines.
            source = Path(f"block_{block.line}.py").resolve()
            source.write_text("\n" * block.line + block.text, encoding="utf-8")
            script.__file__ = str(source)
            exec(compile(source.read_bytes(), source, "exec"), vars(script))


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
