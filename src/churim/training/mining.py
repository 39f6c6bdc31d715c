"""Training examples: each question with its answers and some wrong candidates, as they are served."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from churim.context.duplicates import near_duplicates
from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.evaluation.labels import Question, squeezed
from churim.evaluation.score_cache import CachedScorer
from churim.evaluation.study import Study
from churim.rerank.cross import CrossScorer
from churim.rerank.reading import View

_MOST_ANSWER_PASSAGES = 3  # of one document, among which the model picks the one that answers
# A candidate that the model is this sure of, and prefers to the answer, is likely an answer that nobody labelled.
_SURE_LOGIT = 6
_MOST_REJECTED = 15


class Example(NamedTuple):
    question: str
    texts: tuple[str, ...]
    labels: tuple[float, ...]
    logits: tuple[float, ...]  # the base model's


def mine(study: Study, questions: Sequence[Question], base: CrossScorer, negatives: int, seed: int) -> list[Example]:
    alike, examples, chance, scorer = defaultdict(list), [], random.Random(seed), CachedScorer(base)
    for question in questions:
        alike[squeezed(question.text)].append(question)
    for done, question in enumerate(questions, 1):
        answers, rejected, others = _candidates(study, question, alike[squeezed(question.text)])
        rejected = chance.sample(rejected, min(len(rejected), max(negatives, _MOST_REJECTED)))
        guessed = _spread(others, negatives - len(rejected), chance)
        read = [*(passage for own in answers for passage in own), *rejected, *guessed]
        judged = {id(p): own for p, own in zip(read, scorer.score(question.text, read).judgements, strict=True) if own}
        logit = {key: own.logit for key, own in judged.items()}
        right = [max(own, key=lambda passage: logit[id(passage)]) for own in answers]
        best = max((logit[id(passage)] for passage in right), default=0)
        wrong = rejected + [passage for passage in guessed if logit[id(passage)] <= max(_SURE_LOGIT, best)]
        if right or wrong:
            views = base.views(question.text, [(passage, judged[id(passage)]) for passage in right + wrong])
            labels = (1.0,) * len(right) + (0.0,) * len(wrong)
            logits = tuple(logit[id(passage)] for passage in right + wrong)
            examples.append(Example(question.text, _as_served(views), labels, logits))
        study.progress("Mining", done, len(questions))
    return list(dict.fromkeys(examples))


def _spread(ranked: Sequence[Passage], count: int, chance: random.Random) -> list[Passage]:
    """One from each of some widening bands of ranks: for three of thirty, 1 to 3, 4 to 10 and 11 to 30.

    A model that is shown only the wrong candidates that it likes best learns to prefer those that it dislikes.
    """
    count, edges = min(count, len(ranked)), [0]
    for band in range(1, count + 1):
        edges.append(max(round(len(ranked) ** (band / count)), edges[-1] + 1))
    return [chance.choice(ranked[start:end]) for start, end in pairwise(edges)]


def _as_served(views: Sequence[View]) -> tuple[str, ...]:
    """All as most of them were read. Answers are read on more often, and length alone would give them away."""
    read_on = [view.read_on for view in views if view.read_on is not None]
    return tuple(view.thorough if 2 * sum(read_on) > len(read_on) else view.skimmed for view in views)


def _candidates(
    study: Study, question: Question, twins: list[Question]
) -> tuple[list[list[Passage]], list[Passage], list[Passage]]:
    """Each answer's passages, the candidates that are labelled as wrong, and those that are taken to be.

    `twins` share the question's text, so what answers one of them is no negative for another.
    """
    pipeline = study.pipeline(question, None)
    trace = pipeline.run(question.text, study.eligibility(question), study.settings)
    found = [candidate.passage for candidate in trace.candidates if candidate.passage.text]
    answers: dict[str, list[Passage]] = defaultdict(list)
    for passage in [*filter(question.answered_by, found), *study.answers(question)]:
        own = answers[passage.id]
        if len(own) < _MOST_ANSWER_PASSAGES and all(passage.text != other.text for other in own):
            own.append(passage)
    known = [passage for twin in twins for passage in study.answers(twin)]
    barred = {label.id for label in question.labels if label.grade <= 0}
    rejected = [passage for passage in found if canonical(passage.id) in barred]
    pool = found[: study.settings.pool_size] if answers else []
    others = [passage for passage in pool if canonical(passage.id) not in barred and not _repeats(passage, known)]
    return list(answers.values()), rejected, others


def _repeats(passage: Passage, others: Sequence[Passage]) -> bool:
    text = squeezed(passage.text)
    return any(
        text in (theirs := squeezed(other.text)) or theirs in text or near_duplicates(passage.text, other.text)
        for other in others
    )
