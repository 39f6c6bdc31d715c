"""JSON over HTTP to a service that the user named, with time-outs and bounded retries."""

import time
from collections.abc import Mapping
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, stop_before_delay

from churim.core.errors import ChurimError, InputError, Unavailable
from churim.core.settings import without_secrets

_ATTEMPTS = 3
_BACKOFF_SECONDS = 0.25  # doubles with each attempt
_MAX_PAUSE_SECONDS = 5


class Endpoint:
    """One URL that takes JSON by POST.

    Attributes:
        name: The URL without its secrets, for messages.
    """

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float, refusal: type[ChurimError]) -> None:
        """Checks the URL. Nothing is sent yet.

        Args:
            url: Begins with http:// or https://.
            headers: Are sent with every request.
            timeout: Seconds for one attempt.
            refusal: The error to raise for an answer that a retry would not change.
        """
        self.name = without_secrets(url)
        self._url = url
        self._timeout = timeout
        self._refusal = refusal
        try:
            self._client = httpx.Client(headers=headers)
            if httpx.URL(url).scheme not in ("http", "https"):
                raise httpx.InvalidURL("it must begin with http:// or https://")
        except (httpx.InvalidURL, UnicodeError) as error:
            raise InputError(f"{self.name} or its key is not valid: {error}") from error

    def post(self, body: object, deadline: float | None = None) -> Any:
        """Sends a request, and returns the parsed answer.

        Args:
            body: A JSON-like value.
            deadline: When to give up, on the clock of `time.monotonic`.

        Raises:
            Unavailable: For a failure that may pass, once the retries are spent.
        """
        response = self.send(body, deadline)
        status = response.status_code
        if status in (401, 403):
            raise self._refusal(f"{self.name} refused the key ({status}).")
        try:
            return response.raise_for_status().json()
        except (httpx.HTTPError, ValueError) as error:
            raise self._refusal(f"{self.name} answered {status}: {response.text[:300]}") from error

    def send(self, body: object, deadline: float | None = None, stream: bool = False) -> httpx.Response:
        """Sends a request, and returns the first answer that a retry would not change, even if it is a refusal.

        Args:
            body: A JSON-like value.
            deadline: When to give up, on the clock of `time.monotonic`.
            stream: Whether to return before the answer's body is read. The caller then closes the answer.

        Raises:
            Unavailable: For a failure that may pass, once the retries are spent. Its cause is httpx's error, if any.
        """
        deadline = deadline or time.monotonic() + _ATTEMPTS * self._timeout
        stop = stop_after_attempt(_ATTEMPTS) | stop_before_delay(deadline - time.monotonic())
        retrying = Retrying(stop=stop, wait=_pause, retry=retry_if_exception_type(Unavailable), reraise=True)
        return retrying(self._attempt, body, deadline, stream)

    def _attempt(self, body: object, deadline: float, stream: bool) -> httpx.Response:
        timeout = min(self._timeout, max(deadline - time.monotonic(), 0.001))
        request = self._client.build_request("POST", self._url, json=body, timeout=timeout)
        try:
            response = self._client.send(request, stream=stream)
        except httpx.TimeoutException as error:
            raise Unavailable(f"{self.name} did not answer in time.") from error
        except httpx.HTTPError as error:
            raise Unavailable(f"{self.name} cannot be reached: {error}") from error
        status = response.status_code
        if status in (408, 429) or status >= 500:
            response.close()
            retry_after = response.headers.get("retry-after", "")
            raise Unavailable(f"{self.name} answered {status}.", int(retry_after) if retry_after.isdecimal() else 0)
        return response


def _pause(state: RetryCallState) -> float:
    """The seconds that the service asked for, or else an exponential backoff."""
    error = state.outcome.exception() if state.outcome else None
    seconds = getattr(error, "retry_after", 0) or _BACKOFF_SECONDS * 2**state.attempt_number
    return float(min(seconds, _MAX_PAUSE_SECONDS))
