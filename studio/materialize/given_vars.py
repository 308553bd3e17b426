"""Checks the vars that a run was given."""

from collections.abc import Iterable

from studio.base.problems import Problem, suggestion
from studio.base.variables import variable_names
from studio.document.document import Document
from studio.sdk.plan import Plan


def unused_var_warnings(document: Document, plan: Plan, given: Iterable[str]) -> list[Problem]:
    """A misspelt `--var` would otherwise leave the file's own value in effect, unnoticed."""
    declared = document.data.get("vars") or {}
    undeclared = [name for name in given if name not in declared]
    known = [*declared, *variable_names([document.data, dict(plan.sources)])] if undeclared else []
    return [
        Problem(f"nothing uses the given var '{name}'{suggestion(name, known)}", plan.root.place, severity="warning")
        for name in undeclared
        if name not in known
    ]
