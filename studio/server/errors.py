"""Refusals, in the one shape that every route uses, which is also OpenAI's."""

from http import HTTPStatus

from typing_extensions import TypedDict

from studio.base.problems import StudioError


class Fault(TypedDict):
    message: str
    type: str
    code: int


class Refusal(TypedDict):
    error: Fault


class RequestError(StudioError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def to_json(self) -> Refusal:
        return {"error": {"message": str(self), "type": HTTPStatus(self.status).name.lower(), "code": self.status}}
