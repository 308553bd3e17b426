"""The one entry point for every export. None of them runs the user's code."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from studio.base.files import write_atomically
from studio.base.problems import GraphError, Place, Problem, StudioError
from studio.base.values import Json
from studio.document.document import Document
from studio.sdk.plan import Plan
from studio.user.needs import needs_of
from studio.user.plans import plan_of

FORMATS = {"python": ".py", "bundle": ".zip", "mermaid": ".mmd", "svg": ".svg", "png": ".png"}
"""Each format and its usual suffix."""
MAX_PICTURE_NODES = 20_000
_NAMES_SHOWN = 5


def export(document: Document, to: str, out: Path, *, vars: Mapping[str, Json] | None = None) -> list[Problem]:
    """Write `out`, and return warnings. `vars` stand in for those that a run must be given; they are not stored."""
    if to not in FORMATS:
        raise StudioError(f"cannot export to '{to}'; there are: {', '.join(FORMATS)}")
    plan = plan_of(document, vars=vars or {})
    _refuse_to_replace(out, document, plan)
    if to in ("mermaid", "svg", "png"):
        # A picture of a graph with faults is still of use.
        return [*(replace(error, severity="warning") for error in plan.errors), *_export_picture(plan, to, out)]
    modelless = _default_model_warnings(plan)
    if to == "python":
        from studio.exchange.python.program import export_python

        return [*export_python(document, out), *modelless]
    if plan.errors:
        raise GraphError(*plan.errors)
    from studio.exchange.bundle.packing import bundle_of

    data, warnings = bundle_of(document, plan, vars or {}, default_model=bool(modelless))
    write_atomically(out, data)
    return [*warnings, *modelless]


def _refuse_to_replace(out: Path, document: Document, plan: Plan) -> None:
    used = [document.path, *plan.sources, *plan.text_files, *(need.file for need in needs_of(plan))]
    if os.path.realpath(out) in {os.path.realpath(file) for file in used if file}:
        raise StudioError(f"the graph uses {out}, so the export cannot be written there; choose another name")


def _default_model_warnings(plan: Plan) -> list[Problem]:
    paths = [path for path, node in plan.nodes.items() if node.takes_default_model]
    if not paths:
        return []
    more = f" and {len(paths) - _NAMES_SHOWN} more" if len(paths) > _NAMES_SHOWN else ""
    message = (
        f"the default model, which is not exported, is used by {', '.join(paths[:_NAMES_SHOWN])}{more}: "
        "give them a model, or set STUDIO_MODEL where the export runs"
    )
    return [Problem(message, Place(plan.root.place.file), severity="warning")]


def _export_picture(plan: Plan, to: str, out: Path) -> list[Problem]:
    from studio.exchange.diagram import mermaid, svg

    if len(plan.nodes) > MAX_PICTURE_NODES:
        raise StudioError(f"the graph is past the limit of {MAX_PICTURE_NODES:,} nodes in a picture")
    if to != "png":
        write_atomically(out, (mermaid.mermaid_of(plan) if to == "mermaid" else svg.picture_of(plan).svg).encode())
        return []
    from studio.exchange.diagram import png

    picture = svg.picture_of(plan)
    write_atomically(out, png.png_of(picture))
    return [Problem(message, severity="warning") for message in png.shortcomings(picture)]
