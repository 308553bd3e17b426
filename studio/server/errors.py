"""Refusals, in the one shape that every route uses, which is also OpenAI's."""

import logging
from http import HTTPStatus

from typing_extensions import TypedDict

from studio.base.problems import StudioError
from studio.user.guests import is_guest


class Fault(TypedDict):
    message: str
    type: str
    code: int


class Refusal(TypedDict):
    error: Fault


class RequestError(StudioError):
    def __init__(self, status: int, message: str, *, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after

    def to_json(self) -> Refusal:
        return {"error": {"message": str(self), "type": HTTPStatus(self.status).name.lower(), "code": self.status}}


class PrivateError(RequestError):
    """Its cause lies with the server or the graph, and is not a guest's to read."""


def as_told(error: RequestError, visitor: str) -> RequestError:
    if isinstance(error, PrivateError) and is_guest(visitor):
        logging.getLogger(__name__).warning("a guest was refused: %s", error)
        return RequestError(error.status, "the server cannot do this now; its log says why")
    return error
