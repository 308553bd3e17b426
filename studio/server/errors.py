"""Refusals, in the one shape that every route uses, which is also OpenAI's."""

from http import HTTPStatus

from studio.base.problems import StudioError
from studio.base.values import Json


class RequestError(StudioError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def to_json(self) -> dict[str, Json]:
        return {"error": {"message": str(self), "type": HTTPStatus(self.status).name.lower(), "code": self.status}}
