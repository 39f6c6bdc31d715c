"""Plans which windows of one document a cross-encoder reads. That depends on the query and that document alone.

A long text is first skimmed: the model scores a short excerpt. Only if that looks promising does it read on.
"""

import copy
import math
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from churim.core.places import in_place
from churim.core.records import Document, Judgement, Span
from churim.core.settings import Effort
from churim.rerank.excerpts import Excerpts, QueryWeights
from churim.runtime.cross_encoder import CrossEncoder
from churim.runtime.tokenizer import Ids, Tokens
from churim.runtime.torch_encoder import TorchEncoder
from churim.text.language import language
from churim.text.terms import content_words

PlanKey = tuple[str, int]  # the text below its place, and where the text begins

READING_VERSION = 2  # raise it whenever the same pair would be read differently

_LONGEST_INPUT = 512  # attention's cost is quadratic, and rerankers are trained on about this much
_OVERLAP = 0.25
_WORTH_SKIPPING = 0.3  # an excerpt must leave out this share of the pair, or all is read

# Both excerpts grow with the square root of the length: 60 and 200 tokens of 400, 120 and 400 of 1,600.
_SKIM_FACTOR = 3
_SHORTEST_SKIM = 56
_LONGEST_SKIM = 128
_SKIM_PIECE = 20
_SKIM_WORDS = 42  # for a short query, which points only roughly: the opening and two more sentences, in any language
_READ_ON_FACTOR = 10
_LONGEST_READ_ON = 256
_READ_ON_PIECE = 48

# A skim is promising above a bar that lies this far from the model's logit for unrelated text to that for a quotation.
# A long query points surely to the right sentences, and a long text is dear to read on in: together they raise the bar.
_LOW_BAR = 0.18
_HIGH_BAR = 0.55
_SHORT_TO_LONG_QUERY = (5, 8)  # content words
_SHORT_TO_LONG_TEXT = (150, 250)  # tokens


class EncodedQuery:
    """A query as one model reads it, shared by all of a request's plans.

    Attributes:
        model: The cross-encoder.
        ids: The query's tokens: at most half of the model's input.
        text: The part of the query that they spell.
        was_truncated: Whether the query is longer.
        overhead: The tokens of an input that are not the document's.
        room: The most tokens of a document in one input.
        language: The query's language.
        weights: Its tokens' weights, for choosing excerpts.
        specificity: From 0 for a query of a few words to 1 for a long one.
    """

    def __init__(self, model: CrossEncoder | TorchEncoder, text: str) -> None:
        """Tokenises the query.

        Args:
            model: The cross-encoder.
            text: The query.
        """
        self.model = model
        pair_room = min(model.config.max_tokens, _LONGEST_INPUT) - model.tokenizer.pair_overhead
        longest = pair_room // 2
        tokens = model.tokenizer.encode(model.config.query_prompt + text)
        self.ids = tokens.ids[:longest]
        self.was_truncated = len(tokens) > longest
        self.text = text[: tokens.offsets[longest, 0]] if self.was_truncated else text
        self.overhead = len(self.ids) + model.tokenizer.pair_overhead
        self.room = pair_room - len(self.ids)
        self.language = language(text)
        self.weights = QueryWeights(model, self.ids)
        self.specificity = float(np.interp(content_words(text), _SHORT_TO_LONG_QUERY, (0, 1)))


class Window(NamedTuple):
    """What one run of the model reads of a document.

    Attributes:
        positions: Which of the document's tokens, in their order.
        is_skim: Whether it is the short first excerpt, which decides whether to read on.
    """

    positions: Ids
    is_skim: bool = False


class View(NamedTuple):
    """A text as the model is shown it, for training.

    Attributes:
        skimmed: The first excerpt.
        thorough: The window that counts if the model reads on.
        read_on: Whether it did. `None` for a text that is never skimmed.
    """

    skimmed: str
    thorough: str
    read_on: bool | None


class _ScoredWindow(NamedTuple):
    positions: Ids
    logit: float


