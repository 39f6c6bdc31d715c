"""An LLM puts a list in order."""

from collections.abc import Sequence
from threading import Event

from churim.core.records import Document
from churim.llm import Chat
from churim.protocols import ScoreResult
from churim.rerank.prompted import Prompted, Session

_TASK = (
    "Rank the passages by how well they answer the question. "
    'Reply with JSON alone: {"ranking": [...]} holding every id once, best first.'
)
_SCHEMA = {"ranking": {"type": "array", "items": {"type": "integer"}}}


class Listwise(Prompted):
    """A longer list is read in half-overlapping windows from its end, so that a good passage can rise all the way."""

    def __init__(self, chat: Chat, window: int = 20) -> None:
        super().__init__(chat, "listwise", _TASK, window)
        self._window = window

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        session, order = Session(self.chat, query, candidates, deadline, cancel), list(range(len(candidates)))
        starts = [*range(len(order) - self._window, 0, -(self._window // 2)), 0] if len(order) > 1 else []
        for start in starts:
            window = order[start : start + self._window]
            if (named := session.ask(_TASK, window, _SCHEMA)) is None:
                break
            known = [number for number in named if 1 <= number <= len(window)]
            session.mended("unknown ids", len(named) - len(known))
            session.mended("repeated ids", len(known) - len(set(known)))
            session.mended(*(("missing ids", len(window) - len(set(known))) if known else ("replies with no id", 1)))
            order[start : start + self._window] = dict.fromkeys([window[number - 1] for number in known] + window)
        return session.judgements(order)
