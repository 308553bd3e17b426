"""Finds and reads skills. A skill is a folder with a SKILL.md, whose head names and describes it."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from studio.sdk import StudioError
from studio.sdk.helpers import decode

MAX_FILE_BYTES = 10_000_000
_DEEPEST = 3
_PASSED_OVER = (".", "__pycache__", "node_modules")
_HEAD = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.S | re.M)
_ENTRY = re.compile(r"^(name|description)[ \t]*:(.*(?:\n+[ \t].*)*)", re.M | re.I)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    instructions: str
    file: Path

    @cached_property
    def files(self) -> dict[str, Path]:
        """All that a model may read, by name. Nothing is hidden or lies outside the folder, by a link or otherwise."""
        top, found = self.file.parent, {}
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(name for name in folders if not name.startswith(_PASSED_OVER))
            for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                if _is_inside(file, top) and file.is_file():
                    found[file.relative_to(top).as_posix()] = file
        return found


def skills_at(paths: Iterable[Path]) -> dict[str, Skill]:
    """Each path is a skill, its SKILL.md, or a folder of skills. Blocks."""
    skills: dict[str, Skill] = {}
    for path in paths:
        try:
            found = [_read(file) for file in skill_files(path)]
        except OSError as error:
            raise StudioError(f"the skills at {error.filename} cannot be read: {error.strerror}") from None
        if not found:
            raise StudioError(f"{path} holds no skill, which is a folder with a SKILL.md. Links are not followed")
        for skill in found:
            if (other := skills.setdefault(skill.name.casefold(), skill)).file != skill.file:
                raise StudioError(f"two skills are named '{skill.name}': {other.file} and {skill.file}")
    return skills


def skill_files(path: Path, depth: int = _DEEPEST) -> Iterator[Path]:
    folder = path.parent if path.name.lower() == "skill.md" else path
    entries = sorted(each for each in folder.iterdir() if not each.name.startswith(_PASSED_OVER))
    own = [each for each in entries if each.name.lower() == "skill.md" and _is_inside(each, folder) and each.is_file()]
    yield from own[:1]
    for each in entries if depth and not own and folder == path else ():
        if not each.is_symlink() and each.is_dir():
            yield from skill_files(each, depth - 1)


def text_of(file: Path, name: str) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise StudioError(f"{name} is larger than {MAX_FILE_BYTES:,} bytes")
    return re.sub(r"\r\n?", "\n", decode(file.read_bytes(), name))


def _is_inside(file: Path, folder: Path) -> bool:
    real, top = Path(os.path.realpath(file)), os.path.realpath(folder)
    return real.is_relative_to(top) and not any(part.startswith(".") for part in real.relative_to(top).parts)


def _read(file: Path) -> Skill:
    text = text_of(file, str(file))
    head = _HEAD.match(text)
    entries = {key.lower(): _value(written) for key, written in _ENTRY.findall(head[1] if head else "")}
    if not (head and entries.get("description")):
        raise StudioError(f"{file} must start with its `name:` and `description:`, between two lines of ---")
    return Skill(entries.get("name") or file.parent.name, entries["description"], text[head.end() :].strip(), file)


def _value(written: str) -> str:
    """Many a description holds a colon without quotes. That is no YAML, but other agents take it."""
    import yaml

    try:
        value = yaml.load(f"key: {written}", yaml.BaseLoader)["key"]
    except (yaml.YAMLError, RecursionError):
        value = written
    return " ".join((value if isinstance(value, str) else written).split())
