"""The `skills` resource."""

import contextlib
import copy
import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field

from studio import sdk
from studio.plugins.skills.folders import Skill, skill_files, skills_at, text_of
from studio.sdk.helpers import in_thread, suggestion

_MOST_LISTED = 200


class SkillsConfig(sdk.ToolSourceConfig):
    paths: sdk.Paths = Field(
        min_length=1, title="Folders", description="Each is a folder with a SKILL.md, or a folder of such skills."
    )


def _is_of_skills(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return any(skill_files(path, 1))
    return False


class Skills(sdk.ToolSource):
    """Announces each skill's name and description, and offers `read_skill` for the rest."""

    type_name = "skills"
    summary = "Instructions in SKILL.md files, which an agent reads when a task calls for them"
    Config = SkillsConfig
    config: SkillsConfig
    only_reads = True
    takes_files = sdk.TakesFiles("paths", (), _is_of_skills)
    _skills: Mapping[str, Skill] = {}
    _version: sdk.Json = None

    async def open(self, host: sdk.Host, folder: Path) -> Self:
        opened = copy.copy(self)
        await in_thread(lambda: opened._load(folder))
        return opened

    def _load(self, folder: Path) -> None:
        self._skills = skills_at(_located(folder, self.config.paths))
        files = ((name, file.stat()) for skill in self._skills.values() for name, file in skill.files.items())
        self._version = [[name, status.st_size, status.st_mtime_ns] for name, status in files]

    def version(self) -> sdk.Json:
        return self._version

    async def all_tools(self) -> Sequence[sdk.Tool]:
        tool = sdk.function_tool(self.read_skill)
        # Here, since some servers cut or refuse a long description of the tool itself.
        tool.parameters["properties"]["skill"]["description"] = (
            f"The name of one of these skills:{_listed(self._skills)}"
        )
        return [replace(tool, read_only=True)]

    def read_skill(self, skill: str, file: str | None = None) -> str:
        """Read the instructions of a skill. When a task fits a skill's description, do this first and follow them.

        Args:
            file: Another file of the skill, such as one that its instructions name.
        """
        if (found := self._skills.get(skill.strip().casefold())) is None:
            raise sdk.ToolError(f"there is no skill '{skill}'{suggestion(skill, self._skills)}")
        name = posixpath.normpath((file or "").strip().replace("\\", "/"))
        others = [each for each in found.files if each != found.file.name]
        if name.lower() in (".", "skill.md"):
            return found.instructions + (f"\n\nIts other files: {', '.join(others[:_MOST_LISTED])}" if others else "")
        if name not in others:
            raise sdk.ToolError(f"the skill '{found.name}' has no file '{file}'{suggestion(name, others)}")
        try:
            return text_of(found.files[name], name)
        except sdk.StudioError as error:
            raise sdk.ToolError(str(error)) from None

    @classmethod
    def overview(cls, resource: sdk.PlannedResource) -> str:
        listed = _listed(skills_at(_known(resource)))
        return listed and f"The agent is told of these skills:{listed}"

    @classmethod
    def check_host(cls, resource: sdk.PlannedResource, host: sdk.Host) -> Iterable[sdk.Problem]:
        try:
            skills_at(_known(resource))
        except sdk.StudioError as error:
            yield sdk.Problem(str(error), resource.place)

    @classmethod
    def needs(cls, resource: sdk.PlannedResource) -> Iterable[sdk.Need]:
        return [sdk.Need("folder", str(path)) for path in _located(resource.folder, resource.config.get("paths"))]

    @classmethod
    def bundled(cls, resource: sdk.PlannedResource) -> Mapping[Path, Sequence[Path]]:
        skills = {path: skills_at([path]).values() for path in _known(resource)}
        return {path: [file for skill in skills[path] for file in skill.files.values()] for path in skills}


def _listed(skills: Mapping[str, Skill]) -> str:
    return "".join(f"\n- {skill.name}: {skill.description}" for skill in skills.values())


def _located(folder: Path, paths: sdk.Json) -> list[Path]:
    written = paths if isinstance(paths, list | tuple) else [paths] if paths else []
    return [Path(os.path.abspath(folder / os.path.expanduser(str(each)))) for each in written]  # noqa: PTH100, PTH111


def _known(resource: sdk.PlannedResource) -> list[Path]:
    return [path for path in _located(resource.folder, resource.config.get("paths")) if "${" not in str(path)]
