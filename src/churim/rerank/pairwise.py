"""An LLM compares two passages at a time."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from threading import Event

from churim.core.records import Document
from churim.llm import Chat
from churim.protocols import ScoreResult
from churim.rerank.prompted import Prompted, Session

_TASK = 'Which of the two passages answers the question better? Reply with JSON alone: {"best": id}.'
_SCHEMA = {"best": {"type": "integer", "enum": [1, 2]}}
_CALLS_AT_ONCE = 8


class Pairwise(Prompted):
    """A knockout tournament finds the best `top` in about n + top·log n comparisons. The rest keep their order."""

    def __init__(self, chat: Chat, top: int = 5) -> None:
        super().__init__(chat, "pairwise", _TASK, top)
        self._top = top

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        session = Session(self.chat, query, candidates, deadline, cancel)
        votes: dict[tuple[int, int], int | None] = {}

        def vote(pair: tuple[int, int]) -> int | None:
            named = session.ask(_TASK, pair, _SCHEMA)
            if named and named[0] in (1, 2):
                return pair[named[0] - 1]
            session.mended("replies with no id", named is not None)
            return None

        def winner(earlier: int | None, later: int | None) -> int | None:
            if earlier is None or later is None:
                return later if earlier is None else earlier
            # Asked in both orders, so that a liking for one position changes nothing.
            return later if votes[earlier, later] == votes[later, earlier] == later else earlier

        best: list[int] = []
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as calls:
            while len(best) < min(self._top, len(candidates)):
                # Only the matches that the last winner played are new.
                players = [None if place in best else place for place in range(len(candidates))]
                while len(players) > 1:
                    matches = list(zip_longest(players[::2], players[1::2]))
                    pairs = [(a, b) for a, b in matches if a is not None and b is not None and (a, b) not in votes]
                    pairs += [(b, a) for a, b in pairs]
                    votes.update(zip(pairs, calls.map(vote, pairs), strict=True))
                    players = [winner(*match) for match in matches]
                best += [place for place in players if place is not None]
        return session.judgements(best + [place for place in range(len(candidates)) if place not in best])
