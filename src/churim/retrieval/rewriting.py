"""Query rewriting: from the question as it was typed to the question in the documents' own words.

The passages that a first search finds show what those words are. The retrievers run again only if the question changed.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.places import in_place
from churim.core.trace import Trace
from churim.core.unicode import canonical
from churim.retrieval.repair import apply_repairs, repair_words
from churim.retrieval.synonyms import Synonyms, load_synonyms
from churim.text.notations import Notation, find_notations
from churim.text.words import normalize

if TYPE_CHECKING:
    from churim.index.snapshot import Snapshot

_EVIDENCE_DEPTH = 20  # the passages of each search that are read
_MAX_RESPELLINGS = 10


def retrieve_and_rewrite(
    trace: Trace,
    run_retrievers: Callable[[str], None],
    snapshot: "Snapshot | None",
    eligibility: Eligibility,
    synonyms_file: Path | str | None,
) -> None:
    """Fills a trace with the rewritten question, if there is one, and with the candidates for it.

    Args:
        trace: Holds the question as it was typed.
        run_retrievers: Sets the trace's candidates to those for a question.
        snapshot: The index. Without one nothing is repaired, since nothing could show that a word is absent.
        eligibility: Who asks, and when. No other passage has any say.
        synonyms_file: The team's synonyms, if any.
    """
    synonyms = _current_synonyms(synonyms_file, trace)
    typed = canonical(trace.query)
    searched = synonyms.expand(typed)
    run_retrievers(searched)

    repairs: dict[str, str] = {}
    if snapshot:
        with trace.stage("rewriting"):
            search = partial(_search, snapshot, eligibility)
            repairs = repair_words(typed, [*_best_texts(trace), synonyms.text], search)
    repaired = apply_repairs(typed, repairs)
    if repairs:
        searched = synonyms.expand(repaired)
        run_retrievers(searched)

    with trace.stage("rewriting"):
        texts = _best_texts(trace)
        rewritten = _respell(synonyms.choose(repaired, texts), texts)
    if rewritten != searched:
        run_retrievers(rewritten)

    if rewritten != typed:
        trace.rewritten_query = rewritten
    if repairs:
        trace.notes.append(
            f"Searched for “{rewritten}”, since nothing matches {', '.join(repairs)}. "
            "Words in double quotes are searched as they are typed."
        )
    elif rewritten != typed:
        trace.notes.append(f"Searched for “{rewritten}”.")


def _current_synonyms(path: Path | str | None, trace: Trace) -> Synonyms:
    """A running server outlives a faulty edit of the file."""
    try:
        return load_synonyms(path) if path else Synonyms()
    except InputError as error:
        trace.notes.append(f"The synonyms were not used. {str(error).replace(str(path), Path(str(path)).name)}")
        return Synonyms()


def _best_texts(trace: Trace) -> list[str]:
    ranked = sorted(trace.candidates, key=lambda candidate: min(candidate.ranks.values()))
    return [in_place(candidate.passage) for candidate in ranked if min(candidate.ranks.values()) <= _EVIDENCE_DEPTH]


def _search(snapshot: "Snapshot", eligibility: Eligibility, terms: list[str]) -> list[str]:
    passages = snapshot.match(terms, eligibility, _EVIDENCE_DEPTH)
    return [in_place(passage) for passage in passages if eligibility.refusal(passage) is None]


def _respell(question: str, texts: Sequence[str]) -> str:
    """Writes each amount and day as the best passage that has it does.

    BM25 does not need this, but a reranker cannot calculate: it may well prefer 30,000,000원 to 300,000원 for 30만 원.
    """
    typed_values = list(_amounts_and_days(question))[:_MAX_RESPELLINGS]
    if not typed_values:
        return question
    is_korean = bool(re.search("[가-힣]", question))
    other_script = "[a-z]" if is_korean else "[가-힣]"
    best_spellings: dict[tuple[str, ...], tuple[str, str]] = {}
    for text in texts:
        for terms, spelling in _amounts_and_days(text):
            if not re.search(other_script, spelling):
                best_spellings.setdefault(terms, (spelling, text))

    for terms, typed in typed_values:
        spelling, text = best_spellings.get(terms, (typed, ""))
        if spelling.replace(" ", "") == typed.replace(" ", ""):
            continue
        written = _as_written(spelling).search(text)
        asked = _as_written(typed).search(question)
        if written and asked:
            rest = question[asked.end() :]
            if written[0][-1].isdigit() and rest.startswith(" 원"):
                rest = rest.removeprefix(" ")
            question = question[: asked.start()] + written[0] + rest
    return question


def _amounts_and_days(text: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yields the terms of each, and its normalized spelling."""
    lower_case = normalize(text).casefold()
    for notation in find_notations(lower_case):
        if notation.amount or _is_day(notation):
            yield notation.terms, lower_case[notation.start : notation.end]


def _is_day(notation: Notation) -> bool:
    return notation.is_certain and any(re.fullmatch(r"\d\d-\d\d", term) for term in notation.terms)


def _as_written(spelling: str) -> re.Pattern[str]:
    """Finds a normalized spelling with its capitals and thousands separators."""
    characters = ",?".join(map(re.escape, spelling))
    return re.compile(rf"(?<!\d)(?<!\d[,.]){characters}(?![,.]?\d)", re.IGNORECASE)