class ReadingPlan:
    """Hands out the windows of one document, and gathers their logits into a judgement.

    Attributes:
        query: The query.
        key: Is equal for documents that are read alike.
    """

    def __init__(self, query: EncodedQuery, document: Document, effort: Effort) -> None:
        """Does no work yet, so that tokenising happens on the executor's threads.

        Args:
            query: The query.
            document: The candidate.
            effort: Whether a long text is read in excerpts or in full.
        """
        self.query = query
        self._effort = effort
        self._text = in_place(document)
        self._place_length = len(self._text) - len(document.text)
        self.key: PlanKey = (self._text, self._place_length)
        self._scored: list[_ScoredWindow] = []
        self._first_windows: list[Window] = []
        self._blind_skim: Window | None = None
        self._tokens: Tokens
        self._excerpts: Excerpts

    def first_windows(self) -> list[Window]:
        """Tokenises the document, and returns a skim or else windows that cover it."""
        if not self._first_windows:
            self._tokens = self.query.model.tokenizer.encode(self._text)
            skim = None if self._effort == "full" else self._skim()
            if skim and not self._excerpts.has_evidence(_SKIM_PIECE):
                self._blind_skim = skim
                skim = None
            self._first_windows = [skim] if skim else self._covering_windows()
        return self._first_windows

    def draft_windows(self) -> list[Window]:
        """Returns the windows of a draft: the first ones, but only a skim of a text that shares no word with the query.

        Such a text is the least likely to be a contender, and is read whole if it is one.
        """
        windows = self.first_windows()
        return [self._blind_skim] if self._blind_skim else windows

    def share(self, windows: list[Window]) -> float:
        """Returns how much of the document some windows hold, at most.

        Args:
            windows: Some of this plan's.
        """
        held = sum(len(window.positions) for window in windows)
        return min(held / len(self._tokens), 1.0) if len(self._tokens) else 1.0

    def restarted(self) -> Self:
        """Returns a plan with the same tokens and first windows, of which nothing has been scored."""
        plan = copy.copy(self)
        plan._scored = []
        return plan

    def next_windows(self, window: Window, logit: float) -> list[Window]:
        """Records a window's logit, and returns the windows that it leads to.

        Args:
            window: The window that was scored.
            logit: Its logit.
        """
        self._scored.append(_ScoredWindow(window.positions, logit))
        if window.is_skim and self._is_promising(logit):
            return self._read_on_windows()
        return []

    def ids(self, window: Window) -> Ids:
        """Returns a window's tokens.

        Args:
            window: One of this plan's.
        """
        return self._tokens.ids[window.positions]

    def text(self, window: Window) -> str:
        """Returns a window's text, for a model that tokenises by itself.

        Args:
            window: One of this plan's.
        """
        if len(window.positions) == len(self._tokens):
            return self._text
        return " ".join(self._text[start:end].strip() for start, end in self._spans(window.positions, 0))

    def view(self, judgement: Judgement) -> View:
        """Works out which text led to a judgement, without running the model.

        Args:
            judgement: What an equal plan ended with.
        """

        def shared_characters(window: Window) -> int:
            return sum(
                max(min(end, judged_end) - max(start, judged_start), 0)
                for start, end in self._spans(window.positions, self._place_length)
                for judged_start, judged_end in judgement.spans
            )

        windows = self.first_windows()
        if not windows[0].is_skim:
            deciding = self.text(max(windows, key=shared_characters))
            return View(deciding, deciding, read_on=None)
        deciding = self.text(max(self._read_on_windows(), key=shared_characters))
        return View(self.text(windows[0]), deciding, self._is_promising(judgement.logit))

    def judgement(self) -> Judgement | None:
        """Returns the best window so far (MaxP), or `None` if there is none. The whole text overrules any excerpt."""
        scored = list(self._scored)  # after a deadline, a thread may still add to it
        if not scored:
            return None

        def precedence(window: _ScoredWindow) -> tuple[bool, float, int]:
            is_whole = len(window.positions) == len(self._tokens)
            start = int(window.positions[0]) if len(window.positions) else 0
            return is_whole, window.logit, -start

        best = max(scored, key=precedence)
        in_text = self._tokens.offsets[:, 1] > self._place_length
        was_seen = np.zeros(len(self._tokens), bool)
        was_seen[np.concatenate([window.positions for window in scored])] = True
        return Judgement(
            best.logit,
            spans=self._spans(best.positions[in_text[best.positions]], self._place_length),
            read=float(was_seen[in_text].mean()) if in_text.any() else 1.0,
            tokens=sum(self.query.overhead + len(window.positions) for window in scored),
        )

    def _skim(self) -> Window | None:
        """Returns the first excerpt, or `None` if the text is short or in another language."""
        query = self.query
        words = len(self._text.split()) or 1
        vague_length = _SKIM_WORDS * len(self._tokens) / words * (1 - query.specificity)
        wanted_length = max(_SKIM_FACTOR * math.sqrt(len(self._tokens)), _SHORTEST_SKIM, vague_length)
        length = round(min(wanted_length, _LONGEST_SKIM))
        if not self._is_worth_excerpting(length) or language(self._text) != query.language:
            return None
        self._excerpts = Excerpts(query.weights, self._text, self._tokens)
        piece_length = max(_SKIM_PIECE, round(min(vague_length, length) / 3))
        positions = next(self._excerpts.choose(length, piece_length, with_opening=query.specificity < 1))
        return Window(positions[: query.room], is_skim=True)

    def _is_promising(self, skim_logit: float) -> bool:
        cost = float(np.interp(len(self._tokens), _SHORT_TO_LONG_TEXT, (0, 1)))
        bar = _LOW_BAR + (_HIGH_BAR - _LOW_BAR) * self.query.specificity * cost
        scale = self.query.model.scale
        return skim_logit > scale.unrelated + bar * scale.width

    def _read_on_windows(self) -> list[Window]:
        length = round(_READ_ON_FACTOR * math.sqrt(len(self._tokens)))
        if not self._is_worth_excerpting(length):
            return self._covering_windows()
        count = math.ceil(length / _LONGEST_READ_ON)
        # The opening says what a text is about, which its later sentences take for granted.
        excerpts = self._excerpts.choose(length // count, _READ_ON_PIECE, with_opening=True)
        return [Window(positions[: self.query.room]) for positions in islice(excerpts, count)]

    def _is_worth_excerpting(self, length: int) -> bool:
        query_length = len(self.query.ids)
        longest = (1 - _WORTH_SKIPPING) * (query_length + len(self._tokens)) - query_length
        return query_length > 0 and 0 < length < longest

    def _covering_windows(self) -> list[Window]:
        """Returns overlapping windows of equal length, no longer than they need to be."""
        total = len(self._tokens)
        overlap = int(self.query.room * _OVERLAP)
        count = max(1, math.ceil((total - overlap) / (self.query.room - overlap)))
        length = math.ceil((total + (count - 1) * overlap) / count)
        starts = np.linspace(0, total - length, count).round().astype(int)
        return [Window(np.arange(start, start + length)) for start in starts]

    def _spans(self, positions: Ids, shift: int) -> tuple[Span, ...]:
        """Returns the character range of each run of neighbouring tokens, moved `shift` characters to the left."""
        offsets = self._tokens.offsets
        runs = np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1)
        return tuple(
            (max(int(offsets[run[0], 0]) - shift, 0), int(offsets[run[-1], 1]) - shift) for run in runs if len(run)
        )
