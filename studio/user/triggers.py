"""What would keep a graph's triggers from working on this machine. It does not stop a run by hand."""

import os
from collections.abc import Iterator
from pathlib import Path

from studio.base.problems import GraphError, Place, Problem, writing
from studio.base.triggers import ANY_TEXT, Trigger
from studio.sdk.plan import Plan
from studio.sdk.resource import Need
from studio.user.needs import every_need, paths_given


def trigger_problems(plan: Plan) -> list[Problem]:
    place = Place(plan.root.place.file, key="triggers")
    faults = (f"trigger {each.number}: {fault}" for each in plan.triggers for fault in _faults(each, plan))
    return [Problem(fault, place) for fault in dict.fromkeys(faults)]


def ready_triggers(plan: Plan) -> None:
    """Raises if the graph cannot be served, and makes the folders that may be made."""
    if problems := trigger_problems(plan):
        raise GraphError(*problems)
    for folder in (each.folder for each in plan.triggers if each.folder and each.create):
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)


def _faults(trigger: Trigger, plan: Plan) -> Iterator[str]:
    yield from (f"there is no file {path}" for path in paths_given(plan, trigger.input) if not os.path.isfile(path))  # noqa: PTH113
    if not (folder := trigger.folder):
        return
    try:
        os.scandir(folder).close()
    except FileNotFoundError:
        yield from [f"there is no folder {folder}: make it, or turn on 'create'"] * (not trigger.create)
    except OSError as error:
        yield f"cannot watch {folder}: {error.strerror}"
    for need in every_need(plan):
        if need.writes and _feeds(need, trigger, plan):
            yield (
                f"the graph may write {'any file' if need.writes == '**' else need.writes} in {need.name}, which would "
                "start it again without end: write to another folder, or narrow the trigger's folder or pattern"
            )


def _feeds(need: Need, trigger: Trigger, plan: Plan) -> bool:
    written = Path(os.path.realpath(plan.root.folder_of("") / os.path.expanduser(need.name)))  # noqa: PTH111
    watched = Path(os.path.realpath(str(trigger.folder)))
    if need.writes == "**":
        below = (f"{ANY_TEXT}/" * depth + ANY_TEXT for depth in range(max(map(len, trigger.globs))))
        if watched.is_relative_to(written):
            return True
        files = [written / name for name in below]
    else:
        files = [written / need.writes.replace("*", ANY_TEXT)]
    return any(file.is_relative_to(watched) and trigger.takes(file.relative_to(watched).as_posix()) for file in files)
