"""The groups of questions that are also reported apart."""

from collections.abc import Sequence

from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.evaluation.labels import Question
from churim.text.language import NEGATION, NUMBER, PRODUCT_CODE, language
from churim.text.terms import terms

_LANGUAGES = {"ko": "Korean", "en": "English", "other": "other"}


def slices_of(question: Question, answers: Sequence[Passage]) -> list[tuple[str, str]]:
    """Pairs of a kind of slice and its name. `answers` are the labelled passages whose text is known."""
    text = canonical(question.text)
    answer = " ".join(f"{passage.title} {passage.text}" for passage in answers)
    pair = f"{_LANGUAGES[language(text)]}→{_LANGUAGES[language(answer)] if answer.strip() else 'unknown'}"
    kinds = {
        "product code": PRODUCT_CODE.search(text),
        "date or number": NUMBER.search(PRODUCT_CODE.sub("", text)),
        "negation": NEGATION.search(text),
        "no word in common": answer.strip() and set(terms(text)).isdisjoint(terms(answer)),
    }
    detected = [("kind", kind) for kind, present in kinds.items() if present]
    return [("language", pair), *(("tag", tag) for tag in question.tags), *detected]
