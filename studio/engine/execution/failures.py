"""The ways in which a node can end without a result."""

import contextlib
import os
import traceback
from pathlib import Path
from typing import Literal

from studio.base.causes import is_out_of_files
from studio.base.problems import StudioError
from studio.engine.state.fields import Fields
from studio.engine.state.views import MissingFieldError

_OWN_FILES = (f"{Path(__file__).parents[2]}{os.sep}", contextlib.__file__)

OUT_OF_FILES = "too many files and connections are open. Run fewer things at once, or raise the limit (ulimit -n)"


Halt = Literal["waiting", "over_budget", "failed", "stopped", "interrupted"]
"""Why a run ends without a result. One that is `interrupted` was handed on, for another process to go on with."""


class NodeFailure(StudioError):
    """A failure on its way up through the containers, naming the node where it began."""

    def __init__(self, path: str, span: str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path = path
        self.span = span
        self.reason = reason


class Suspended(BaseException):
    """This branch cannot go on in this process. No failure, so neither node code nor an error edge catches it."""

    def __init__(self, status: Halt, message: str = "") -> None:
        super().__init__(message)
        self.status = status


def sole_cause(error: BaseException) -> BaseException:
    """The exception that matters in a group that a node's own task group raised."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(Suspended) or error).exceptions[0]
    return error


def describe(error: BaseException) -> str:
    if is_out_of_files(error):  # Libraries report it as a server that is down, or a file that is missing.
        return OUT_OF_FILES
    if isinstance(error, StudioError | MissingFieldError):
        return str(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def user_traceback(error: BaseException) -> list[str]:
    """The places in the user's own code that led to `error`, innermost last."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_OWN_FILES)]
    return [f"{each.filename}, line {each.lineno}, in {each.name}" for each in frames[-12:]]


class Halted(BaseException):
    """An answer inside a container had no edge. It passes through the container's own code, which must not go on."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
