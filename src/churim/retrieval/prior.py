"""The first stage's advice: how many logits each candidate falls short of its best."""

from collections.abc import Sequence

import numpy as np

from churim.core.trace import Candidate
from churim.retrieval.fusion import scaled_scores
from churim.text.language import PRODUCT_CODE, language
from churim.text.terms import content_words

# A few words are shared by chance, and seeing past them is the reranker's job. Ten are not, and a question that long
# is also unlike those that rerankers are trained on. So shared words weigh more as the question grows.
_QUESTION_WORDS = (6, 10)
_LOGITS_FOR_BM25 = (0.5, 18)
_LOGITS_FOR_OTHERS = (3, 9)
_WORDS_PER_CODE = 8  # nobody shares a product code by chance
_LOGITS_PER_COSINE = 15  # unscaled, so that an embedder that hardly tells candidates apart hardly advises


def advise(query: str, candidates: Sequence[Candidate]) -> None:
    """Sets each candidate's `shortfall`.

    Args:
        query: The question.
        candidates: All that the retrievers returned.
    """
    names = {name for candidate in candidates for name in candidate.ranks}
    words = content_words(query) + _WORDS_PER_CODE * len(PRODUCT_CODE.findall(query))
    behind = {name: 1 - np.array(scaled_scores(candidates, name)) for name in sorted(names)}
    if "bm25" in names and len(names) > 1:
        # BM25's silence about a passage in another language says nothing, so the other retrievers speak for it.
        query_language = language(query)
        foreign = np.array([language(candidate.passage.text) != query_language for candidate in candidates])
        others = np.mean([lag for name, lag in behind.items() if name != "bm25"], axis=0)
        stand_in = others if (behind["bm25"][~foreign] < 1).any() else 0
        behind["bm25"] = np.where(foreign, np.minimum(behind["bm25"], stand_in), behind["bm25"])
    shortfalls = np.zeros(len(candidates))
    for name, lag in behind.items():
        if name == "dense":
            shortfalls += (
                lag * _LOGITS_PER_COSINE * np.ptp([c.first_scores.get(name, 0) for c in candidates if name in c.ranks])
            )
        else:
            shortfalls += lag * np.interp(
                words, _QUESTION_WORDS, _LOGITS_FOR_BM25 if name == "bm25" else _LOGITS_FOR_OTHERS
            )
    for candidate, shortfall in zip(candidates, shortfalls - min(shortfalls, default=0), strict=True):
        candidate.shortfall = float(shortfall)
