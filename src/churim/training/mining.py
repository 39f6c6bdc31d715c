"""Training pairs: each question with its answers and the first stage's best wrong candidates, as they are served."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from churim.context.selection import near_duplicates
from churim.core.protocols import Scorer
from churim.core.records import Judgement, Passage, titled
from churim.core.unicode import canonical
from churim.evaluation.labels import Question, squeezed
from churim.evaluation.study import Study

_MOST_ANSWER_PASSAGES = 3  # of one document, among which the model picks the one that answers
# A candidate that the model is this sure of, and prefers to the answer, is likely an answer that nobody labelled.
_SURE_LOGIT = 6


class Pair(NamedTuple):
    question: str
    text: str
    label: float


def mine(study: Study, questions: Sequence[Question], scorer: Scorer, negatives: int) -> list[Pair]:
    alike = defaultdict(list)
    for question in questions:
        alike[squeezed(question.text)].append(question)
    pairs: list[Pair] = []
    for done, question in enumerate(questions, 1):
        pairs += _pairs(study, question, alike[squeezed(question.text)], scorer, negatives)
        study.progress("Mining", done, len(questions))
    return list(dict.fromkeys(pairs))


def _pairs(study: Study, question: Question, twins: list[Question], scorer: Scorer, negatives: int) -> list[Pair]:
    """`twins` share the question's text, so what answers one of them is no negative for another."""
    pipeline = study.pipeline(question, None)
    trace = pipeline.gather(question.text, study.eligibility(question), study.settings)
    pipeline.pool(trace, study.settings)
    found = [candidate.passage for candidate in trace.candidates if candidate.passage.text]
    answers: dict[str, list[Passage]] = defaultdict(list)
    for passage in [*filter(question.answered_by, found), *study.answers(question)]:
        own = answers[passage.id]
        if len(own) < _MOST_ANSWER_PASSAGES and all(passage.text != other.text for other in own):
            own.append(passage)
    known = [passage for twin in twins for passage in study.answers(twin)]
    rejected = {label.id for label in question.labels if label.grade <= 0}
    wrong = [passage for passage in found if canonical(passage.id) in rejected]
    for passage in found if answers else ():
        if len(wrong) < negatives and canonical(passage.id) not in rejected and not _repeats(passage, known + wrong):
            wrong.append(passage)

    read = [passage for own in answers.values() for passage in own] + wrong
    judged = {
        id(p): judgement for p, judgement in zip(read, scorer.score(question.text, read), strict=True) if judgement
    }
    right = [max(own, key=lambda passage: judged[id(passage)].logit) for own in answers.values()]
    bar = max([_SURE_LOGIT, *(judged[id(passage)].logit for passage in right)])
    wrong = [p for p in wrong if canonical(p.id) in rejected or judged[id(p)].logit <= bar]
    return [
        Pair(question.text, _as_read(passage, judged[id(passage)]), label)
        for label, passages in ((1.0, right), (0.0, wrong))
        for passage in passages
    ]


def _repeats(passage: Passage, others: Sequence[Passage]) -> bool:
    text = squeezed(passage.text)
    return any(
        text in (theirs := squeezed(other.text)) or theirs in text or near_duplicates(passage.text, other.text)
        for other in others
    )


def _as_read(passage: Passage, judgement: Judgement) -> str:
    """The excerpt that earned the logit. One that opens the text stands under the title, as it does when served."""
    excerpt = " ".join(passage.text[start:end].strip() for start, end in judgement.spans)
    opens = not judgement.spans or not passage.text[: judgement.spans[0][0]].strip()
    return titled(passage.title, excerpt) if opens else excerpt
