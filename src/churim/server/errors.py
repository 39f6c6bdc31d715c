"""Every failure as a status and one body that all the clients can read."""

import logging
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from churim.core.errors import ChurimError, InputError, StoreError, Unavailable
from churim.server.wire import Json

_TYPES = {
    400: "Empty",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    409: "Conflict",
    413: "TooLarge",
    424: "Backend",
    429: "Overloaded",
    503: "Unhealthy",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
_log = logging.getLogger("churim.server")


class Failure(BaseModel):
    """The same words under the names that Cohere, Jina, Voyage and text-embeddings-inference use."""

    message: str
    detail: str
    error: str
    error_type: str


RESPONSES: dict[int | str, dict[str, Any]] = {status: {"model": Failure} for status in [*_TYPES, 422]}


class Refused(HTTPException):
    """A status, and a message for the caller."""


def failure_body(error: Exception) -> tuple[int, dict[str, str]]:
    status, message = _judged(error)
    return status, dict.fromkeys(("message", "detail", "error"), message) | {
        "error_type": _TYPES.get(status, "Validation")
    }


def failure(error: Exception) -> Json:
    status, body = failure_body(error)
    return Json(body, status, _HEADERS.get(status) or getattr(error, "headers", None))


def handle_errors(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Json:
        return failure(error)

    for kind in (HTTPException, RequestValidationError, ChurimError, OSError):
        app.add_exception_handler(kind, handle)


def _judged(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "json_invalid" or len(first["loc"]) < 2:
            return 422, "The body must be a JSON object, sent with Content-Type: application/json."
        return 422, f"{'.'.join(map(str, first['loc'][1:4]))}: {first['msg'].removeprefix('Value error, ')}"
    if isinstance(error, InputError):
        return 422, str(error)
    if isinstance(error, StoreError | OSError):
        # The store's own words may quote a row or a filter, so neither the caller nor the log gets them.
        cause = error.__cause__ or error
        _log.error("The index or the request log failed (%s). `churim info` shows why.", type(cause).__name__)
        return 503, "The index or the request log cannot be used just now."
    return 503 if isinstance(error, Unavailable) else 424, str(error)
