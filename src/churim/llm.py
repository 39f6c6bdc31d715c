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


@dataclass
class Reply:
    """`tokens` are those sent and received: the server's count, else an estimate."""

    text: str = ""
    tokens: int = 0
    cut_short: bool = False


class Chat:
    """The key is `CHURIM_LLM_API_KEY` alone, so that another service's key is never sent to this one."""

    def __init__(self, settings: Settings) -> None:
        if not settings.llm_url or not settings.llm_model:
            raise InputError("Name the LLM with --llm-url and --llm-model (llm_url, llm_model). There is no default.")
        from openai import OpenAI

        self.url, self.model, self._timeout = without_secrets(settings.llm_url), settings.llm_model, settings.timeout
        self._client = OpenAI(
            base_url=settings.llm_url.rstrip("/").removesuffix("/chat/completions"),
            api_key=os.environ.get("CHURIM_LLM_API_KEY") or "none",
            organization="",
            project="",
            max_retries=_RETRIES,
        )
        self._optional = {"temperature": 0, "max_tokens": settings.llm_max_tokens}
        self._refused: set[str] = set()  # optional fields that this server does not take
        self._has_answered = False

    def complete(self, system: str, user: str, schema: Mapping[str, Any], deadline: float | None = None) -> Reply:
        shape = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        with self._failures():
            response = self._create(system, user, deadline, {"response_format": shape})
            text = response.choices[0].message.content or ""
        tokens = getattr(response.usage, "total_tokens", 0) or estimate_tokens(system + user + text)
        return Reply(_REASONING.sub("", text), tokens)

    def stream(self, system: str, user: str, reply: Reply) -> Generator[str, None, None]:
        """Yields the text as it comes, without any reasoning that opens it, and fills in `reply`."""
        whole, finished, usage = "", None, {"stream_options": {"include_usage": True}}
        with self._failures(), self._create(system, user, None, usage, stream=True) as chunks:
            for chunk in chunks:
                reply.tokens = getattr(chunk.usage, "total_tokens", 0) or reply.tokens
                for choice in chunk.choices or ():
                    whole, finished = whole + (choice.delta.content or ""), choice.finish_reason or finished
                shown = whole.lstrip()
                if "<think>".startswith(shown[:7]):
                    shown = shown.partition("</think>")[2].lstrip()
                if piece := shown[len(reply.text) :]:
                    reply.text = shown
                    yield piece
        reply.tokens, reply.cut_short = reply.tokens or estimate_tokens(system + user + whole), finished != "stop"

    def _create(self, system: str, user: str, deadline: float | None, extra: dict[str, Any], **fixed: Any) -> Any:
        from openai import BadRequestError, UnprocessableEntityError

        fixed |= {"messages": [{"role": "system", "content": system}, {"role": "user", "content": user}]}
        client: Any = self._client.with_options(timeout=self._timeout)
        if deadline is not None:
            client = client.with_options(timeout=max(deadline - time.monotonic(), 0.001), max_retries=0)
        optional = {name: value for name, value in (extra | self._optional).items() if name not in self._refused}
        dropped: set[str] = set()
        while True:
            try:
                response = client.chat.completions.create(model=self.model, **fixed, **optional)
            except (BadRequestError, UnprocessableEntityError) as error:
                named = [name for name in optional if name in str(error)] or [n for n in optional if n in extra]
                if not named:
                    raise
                del optional[named[0]]
                dropped.add(named[0])
            else:
                self._refused, self._has_answered = self._refused | dropped, True
                return response

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """A mistake in the set-up is an error. What may pass is `Unavailable`, which a reranker survives."""
        import openai

        llm = f"The LLM at {self.url}"
        try:
            yield
        except openai.APIStatusError as error:
            status = error.status_code
            if status in (401, 403):
                raise ModelError(f"{llm} refused the key ({status}). Set CHURIM_LLM_API_KEY.") from error
            if status == 404 or (status < 429 and status != 408 and not self._has_answered):
                raise ModelError(f"{llm} refused a request for {self.model!r}: {error.message[:200]}") from error
            raise Unavailable(f"{llm} answered {status}") from error
        except openai.APITimeoutError as error:
            raise Unavailable(f"{llm} did not answer in time") from error
        except (openai.APIError, ValueError, LookupError, TypeError, AttributeError) as error:
            kind = Unavailable if self._has_answered else ModelError
            raise kind(f"{llm} cannot be reached, or its reply is no chat completion") from error


def as_data(question: str, passages: Sequence[Mapping[str, Any]]) -> str:
    """JSON, so that no text can end its own passage, pose as another, or spell a chat template's control token."""
    lines = [json.dumps({"id": number, **own}, ensure_ascii=False) for number, own in enumerate(passages, 1)]
    data = "\n".join(["Passages:", *lines, "", f"Question: {json.dumps(question, ensure_ascii=False)}"])
    return re.sub(r"<(?=[|｜/A-Za-z])|\[(?=/?INST\])", lambda sign: f"\\u{ord(sign[0]):04x}", data)
