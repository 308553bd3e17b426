"""The entry point of the ChatDev import."""

from dataclasses import replace
from pathlib import Path

from studio.api.runs import plan_of
from studio.document.document import Document
from studio.document.files import absolute
from studio.document.problems import Problem
from studio.document.secrets import without_secrets
from studio.exchange.chatdev.workflow import Conversion
from studio.exchange.layout import laid_out


def import_chatdev(path: Path, out: Path) -> tuple[Document, list[Problem]]:
    """The workflow as a laid-out document that belongs at `out`, and what its user should know. Writes nothing."""
    document, removed = without_secrets(Document(Conversion(absolute(path).resolve()).tree(), absolute(out)))
    # What would stop a run, such as a var that ChatDev took from the environment, can be mended in the new file.
    problems = {(problem.place, problem.message): problem for problem in reversed(plan_of(document).problems)}
    return laid_out(document), [*removed, *(replace(each, severity="warning") for each in reversed(problems.values()))]
