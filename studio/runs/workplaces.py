"""Each worker has its own copy of a graph's folder, so what a run wrote there is not where it goes on."""

import os
from pathlib import Path

from studio.base.problems import StudioError
from studio.engine.log.trace import Trace
from studio.sdk.plan import Plan, PlannedNode


def place_of(folder: Path) -> str:
    """A name that stays with the folder, whichever process or container uses it."""
    mark = folder / ".place"
    if not mark.exists():
        (draft := folder / f".place-{os.urandom(8).hex()}").write_text(draft.name)
        try:
            os.link(draft, mark)
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    return mark.read_text()


def require_same_place(plan: Plan, past: Trace, place: str) -> None:
    then = ""
    for event in past.events:
        if event.event == "run_started":
            then = event.data.get("place", "")
        elif event.event == "step_started" and then != place and _has_folder(plan.nodes.get(event.path)):
            raise StudioError(
                f"{event.path} wrote to its workspace on another machine, and those files are not here. Resume the "
                "run on that one, or give the workspace an absolute path that all of them share"
            )


def _has_folder(node: PlannedNode | None) -> bool:
    """One that lies with the graph's files. An absolute path is taken to be the same everywhere."""
    resources = [each for ref in (node.resource_refs() if node else ()) for each in ref.resource.walk()]
    needs = (
        (each, need) for each in resources if each.kind and each.kind.serves("tool") for need in each.kind.needs(each)
    )
    return any(need.kind == "folder" and Path(need.name).is_relative_to(each.folder) for each, need in needs)
