"""The first stage's evidence for each candidate, which chooses the pool and then advises the reranker.

    advice = bm25_weight · bm25 + cosine_weight · cosine + name_weight · name + 3 · order

Each term is on a scale that holds for any question, index and embedder, and the weights turn it into logits.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from churim.core.records import ScoreKind
from churim.core.settings import Settings
from churim.core.trace import Candidate
from churim.protocols import RetrievalResult
from churim.retrieval.names import named_share
from churim.text.terms import heading_terms, query_terms

_ORDER_WEIGHT = 3.0  # about what the best BM25 match of a question gains over an ordinary one
_USUAL_CORPUS_SIZE = 10_000  # for a BM25 retriever that does not say
# What a passage that only just answers a question usually has.
_USUAL_EVIDENCE = {"bm25": 1.0, "cosine": 0.5}


def add_evidence(
    query: str,
    candidates: Sequence[Candidate],
    results: Mapping[str, RetrievalResult],
    kinds: Mapping[str, ScoreKind],
    depth: int,
) -> None:
    """Sets each candidate's `evidence`. Of several retrievers of one kind, the most favourable counts.

    Args:
        query: The question.
        candidates: All that the retrievers returned.
        results: What each retriever returned, by its name.
        kinds: What each declared its scores to be.
        depth: How many passages each was asked for.
    """
    terms = set(query_terms(query))
    values: dict[str, list[dict[int, float]]] = defaultdict(list)
    for name, result in results.items():
        found = {position: candidate for position, candidate in enumerate(candidates) if name in candidate.ranks}
        scores = {position: candidate.first_scores.get(name, math.nan) for position, candidate in found.items()}
        kind = kinds[name] if all(map(math.isfinite, scores.values())) else "order"
        if kind == "bm25":
            # A long or rare question scores higher by chance alone. No term's idf exceeds the log of the corpus's size.
            unit = math.sqrt(max(len(terms), 1) * math.log(2 + (result.corpus_size or _USUAL_CORPUS_SIZE)))
            values[kind].append(
                # Ever more shared words say ever less, and seeing past them is the reranker's job.
                {position: math.log1p(max(score, 0) / unit) for position, score in scores.items()}
            )
        elif kind == "cosine":
            # Some embedders give any two texts 0.7, and have only the rest of the range to tell them apart.
            zero = result.unrelated_cosine
            values[kind].append({position: (score - zero) / (1 - zero) for position, score in scores.items()})
        else:
            values[kind].append({position: candidate.ranks[name] ** -0.5 for position, candidate in found.items()})

    for kind_name, rankings in values.items():
        # What a retriever did not return is no better than its last, if its list was cut off.
        unreturned = min(min(ranking.values()) if len(ranking) >= depth else 0.0 for ranking in rankings)
        for position, candidate in enumerate(candidates):
            known = (ranking[position] for ranking in rankings if position in ranking)
            candidate.evidence[kind_name] = max(known, default=unreturned)

    shares = {file: named_share(query, file) for file in {candidate.passage.file for candidate in candidates}}
    headings = {heading for candidate in candidates for heading in candidate.passage.section}
    asked_by_number = {heading for heading in headings if not terms.isdisjoint(heading_terms(heading))}
    for candidate in candidates:
        candidate.evidence["name"] = shares[candidate.passage.file]
        if not asked_by_number.isdisjoint(candidate.passage.section):
            candidate.evidence["name"] += 1  # an article's number is its whole name


def advice(candidate: Candidate, settings: Settings) -> float:
    """Returns the logits that the first stage gives a candidate, counted from one that only just answers.

    Counting from there keeps the "nothing relevant" floor in place when a weight changes or a retriever is missing.

    Args:
        candidate: With its `evidence`.
        settings: They hold the weights.
    """
    weights = {
        "bm25": settings.bm25_weight,
        "cosine": settings.cosine_weight,
        "name": settings.name_weight,
        "order": _ORDER_WEIGHT,
    }
    return sum(weights[kind] * (value - _USUAL_EVIDENCE.get(kind, 0)) for kind, value in candidate.evidence.items())
