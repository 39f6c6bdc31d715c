"""Marks the sentence or table row of a passage that answers the question, as a cross-encoder judges it."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from threading import Event

import numpy as np

from churim.core.places import in_place, place_fields
from churim.core.records import Document, Span
from churim.protocols import ScoreResult
from churim.rerank.reading import EncodedQuery
from churim.runtime.cross_encoder import CrossEncoder
from churim.runtime.executor import Task, run_tasks
from churim.text.sentences import LINE_END, SENTENCE_END

_SHORTLIST = 3
_ATTENTION_WEIGHT = 0.1  # of the scorer's scale, for e times the attention
_LONGEST_SCRAP = 3  # characters, such as the list marker "가."
_LOWER_CASE_WORD = re.compile(r" +[a-z]")  # the stop before it ends an abbreviation, as in "C. difficile"
_MOST_SENTENCES = 64  # a passage has far fewer, but another retriever may return whole documents


def mark(
    query: EncodedQuery,
    passages: Sequence[Document],
    score: Callable[[Sequence[Document]], ScoreResult],
    deadline: float | None,
    cancel: Event | None,
) -> list[Span | None]:
    """Returns for each passage the range of its text that answers, or `None` if there was no time or no text.

    Each sentence is scored alone below the passage's place. Where the model's attention can be read, it first picks
    a few sentences from the whole passage, and counts beside their scores.

    Args:
        query: The question.
        passages: The most urgent first.
        score: Scores texts for that question.
        deadline: When to stop, on the clock of `time.monotonic`.
        cancel: Is set when nobody waits for the result any more.
    """
    sentences = [answer_sentences(passage) for passage in passages]
    bonuses: dict[int, dict[Span, float]] = {}

    def shortlist(place: int) -> Sequence[Task]:
        bonuses[place] = _shortlist(query, passages[place], sentences[place])
        return []

    run_tasks([partial(shortlist, place) for place, spans in enumerate(sentences) if len(spans) > 1], deadline, cancel)
    choices = [(place, span, bonus) for place in sorted(bonuses.copy()) for span, bonus in bonuses[place].items()]
    texts = []
    for place, (start, end), _ in choices:
        passage = passages[place]
        before_text = in_place(passage).removesuffix(passage.text)
        headings = passage.text[: sentences[place][0][0]]
        texts.append(Document(passage.id, before_text + headings + passage.text[start:end]))

    values: dict[int, dict[Span, float]] = {place: {} for place, _, _ in choices}
    for (place, span, bonus), judgement in zip(choices, score(texts).judgements, strict=True):
        if judgement:
            values[place][span] = judgement.logit + bonus
    marks: list[Span | None] = [spans[0] if len(spans) == 1 else None for spans in sentences]
    for place, by_span in values.items():
        if len(by_span) == len(bonuses[place]):
            marks[place] = max(by_span, key=by_span.__getitem__)
    return marks


def answer_sentences(passage: Document) -> list[Span]:
    """Returns the ranges that may be marked: sentences and lines, or a table's rows, but not the headings above them.

    Args:
        passage: The passage.
    """
    text = passage.text
    place = place_fields(passage)
    boundaries = {0, len(text), *(match.end() for match in LINE_END.finditer(text))}
    if "header" not in place:
        ends = (match.end() for match in SENTENCE_END.finditer(text))
        boundaries.update(end for end in ends if not _LOWER_CASE_WORD.match(text, end))
    spans = []
    start = 0
    for _, end in pairwise(sorted(boundaries)):
        part = text[start:end]
        is_scrap = len(part.strip()) <= _LONGEST_SCRAP and end < len(text) and not part.endswith("\n")
        if is_scrap:
            continue
        if part.strip():
            spans.append((end - len(part.lstrip()), start + len(part.rstrip())))
        start = end

    headings = {_squeezed(name) for name in (*place.get("section", ()), place.get("header", ""), passage.title)}
    for first, (start, _) in enumerate(spans):
        line_end = text.find("\n", start)
        if line_end < 0 or _squeezed(text[text.rfind("\n", 0, start) + 1 : line_end]) not in headings:
            return spans[first:]
    return spans


def _shortlist(query: EncodedQuery, passage: Document, sentences: list[Span]) -> dict[Span, float]:
    """Returns the sentences that are worth scoring, each with the logits that its share of attention adds."""
    model = query.model
    whole = in_place(passage)
    tokens = model.tokenizer.encode(whole)
    last_characters = tokens.offsets[:, 1] - 1 - (len(whole) - len(passage.text))
    sentence_of_token = np.searchsorted([start for start, _ in sentences], last_characters, "right") - 1
    in_sentence = sentence_of_token >= 0
    if isinstance(model, CrossEncoder) and len(tokens) <= query.room:
        attention = model.attention(query.ids, tokens.ids)
        shares = np.bincount(sentence_of_token[in_sentence], attention[in_sentence], len(sentences))
        weight = _ATTENTION_WEIGHT * model.scale.width
        best = np.argsort(-shares, kind="stable")[:_SHORTLIST]
        return {sentences[number]: weight * math.log(shares[number] + 1e-9) for number in best}
    if len(sentences) <= _MOST_SENTENCES or not len(query.ids):
        return dict.fromkeys(sentences[:_MOST_SENTENCES], 0.0)
    closeness = np.zeros((len(sentences), len(query.weights.weights)), np.float32)
    np.maximum.at(closeness, sentence_of_token[in_sentence], query.weights.cosines(tokens.ids[in_sentence]).T)
    closest = np.argsort(-closeness @ query.weights.weights, kind="stable")[:_MOST_SENTENCES]
    return {sentences[number]: 0.0 for number in closest}


def _squeezed(heading: str) -> str:
    return "".join(heading.split()).lstrip("#")
