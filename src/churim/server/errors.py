"""Turns every failure into a status, and into one body that all the clients can read."""

import logging
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from churim.core.errors import ChurimError, InputError, StoreError, Unavailable
from churim.server.bodies import JsonReply

_ERROR_TYPES = {
    400: "Empty",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    408: "Timeout",
    409: "Conflict",
    413: "TooLarge",
    422: "Validation",
    424: "Backend",
    429: "Overloaded",
    503: "Unhealthy",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
}
_log = logging.getLogger("churim.server")


class ErrorBody(BaseModel):
    """One message, under each of the names that Cohere, Jina, Voyage and text-embeddings-inference use."""

    message: str
    detail: str
    error: str
    error_type: str


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {status: {"model": ErrorBody} for status in _ERROR_TYPES}


class Refused(HTTPException):
    """Ends a request with a status, and a message for the caller."""


class Overloaded(Refused):
    """The server has no room for a request just now."""

    def __init__(self) -> None:
        super().__init__(429, "The server is overloaded. Try again shortly.")


class ClientGone(Refused):
    """The client closed its connection. Only the metrics see the status."""

    def __init__(self) -> None:
        super().__init__(499, "The client has gone.")


def describe_error(error: Exception) -> tuple[int, dict[str, str]]:
    """Returns the status and the body that tell a caller about a failure.

    Args:
        error: What was raised.
    """
    status, message = _status_and_message(error)
    error_type = _ERROR_TYPES.get(status, "Validation")
    return status, {"message": message, "detail": message, "error": message, "error_type": error_type}


def error_reply(error: Exception) -> JsonReply:
    """Returns the whole reply for a failure.

    Args:
        error: What was raised.
    """
    status, body = describe_error(error)
    return JsonReply(body, status, _HEADERS.get(status) or getattr(error, "headers", None))


def handle_errors(app: FastAPI) -> None:
    """Makes an application answer each expected failure with `error_reply`.

    Args:
        app: The application.
    """

    async def handle(_: Request, error: Exception) -> JsonReply:
        return error_reply(error)

    for error_class in (HTTPException, RequestValidationError, ChurimError, OSError):
        app.add_exception_handler(error_class, handle)


def _status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field_path = first["loc"][1:4]  # the location starts with "body"
        if first["type"] == "json_invalid" or not field_path:
            return 422, "The body must be a JSON object, sent with Content-Type: application/json."
        return 422, f"{'.'.join(map(str, field_path))}: {first['msg'].removeprefix('Value error, ')}"
    if isinstance(error, InputError):
        return 422, str(error)
    if isinstance(error, StoreError | OSError):
        # The store's own words may quote a row or a filter, so neither the caller nor the log gets them.
        cause = error.__cause__ or error
        _log.error("The index or the request log failed (%s). `churim info` shows why.", type(cause).__name__)
        return 503, "The index or the request log cannot be used just now."
    if isinstance(error, Unavailable):
        return 503, str(error)
    return 424, str(error)
