"""Checks the vars that a run was given."""

from collections.abc import Collection

from studio.base.problems import Problem, StudioError, suggestion
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.sdk.plan import Plan


def unused_var_warnings(document: Document, plan: Plan, given: Collection[str]) -> list[Problem]:
    faults = (fault + hint for fault, hint in _unused(document, plan, given))
    return [Problem(fault, plan.root.place, severity="warning") for fault in faults]


def refuse_misspelt_vars(document: Document, plan: Plan, given: Collection[str]) -> None:
    """For vars that were given to this graph alone. It would run with the file's own value in place of the user's."""
    for fault, hint in _unused(document, plan, given):
        if hint:
            raise StudioError(fault + hint)


def _unused(document: Document, plan: Plan, given: Collection[str]) -> list[tuple[str, str]]:
    declared = document.data.get("vars") or {}
    undeclared = [name for name in given if name not in declared]
    known = [*declared, *variable_names([document.data, dict(plan.sources)])] if undeclared else []
    unset = [name for name in known if name not in given]
    return [
        (f"nothing uses the given var '{name}'", suggestion(name, unset)) for name in undeclared if name not in known
    ]
