"""Keeps what one guest's run writes from the others."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path

from studio.base.names import GUESTS_FOLDER
from studio.base.problems import Problem
from studio.base.values import Json
from studio.sdk.plan import Plan, PlannedResource
from studio.sdk.resource import Need
from studio.user.needs import every_need, resource_needs

GUEST = "guest"


def is_guest(visitor: str) -> bool:
    return visitor.startswith(GUEST)


def names_a_guest(caller: Json) -> bool:
    """It is told by the name, so that it holds too when the owner forks a guest's run or makes a row of it."""
    return isinstance(caller, str) and bool(re.fullmatch(rf"{GUEST}-[0-9a-f]{{24}}", caller))


def guests_folders(plan: Plan, guest: str, usual: Callable[[Path, bool], Path]) -> Callable[[Path, bool], Path]:
    """A host's `working_folder` that leads into the guest's own part of each workspace."""
    divided = cache(partial(_divided, plan))

    def working_folder(folder: Path, writes: bool) -> Path:
        for root in divided():
            if folder.is_relative_to(root):
                return usual(root / GUESTS_FOLDER / guest / folder.relative_to(root), writes)
        return usual(folder, writes)

    return working_folder


def guests_warning(plan: Plan) -> str:
    """Of the workspaces that all guests use, and of those that no guest finds as they are."""
    shared = _outside(_shared(plan), divided := _divided(plan))
    lines = [f"All guests share {each}: what one's run writes there, another's can read." for each in shared]
    lines += (
        f"In place of {each}, each guest has an empty folder of their own in {GUESTS_FOLDER} there." for each in divided
    )
    return "\n".join(lines)


def leaks_between_guests(plan: Plan, beside: Iterable[Plan] = ()) -> Iterator[Problem]:
    """Where a guest's run could read what another's wrote, and the file does not say that it may."""
    divided, shared = _divided(plan), _shared(plan)
    # A trigger's runs are the owner's.
    needs = ((each, need) for each in (plan, *beside) for need in every_need(replace(each, triggers=())))
    read = [_located(each, need) for each, need in needs if need.kind == "folder" and not need.writes]
    for node in plan.nodes.values():
        if not node.sound_kind or getattr(node.settings, "guests_share", False):
            continue
        for need in (each for each in node.sound_kind.needs(node) if each.writes not in ("", "**")):
            folder = _located(plan, need)
            if _outside([folder], [*divided, *shared]) and any(_may_hold(each, folder / need.writes) for each in read):
                yield node.problem(
                    f"what '{node.name}' writes in {folder} is read again, so a guest could get another's. "
                    "Write where nothing is read, or turn on that node's 'guests_share'",
                    "folder",
                )
    for tools in (each for each in plan.resources if each.kind and each.kind.role == "tool"):
        for folder in _outside(_folders(plan, [tools]), divided):  # Tools see hidden folders too.
            for inner in (each for each in divided if each.is_relative_to(folder)):
                yield Problem(
                    f"'{tools.name}' reaches the folders of all guests in {inner}: move that workspace out of {folder}",
                    plan.root.place,
                )


def _may_hold(read: Path, written: Path) -> bool:
    """Whether a file with the pattern `written` may be `read`, or lie below it. Some systems ignore letter case."""
    pairs = zip(read.parts, written.parts, strict=False)
    fits = (fnmatchcase(part.casefold(), pattern.casefold().replace("[", "[[]")) for part, pattern in pairs)
    return len(read.parts) <= len(written.parts) and all(fits)


def _divided(plan: Plan) -> list[Path]:
    """The workspaces in which a model may write, the outermost first, but for those that guests are to share."""
    return sorted({_located(plan, each) for each in every_need(plan) if each.writes == "**"} - _shared(plan))


def _shared(plan: Plan) -> set[Path]:
    return _folders(plan, (each for each in plan.resources if each.config.get("guests_share") is True))


def _folders(plan: Plan, resources: Iterable[PlannedResource]) -> set[Path]:
    return {_located(plan, need) for each in resources for need in resource_needs(each) if need.kind == "folder"}


def _outside(folders: Iterable[Path], roots: list[Path]) -> list[Path]:
    return sorted(folder for folder in folders if not any(map(folder.is_relative_to, roots)))


def _located(plan: Plan, need: Need) -> Path:
    return (plan.root.folder_of("") / os.path.expanduser(need.name)).resolve()  # noqa: PTH111 - it never raises
