"""A chat model behind an OpenAI-compatible endpoint that the user named."""

import json
import os
import re
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from churim.core.errors import InputError, ModelError, Unavailable
from churim.core.settings import Settings, without_secrets
from churim.text.sentences import estimate_tokens

_RETRIES = 2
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
        from openai import OpenAI

        self.url = without_secrets(settings.llm_url)
        self.model = settings.llm_model
        self._client = OpenAI(
            base_url=settings.llm_url.rstrip("/").removesuffix("/chat/completions"),
            api_key=os.environ.get("CHURIM_LLM_API_KEY") or "none",
            organization="",
            project="",
            max_retries=_RETRIES,
            timeout=settings.timeout,
        )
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
            response = self._send(system, user, {"response_format": response_format}, deadline=deadline)
            text = response.choices[0].message.content or ""
        tokens = getattr(response.usage, "total_tokens", 0) or estimate_tokens(system + user + text)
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
        with self._translated_errors(), self._send(system, user, extras, stream=True) as chunks:
            for chunk in chunks:
                reply.tokens = getattr(chunk.usage, "total_tokens", 0) or reply.tokens
                for choice in chunk.choices or ():
                    received += choice.delta.content or ""
                    finish_reason = choice.finish_reason or finish_reason
                visible = _after_reasoning(received)
                if piece := visible[len(reply.text) :]:
                    reply.text = visible
                    yield piece
        reply.tokens = reply.tokens or estimate_tokens(system + user + received)
        reply.cut_short = finish_reason != "stop"

    def _send(
        self, system: str, user: str, extras: dict[str, Any], deadline: float | None = None, stream: bool = False
    ) -> Any:
        """Sends a request, and again without each optional field that the server refuses. Those are remembered."""
        from openai import BadRequestError, UnprocessableEntityError

        client: Any = self._client
        if deadline is not None:
            client = client.with_options(timeout=max(deadline - time.monotonic(), 0.001), max_retries=0)
        required: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
        }
        if stream:
            required["stream"] = True
        refused = set(self._refused_fields)
        while True:
            optional = {name: value for name, value in (extras | self._sampling).items() if name not in refused}
            try:
                response = client.chat.completions.create(**required, **optional)
            except (BadRequestError, UnprocessableEntityError) as error:
                blamed = [name for name in optional if name in str(error)]
                suspects = blamed or [name for name in optional if name in extras]
                if not suspects:
                    raise
                refused.add(suspects[0])
            else:
                self._refused_fields = self._refused_fields | refused
                self._has_answered = True
                return response

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        import openai

        subject = f"The LLM at {self.url}"
        try:
            yield
        except openai.APIStatusError as error:
            status = error.status_code
            if status in (401, 403):
                raise ModelError(f"{subject} refused the key ({status}). Set CHURIM_LLM_API_KEY.") from error
            is_bad_request = status < 429 and status != 408
            if status == 404 or (is_bad_request and not self._has_answered):
                raise ModelError(f"{subject} refused a request for {self.model!r}: {error.message[:200]}") from error
            raise Unavailable(f"{subject} answered {status}") from error
        except openai.APITimeoutError as error:
            raise Unavailable(f"{subject} did not answer in time") from error
        except (openai.APIError, ValueError, LookupError, TypeError, AttributeError) as error:
            error_type = Unavailable if self._has_answered else ModelError
            raise error_type(f"{subject} cannot be reached, or its reply is no chat completion") from error


def as_data(question: str, passages: Sequence[Mapping[str, Any]]) -> str:
    """Writes a prompt's data as JSON, so that no text can end its passage, pose as another, or spell a control token.

    Args:
        question: The question.
        passages: Each passage's fields. They get ids from 1.
    """
    lines = [json.dumps({"id": number, **fields}, ensure_ascii=False) for number, fields in enumerate(passages, 1)]
    data = "\n".join(["Passages:", *lines, "", f"Question: {json.dumps(question, ensure_ascii=False)}"])
    return _CONTROL_TOKEN_START.sub(lambda sign: f"\\u{ord(sign[0]):04x}", data)


def _after_reasoning(received: str) -> str:
    """Returns what may be shown of an unfinished reply: nothing while it is, or may yet be, inside `<think>`."""
    text = received.lstrip()
    if text.startswith("<think>") or "<think>".startswith(text):
        return text.partition("</think>")[2].lstrip()
    return text
