"""How much of one document the model reads. It depends on the query and that document alone."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from churim.core.records import Document, Judgement, Span, titled
from churim.core.settings import Effort
from churim.rerank.excerpts import Excerpts, Focus
from churim.runtime.cross_encoder import CrossEncoder
from churim.runtime.tokenizer import Ids, Tokens
from churim.runtime.torch_encoder import TorchEncoder
from churim.text.language import language
from churim.text.terms import content_words

READING_VERSION = 1  # raise it whenever the same pair would be read differently

_LONGEST_INPUT = 512  # attention's cost is quadratic, and rerankers are trained on about this much
_OVERLAP = 0.25
# Both readings grow with the square root of the length: 60 and 200 tokens of 400, 120 and 400 of 1,600.
_SKIM, _SKIM_PIECE = 3, 20
_SHORTEST_SKIM, _LONGEST_SKIM = 56, 128
_SKIM_WORDS = 42  # for a short query, which points only roughly: the opening and two more sentences, in any language
_STUDY, _STUDY_PIECE, _LONGEST_STUDY = 10, 48, 256
_WORTH_SKIPPING = 0.3  # an excerpt must leave out this share of the pair, or all is read
# A skim is promising above a bar that lies this far from the model's logit for unrelated text to that for a quotation.
# A long query points surely to the right sentences, and a long text is dear to read on in: together they raise the bar.
_LOW_BAR, _HIGH_BAR = 0.18, 0.7
_QUERY_WORDS, _TEXT_TOKENS = (5, 8), (150, 250)


class Query:
    """What all of one request's readings share."""

    def __init__(self, model: CrossEncoder | TorchEncoder, text: str) -> None:
        self.model, self.language = model, language(text)
        room = min(model.recipe.max_tokens, _LONGEST_INPUT) - model.tokenizer.pair_overhead
        tokens = model.tokenizer.encode(model.recipe.query_prompt + text)
        self.ids, self.was_cut = tokens.ids[: room // 2], len(tokens) > room // 2
        self.text = text[: tokens.offsets[room // 2, 0]] if self.was_cut else text
        self.room = room - len(self.ids)
        self.focus = Focus(model, self.ids)
        self.sureness = float(np.interp(content_words(text), _QUERY_WORDS, (0, 1)))

    def promising(self, logit: float, text_tokens: int) -> bool:
        share = _LOW_BAR + (_HIGH_BAR - _LOW_BAR) * self.sureness * float(np.interp(text_tokens, _TEXT_TOKENS, (0, 1)))
        traits = self.model.traits
        return logit > traits.unrelated + share * (traits.certain - traits.unrelated)


class Look(NamedTuple):
    """One run of the model, over these of the document's tokens."""

    positions: Ids
    is_skim: bool = False


class View(NamedTuple):
    """A text as the model skims it and as it reads on, for training. `read_on` is `None` if it is never skimmed."""

    skimmed: str
    thorough: str
    read_on: bool | None


class Reading:
    def __init__(self, query: Query, document: Document, effort: Effort) -> None:
        self.query, self._effort = query, effort
        self._text = titled(document.title, document.text)
        self._title_length = len(self._text) - len(document.text)
        self._looks: list[tuple[float, Ids]] = []
        self._tokens: Tokens
        self._excerpts: Excerpts

    def start(self) -> list[Look]:
        self._tokens = self.query.model.tokenizer.encode(self._text)
        skim = None if self._effort == "full" else self._skim()
        return list(map(Look, self._windows())) if skim is None else [Look(skim, is_skim=True)]

    def record(self, look: Look, logit: float) -> list[Look]:
        """Returns the looks that this one leads to."""
        self._looks.append((logit, look.positions))
        return list(map(Look, self._study())) if look.is_skim and self.query.promising(logit, len(self._tokens)) else []

    def ids(self, look: Look) -> Ids:
        return self._tokens.ids[look.positions]

    def text(self, look: Look) -> str:
        if len(look.positions) == len(self._tokens):
            return self._text
        return " ".join(self._text[start:end].strip() for start, end in self._spans(look.positions, 0))

    def view(self, judgement: Judgement) -> View:
        """What led to this judgement. No model runs."""

        def overlap(look: Look) -> int:
            own = self._spans(look.positions, self._title_length)
            return sum(max(min(b, d) - max(a, c), 0) for a, b in own for c, d in judgement.spans)

        first, *_ = looks = self.start()
        thorough = self.text(max(map(Look, self._study()) if first.is_skim else looks, key=overlap))
        if not first.is_skim:
            return View(thorough, thorough, read_on=None)
        return View(self.text(first), thorough, self.query.promising(judgement.logit, len(self._tokens)))

    def judgement(self) -> Judgement | None:
        """The best of what has been read so far (MaxP). A look at the whole text overrules any excerpt."""
        if not (looks := list(self._looks)):
            return None
        logit, best = max(looks, key=lambda look: (len(look[1]) == len(self._tokens), look[0], -look[1][:1].sum()))
        in_text = self._tokens.offsets[:, 1] > self._title_length
        seen = np.zeros(len(self._tokens), bool)
        seen[np.concatenate([positions for _, positions in looks])] = True
        overhead = len(self.query.ids) + self.query.model.tokenizer.pair_overhead
        tokens = sum(overhead + len(positions) for _, positions in looks)
        read = float(seen[in_text].mean()) if in_text.any() else 1.0
        return Judgement(logit, self._spans(best[in_text[best]], self._title_length), read, tokens)

    def _skim(self) -> Ids | None:
        """`None` if the text is to be read whole."""
        query = self.query
        rough = _SKIM_WORDS * len(self._tokens) / (len(self._text.split()) or 1) * (1 - query.sureness)
        size = round(min(max(_SKIM * math.sqrt(len(self._tokens)), _SHORTEST_SKIM, rough), _LONGEST_SKIM))
        if not self._saves(size) or language(self._text) != query.language:
            return None
        self._excerpts = excerpts = Excerpts(query.focus, self._text, self._tokens)
        if not excerpts.has_evidence(_SKIM_PIECE):
            return None
        piece = max(_SKIM_PIECE, round(min(rough, size) / 3))
        return next(excerpts.choose(size, piece, lead=query.sureness < 1))[: query.room]

    def _study(self) -> list[Ids]:
        size = round(_STUDY * math.sqrt(len(self._tokens)))
        if not self._saves(size):
            return self._windows()
        parts = math.ceil(size / _LONGEST_STUDY)
        # The opening says what a text is about, which its later sentences take for granted.
        chosen = islice(self._excerpts.choose(size // parts, _STUDY_PIECE, lead=True), parts)
        return [positions[: self.query.room] for positions in chosen]

    def _saves(self, size: int) -> bool:
        asked = len(self.query.ids)
        return asked > 0 and 0 < size < (1 - _WORTH_SKIPPING) * (asked + len(self._tokens)) - asked

    def _windows(self) -> list[Ids]:
        """Overlapping windows of equal length, no longer than they need to be."""
        length, room = len(self._tokens), self.query.room
        overlap = int(room * _OVERLAP)
        count = max(1, math.ceil((length - overlap) / (room - overlap)))
        size = math.ceil((length + (count - 1) * overlap) / count)
        return [np.arange(start, start + size) for start in np.linspace(0, length - size, count).round().astype(int)]

    def _spans(self, positions: Ids, shift: int) -> tuple[Span, ...]:
        runs = [run for run in np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1) if len(run)]
        offsets = self._tokens.offsets
        return tuple((max(int(offsets[run[0], 0]) - shift, 0), int(offsets[run[-1], 1]) - shift) for run in runs)
