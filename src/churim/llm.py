"""A chat model behind an OpenAI-compatible endpoint that the user named."""

import json
import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
from httpx_sse import EventSource

from churim.core.endpoint import Endpoint
from churim.core.errors import ChurimError, InputError, ModelError, Unavailable
from churim.core.settings import Settings, without_secrets
from churim.text.sentences import estimate_tokens

_PATH = "/chat/completions"
_REASONING = re.compile(r"^.*</think(?:ing)?>|<think(?:ing)?>.*$", re.DOTALL)
_CONTROL_TOKEN_START = re.compile(r"<(?=[|｜/A-Za-z])|\[(?=/?INST\])")


@dataclass
class Reply:
    """What the LLM wrote.

    Attributes:
        text: The reply, without its reasoning.
        tokens: Those sent and received: the server's count, or else an estimate.
        cut_short: Whether the LLM was stopped before it had finished.
    """

    text: str = ""
    tokens: int = 0
    cut_short: bool = False


class Chat:
    """The client of one LLM. A mistake in the set-up raises `ModelError`, and a failure that may pass `Unavailable`.

    Attributes:
        url: The endpoint, without any secret in it.
        model: The LLM's name there.
    """

    def __init__(self, settings: Settings) -> None:
        """Makes no call yet. The key is `CHURIM_LLM_API_KEY` alone, so that another service's key is never sent.

        Args:
            settings: They name the LLM, its longest reply and the time-out.
        """
        if not settings.llm_url or not settings.llm_model:
            raise InputError("Name the LLM with --llm-url and --llm-model (llm_url, llm_model). There is no default.")
        self.url = without_secrets(settings.llm_url)
        self.model = settings.llm_model
        base, question_mark, parameters = settings.llm_url.partition("?")
        url = base.rstrip("/").removesuffix(_PATH) + _PATH + question_mark + parameters
        headers = {"Authorization": f"Bearer {os.environ.get('CHURIM_LLM_API_KEY') or 'none'}"}
        self._endpoint = Endpoint(url, headers, settings.timeout, ModelError)
        self._sampling = {"temperature": 0, "max_tokens": settings.llm_max_tokens}
        self._refused_fields: set[str] = set()
        self._has_answered = False

    def complete(self, system: str, user: str, schema: Mapping[str, Any], deadline: float | None = None) -> Reply:
        """Returns a whole reply.

        Args:
            system: The instructions.
            user: The message.
            schema: The JSON Schema that the reply should follow, if the server can enforce one.
            deadline: When to give up, on the clock of `time.monotonic`.
        """
        response_format = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        with self._translated_errors():
            completion = self._send(system, user, {"response_format": response_format}, deadline=deadline).json()
            text = completion["choices"][0]["message"].get("content") or ""
            tokens = _total_tokens(completion) or estimate_tokens(system + user + text)
        self._has_answered = True
        return Reply(_REASONING.sub("", text), tokens)

    def stream(self, system: str, user: str, reply: Reply) -> Generator[str, None, None]:
        """Yields the text as it comes, without any reasoning that opens it.

        Args:
            system: The instructions.
            user: The message.
            reply: Is filled in on the way.
        """
        received = ""
        finish_reason = None
        extras = {"stream_options": {"include_usage": True}}
        with self._translated_errors(), closing(self._send(system, user, extras, stream=True)) as response:
            for chunk in _chunks(response):
                self._has_answered = True
                reply.tokens = _total_tokens(chunk) or reply.tokens
                for choice in chunk.get("choices") or ():
                    received += choice["delta"].get("content") or ""
                    finish_reason = choice.get("finish_reason") or finish_reason
                visible = _after_reasoning(received)
                if piece := visible[len(reply.text) :]:
                    reply.text = visible
                    yield piece
        reply.tokens = reply.tokens or estimate_tokens(system + user + received)
        reply.cut_short = finish_reason != "stop"

    def _send(
        self, system: str, user: str, extras: dict[str, Any], deadline: float | None = None, stream: bool = False
    ) -> httpx.Response:
        """Sends a request, and again without each optional field that the server refuses. Those are remembered."""
        required: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
        }
        if stream:
            required["stream"] = True
        refused = set(self._refused_fields)
        while True:
            optional = {name: value for name, value in (extras | self._sampling).items() if name not in refused}
            response = self._endpoint.send(required | optional, deadline, stream)
            if response.is_success:
                self._refused_fields = self._refused_fields | refused
                return response
            complaint = response.read().decode(errors="replace")
            blamed = [name for name in optional if name in complaint]
            suspects = blamed or [name for name in optional if name in extras]
            if response.status_code not in (400, 422) or not suspects:
                raise self._refusal(response.status_code, complaint)
            refused.add(suspects[0])

    def _refusal(self, status: int, complaint: str) -> ChurimError:
        if status in (401, 403):
            return ModelError(f"The LLM at {self.url} refused the key ({status}). Set CHURIM_LLM_API_KEY.")
        if status == 404 or not self._has_answered:
            return ModelError(f"The LLM at {self.url} refused a request for {self.model!r}: {status} {complaint[:200]}")
        return Unavailable(f"{self.url} answered {status}")

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            could_not_connect = isinstance(error.__cause__, httpx.NetworkError | httpx.ProtocolError)
            error_type = ModelError if could_not_connect and not self._has_answered else Unavailable
            raise error_type(f"The LLM at {str(error).rstrip('.')}") from error
        except httpx.TimeoutException as error:
            raise Unavailable(f"The LLM at {self.url} did not answer in time") from error
        except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
            error_type = Unavailable if self._has_answered else ModelError
            raise error_type(f"The LLM at {self.url} broke off, or its reply is no chat completion") from error


def as_data(question: str, passages: Sequence[Mapping[str, Any]]) -> str:
    """Writes a prompt's data as JSON, so that no text can end its passage, pose as another, or spell a control token.

    Args:
        question: The question.
        passages: Each passage's fields. They get ids from 1.
    """
    lines = [json.dumps({"id": number, **fields}, ensure_ascii=False) for number, fields in enumerate(passages, 1)]
    data = "\n".join(["Passages:", *lines, "", f"Question: {json.dumps(question, ensure_ascii=False)}"])
    return _CONTROL_TOKEN_START.sub(lambda sign: f"\\u{ord(sign[0]):04x}", data)


def _chunks(response: httpx.Response) -> Iterator[dict[str, Any]]:
    for event in EventSource(response).iter_sse():
        if event.data.startswith("[DONE]"):
            return
        if event.data:
            chunk = event.json()
            if chunk.get("error"):
                raise ValueError("the stream ended in an error")
            yield chunk


def _total_tokens(completion: Mapping[str, Any]) -> int:
    usage = completion.get("usage") or {}
    return int(usage.get("total_tokens") or 0)


def _after_reasoning(received: str) -> str:
    """Returns what may be shown of an unfinished reply: nothing while it is, or may yet be, inside `<think>`."""
    text = received.lstrip()
    if text.startswith("<think>") or "<think>".startswith(text):
        return text.partition("</think>")[2].lstrip()
    return text
