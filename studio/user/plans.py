"""Works a document out into a plan, with the user's libraries of templates."""

from collections.abc import Mapping
from pathlib import Path

from studio.base.values import Json
from studio.document.document import Document
from studio.materialize.build import materialize
from studio.sdk.plan import Plan
from studio.user.settings import library_folders


def plan_of(
    document: Document,
    *,
    vars: Mapping[str, Json] | None = None,
    open_documents: Mapping[Path, Document] | None = None,
) -> Plan:
    return materialize(document, vars=vars, library=library_folders(), open_documents=open_documents)
