"""Reads the root's `triggers`."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from studio.base.file_values import FILE_SCHEMA
from studio.base.names import CALLER
from studio.base.problems import Place, Problem, StudioError, missing_name, objection
from studio.base.schemas import schema_fault
from studio.base.triggers import Trigger
from studio.base.values import Json
from studio.base.variables import substitute
from studio.document.document import Document
from studio.document.spec import TriggerSpec, read_spec
from studio.sdk.plan import Plan

NEEDS_ID = "a graph that watches a folder needs an 'id', by which it remembers the files that it has run"


def planned_triggers(
    document: Document, plan: Plan, variables: Mapping[str, Json], report: Callable[[Problem], None]
) -> list[Trigger]:
    written, place, triggers = document.data.get("triggers") or [], Place(document.path, key="triggers"), []
    for number, given in enumerate(written if isinstance(written, list) else [written], 1):
        try:
            trigger = _read(number, substitute(given, variables), plan)
            faults = [*_faults(trigger, plan), *_input_faults(trigger, plan)]
        except StudioError as error:
            faults = [str(error)]
        for fault in faults:
            report(Problem(f"trigger {number}: {fault}", place))
        triggers += [] if faults else [trigger]
    if any(each.folder for each in triggers) and not document.data.get("id"):
        report(Problem(f'{NEEDS_ID}: add one, such as "id": "{document.name}-1"', place))
    return triggers


def file_takers(plan: Plan) -> list[str]:
    """The inputs that a folder's file can go into."""
    inputs = (plan.inputs or {}).items()
    return [name for name, schema in inputs if _is_file(schema) or _is_file(schema.get("items"))]


def _read(number: int, given: Json, plan: Plan) -> Trigger:
    spec, problems = read_spec(TriggerSpec, given, Place())
    if spec is None:
        raise StudioError("; ".join(map(str, problems)))
    if not spec.folder:
        return Trigger(number, spec.schedule, spec.timezone, spec.every or 0, input=spec.input)
    if "\0" in spec.folder:
        raise StudioError(f"{spec.folder!r} cannot be the name of a folder")
    folder = Path(os.path.normpath(plan.root.folder_of("") / os.path.expanduser(spec.folder)))  # noqa: PTH111
    into = spec.into or (takers[0] if len(takers := file_takers(plan)) == 1 else "")
    return Trigger(number, folder=folder, pattern=spec.pattern or "*", into=into, create=spec.create, input=spec.input)


def _faults(trigger: Trigger, plan: Plan) -> Iterator[str]:
    if not trigger.folder:
        yield from filter(None, [objection(trigger.next_after, time.time())])
        return
    if any(part in ("", "..") for glob in trigger.globs for part in glob):
        yield f"'{trigger.pattern}' is no pattern within the folder; write one such as *.pdf or **/*.pdf"
    if not (takers := file_takers(plan)):
        name = trigger.into or "file"
        yield f'no input takes the file: declare one, as in "inputs": {{"{name}": "file"}}'
    elif not trigger.into:
        yield f"say with 'into' which input takes the file: {', '.join(takers)}"
    elif trigger.into not in takers:
        yield missing_name("file input", trigger.into, takers, " for 'into'")
    elif trigger.into in trigger.input:
        yield f"the input '{trigger.into}' takes the file, so 'input' cannot give it too"


def _input_faults(trigger: Trigger, plan: Plan) -> Iterator[str]:
    if plan.inputs is None:
        return
    for name, value in trigger.input.items():
        if (schema := plan.inputs.get(name)) is None:
            yield from [missing_name("input", name, plan.inputs)] * (name != CALLER)
        elif _is_file(schema):
            yield from [f"the input '{name}' takes the path of a file"] * (not isinstance(value, str | None))
        elif fault := schema_fault(name, schema, value):
            yield f"the input {fault}"
    takers = file_takers(plan)
    filled = (takers if trigger.into not in takers else [trigger.into]) if trigger.folder else ()
    for name, schema in plan.inputs.items():
        if "default" not in schema and name not in (*trigger.input, *filled, CALLER):
            yield f"it gives no value for the input '{name}', which has no default"


def _is_file(schema: Json) -> bool:
    return isinstance(schema, Mapping) and FILE_SCHEMA.keys() <= schema.keys()
