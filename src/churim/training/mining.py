"""Training examples: each question with its answers and some wrong candidates, as they are served."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from churim.context.duplicates import near_duplicates
from churim.core.records import Judgement, Passage
from churim.core.unicode import canonical
from churim.evaluation.labels import Question, squeezed
from churim.evaluation.runner import Runner
from churim.evaluation.score_cache import CachedScorer
from churim.rerank.cross import CrossScorer

_MOST_ANSWER_PASSAGES = 3  # of one document, among which the model picks the one that answers
# A candidate that the model is this sure of, and prefers to the answer, is likely an answer that nobody labelled.
_SURE_LOGIT = 6
_MOST_LABELLED_NEGATIVES = 15


class Example(NamedTuple):
    """One question with its positives, and then its negatives.

    Attributes:
        question: The question's text.
        texts: The excerpts that the model will read.
        labels: 1 for an answer and 0 for a wrong candidate.
        logits: The base model's logit for each.
    """

    question: str
    texts: tuple[str, ...]
    labels: tuple[float, ...]
    logits: tuple[float, ...]


class _Candidates(NamedTuple):
    answers: list[list[Passage]]  # the passages of each relevant document
    labelled_wrong: list[Passage]
    unlabelled: list[Passage]  # the rest of the pool, which is taken to be wrong


class _Scored(NamedTuple):
    passage: Passage
    judgement: Judgement


def mine(runner: Runner, questions: Sequence[Question], base: CrossScorer, negatives: int, seed: int) -> list[Example]:
    """Finds positives and hard negatives for each question.

    Args:
        runner: Runs the first stage.
        questions: The questions to train on.
        base: The model before training. It picks the passage that answers, and the excerpts.
        negatives: How many wrong candidates each question gets. More are used if they are labelled.
        seed: Seeds the choice of them.
    """
    generator = random.Random(seed)
    scorer = CachedScorer(base)
    by_wording = defaultdict(list)
    for question in questions:
        by_wording[question.wording].append(question)

    examples = []
    for question in runner.each("Mining", questions):
        candidates = _candidates(runner, question, by_wording[question.wording])
        positives, chosen_negatives = _choose(question, candidates, scorer, negatives, generator)
        chosen = positives + chosen_negatives
        if chosen:
            labels = (1.0,) * len(positives) + (0.0,) * len(chosen_negatives)
            logits = tuple(judgement.logit for _, judgement in chosen)
            examples.append(Example(question.text, _as_served(base, question, chosen), labels, logits))
    return list(dict.fromkeys(examples))


def _candidates(runner: Runner, question: Question, same_wording: Sequence[Question]) -> _Candidates:
    """What answers one of the questions with the same wording is no negative for another."""
    trace = runner.run(question, None, runner.settings)
    found = [candidate.passage for candidate in trace.candidates if candidate.passage.text]

    answers: dict[str, list[Passage]] = defaultdict(list)
    for passage in [*filter(question.answered_by, found), *runner.corpus.answers(question)]:
        kept = answers[passage.id]
        if len(kept) < _MOST_ANSWER_PASSAGES and all(passage.text != other.text for other in kept):
            kept.append(passage)

    wrong_ids = {label.id for label in question.labels if label.grade <= 0}
    labelled_wrong = [passage for passage in found if canonical(passage.id) in wrong_ids]
    known_answers = [passage for other in same_wording for passage in runner.corpus.answers(other)]
    pool = found[: runner.settings.pool_size] if answers else []
    unlabelled = [
        passage for passage in pool if canonical(passage.id) not in wrong_ids and not _repeats(passage, known_answers)
    ]
    return _Candidates(list(answers.values()), labelled_wrong, unlabelled)


def _repeats(passage: Passage, others: Sequence[Passage]) -> bool:
    text = squeezed(passage.text)
    for other in others:
        other_text = squeezed(other.text)
        if text in other_text or other_text in text or near_duplicates(passage.text, other.text):
            return True
    return False


def _choose(
    question: Question, candidates: _Candidates, scorer: CachedScorer, negatives: int, generator: random.Random
) -> tuple[list[_Scored], list[_Scored]]:
    """Returns the positives and the negatives."""

    def scored(passages: Sequence[Passage]) -> list[_Scored]:
        judgements = scorer.score(question.text, passages).judgements
        return [
            _Scored(passage, judgement) for passage, judgement in zip(passages, judgements, strict=True) if judgement
        ]

    labelled_count = min(len(candidates.labelled_wrong), max(negatives, _MOST_LABELLED_NEGATIVES))
    labelled = generator.sample(candidates.labelled_wrong, labelled_count)
    guessed = _spread(candidates.unlabelled, negatives - len(labelled), generator)
    # One call scores them all side by side, and the calls below are answered from the cache.
    scored([*(passage for passages in candidates.answers for passage in passages), *labelled, *guessed])

    positives = [max(scored(passages), key=lambda pair: pair.judgement.logit) for passages in candidates.answers]
    highest_allowed = max([_SURE_LOGIT, *(positive.judgement.logit for positive in positives)])
    plausibly_wrong = [pair for pair in scored(guessed) if pair.judgement.logit <= highest_allowed]
    return positives, scored(labelled) + plausibly_wrong


def _spread(ranked: Sequence[Passage], count: int, generator: random.Random) -> list[Passage]:
    """One from each of some widening bands of ranks: for three of thirty, 1 to 3, 4 to 10 and 11 to 30.

    A model that is shown only the wrong candidates that it likes best learns to prefer those that it dislikes.
    """
    count = min(count, len(ranked))
    edges = [0]
    for band in range(1, count + 1):
        edges.append(max(round(len(ranked) ** (band / count)), edges[-1] + 1))
    return [generator.choice(ranked[start:end]) for start, end in pairwise(edges)]


def _as_served(base: CrossScorer, question: Question, chosen: Sequence[_Scored]) -> tuple[str, ...]:
    """Cuts all the texts as most of them were read. Answers are read further, and length would give them away."""
    views = base.views(question.text, chosen)
    read_on = [view.read_on for view in views if view.read_on is not None]
    most_were_read_on = sum(read_on) > len(read_on) / 2
    return tuple(view.thorough if most_were_read_on else view.skimmed for view in views)
