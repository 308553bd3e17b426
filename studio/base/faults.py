"""Words what pydantic finds for the person who wrote the value. No message quotes a value: it may be a secret."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import ValidationError


class Fault(NamedTuple):
    path: list[str]
    """Keys, and positions that count from 1."""
    kind: str
    """Pydantic's name for it, such as `missing`."""
    message: str
    value: object

    def __str__(self) -> str:
        return f"{'.'.join(self.path)}: {self.message}" if self.path else self.message


def faults_of(error: ValidationError) -> Iterator[Fault]:
    for fault in error.errors(include_url=False):
        path = [str(part + 1 if isinstance(part, int) else part) for part in fault["loc"]]
        message = fault["msg"].removeprefix("Value error, ").replace("Input should", "the value should")
        yield Fault(path, fault["type"], "it is missing" if fault["type"] == "missing" else message, fault["input"])


def all_faults(error: ValidationError) -> str:
    return "; ".join(map(str, faults_of(error)))
