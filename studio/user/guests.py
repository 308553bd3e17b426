"""Keeps what one guest's run writes in a workspace from the others."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from studio.sdk.plan import Plan
from studio.user.needs import every_need, resource_needs

GUEST = "guest"
_GUESTS_FOLDER = ".guests"
"""Hidden, so that knowledge, triggers and lists of files pass it over."""


def is_guest(visitor: str) -> bool:
    return visitor.startswith(GUEST)


def guests_folders(plan: Plan, guest: str, usual: Callable[[Path, bool], Path]) -> Callable[[Path, bool], Path]:
    """A host's `working_folder` that leads into the guest's own part of each workspace."""
    divided = cache(partial(_divided, plan))

    def working_folder(folder: Path, writes: bool) -> Path:
        for root in divided():
            if folder.is_relative_to(root):
                return usual(root / _GUESTS_FOLDER / guest / folder.relative_to(root), writes)
        return usual(folder, writes)

    return working_folder


def guests_warning(plan: Plan) -> str:
    """Of folders that one guest's run writes and another's reads, and of those that no guest finds as they are."""
    folders, divided = _folders(plan), _divided(plan)
    read = {folder for folder, writes in folders if writes in ("", "**")} - {each.folder for each in plan.triggers}
    read = {folder for folder in read if not any(map(folder.is_relative_to, divided))}
    shared = {str(folder) for folder, writes in folders if writes and any(map(folder.is_relative_to, read))}
    lines = [f"All guests share {each}: what one's run writes there, another's can read." for each in sorted(shared)]
    lines += (
        f"In place of {each}, each guest has an empty folder of their own in {_GUESTS_FOLDER} there."
        for each in divided
    )
    return "\n".join(lines)


def _divided(plan: Plan) -> list[Path]:
    """The workspaces in which a model may write, the outermost first, but for those that guests are to share."""
    needs = (
        need for each in plan.resources if each.config.get("guests_share") is True for need in resource_needs(each)
    )
    shared = {_located(plan, need.name) for need in needs if need.kind == "folder"}
    return sorted({folder for folder, writes in _folders(plan) if writes == "**"} - shared)


def _folders(plan: Plan) -> list[tuple[Path, str]]:
    needs = (each for each in every_need(plan) if each.kind == "folder" and not each.file)
    return [(_located(plan, each.name), each.writes) for each in needs]


def _located(plan: Plan, name: str) -> Path:
    return (plan.root.folder_of("") / os.path.expanduser(name)).resolve()  # noqa: PTH111 - it never raises
