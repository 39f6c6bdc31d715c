"""Things that can be written in several ways (dates, articles and amounts), each with the same terms in all of them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property

from churim.text.words import PARTICLES


@dataclass(frozen=True)
class Notation:
    """One date, article or amount in a text.

    Attributes:
        start: Where it begins.
        end: Where it ends.
        terms: Its search terms, which are the same however it is written.
        is_certain: Whether it can mean nothing else, so that a question needs no other terms for it.
        amount: For an amount, the part of it that holds the figures. Otherwise "".
    """

    start: int
    end: int
    terms: tuple[str, ...]
    is_certain: bool
    amount: str


def find_notations(text: str) -> Iterator[Notation]:
    """Yields the dates, articles and amounts of a text, in their order.

    Args:
        text: Normalized, and in lower case.
    """
    end = 0
    for start in _START.finditer(text):
        if start.start() < end:
            continue
        for form in _FORMS:
            match = form.pattern.match(text, start.start())
            if match and (terms := form.read(match)) is not None:
                end = match.end()
                yield Notation(match.start(), end, tuple(terms), form.is_certain, match.groupdict().get("amount", ""))
                break


def is_article(term: str) -> bool:
    """Tells whether a term stands for an article, a chapter or an annex.

    Args:
        term: One of a notation's terms.
    """
    return "§" in term


# Dates

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:3]: number for number, name in enumerate(_MONTH_NAMES.split(), 1)}
_FULL_MONTH_NAME = _MONTH_NAMES.replace(" ", "|")
_MONTH_NAME = rf"(?P<month>{_FULL_MONTH_NAME}|sept|{'|'.join(_MONTHS)})\b\.?"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_ANY_YEAR = r"(?P<year>(?:19|20)\d\d|(?<=['‘’`])\d\d)"  # '26 too
_MONTH = r"(?P<month>1[0-2]|0?[1-9])(?!\d)"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])(?!\d)"
_ORDINAL_DAY = rf"{_DAY}(?:st|nd|rd|th)?\b"
_NO_MORE_DIGITS = r"(?![-./]?\d)"


def _read_date(match: re.Match[str]) -> list[str] | None:
    parts = match.groupdict()
    return _date_terms(parts.get("year"), parts.get("month"), parts.get("day"))


def _read_date_in_either_order(match: re.Match[str]) -> list[str] | None:
    """7/9/2026 is July or September, so both find it."""
    month_first = _date_terms(match["year"], match["first"], match["second"]) or []
    day_first = _date_terms(match["year"], match["second"], match["first"]) or []
    return list(dict.fromkeys(month_first + day_first)) or None


def _date_terms(year: str | None, month: str | None, day: str | None) -> list[str] | None:
    """Each part is a term too, so that a month or a year alone finds the date. `None` if there is no such day."""
    if year and len(year) == 2:
        year = ("20" if year < "50" else "19") + year
    found = [year] if year else []
    if not month:
        return found
    month_number = _MONTHS.get(month[:3]) or int(month)
    with suppress(ValueError):
        valid = date(int(year or 2000), month_number, int(day or 1))
        found.append(f"{valid.month}월")
        if year:
            found.append(f"{valid:%Y-%m}")
        if day:
            found += [str(valid.day), f"{valid:%m-%d}"]
        if year and day:
            found.append(f"{valid:%Y%m%d}")
        return found
    return None


# Articles

_DIVISIONS = {"조": "", "article": "", "art": "", "section": "", "§": "", "장": "장", "chapter": "장"}
_DIVISIONS |= {"별표": "별표", "annex": "별표", "appendix": "별표", "별지": "별지"}
_NUMBER = r"(?P<number>\d{1,4})"
_BRANCH = r"(?:의 ?(?P<branch>\d{1,3})(?!\d| ?[항호](?![가-힣])|[항호]))?"  # 제15조의2, but not 제15조의 2항


def _read_article(match: re.Match[str]) -> list[str]:
    term = f"{_DIVISIONS[match['division']]}§{int(match['number'])}"
    return [f"{term}-{int(match['branch'])}" if match["branch"] else term]


def _read_article_or_amount(match: re.Match[str]) -> list[str]:
    """15조 is an article, or fifteen trillion."""
    return _read_article(match) + ([] if match["branch"] else _korean_values(f"{match['number']}조"))


# Amounts

_DIGITS = r"\d{1,15}(?:\.\d{1,6})?"
_KOREAN_DIGITS = {digit: value for value, digit in enumerate("일이삼사오육칠팔구", 1)}
_SMALL_UNITS = {"십": 10, "백": 100, "천": 1000}
_LARGE_UNITS = {"만": 10**4, "억": 10**8, "조": 10**12}
_UNIT = "[십백천만억조]"
_COUNT = rf"(?:{_DIGITS}|[일이삼사오육칠팔구])"
# After a space, 원 may begin another word, as in 15조 원칙.
_CURRENCY = rf"(?=원| ?달러| 원(?:정|짜리|어치|씩|대|이상|이하|초과|미만|이내)?{PARTICLES}(?![가-힣]))"
_ENGLISH_DIGITS = {
    word: value for value, word in enumerate(re.findall(r"\w+", "one two three four five six seven eight nine ten"), 1)
}
_ENGLISH_UNITS = {"thousand": 3, "k": 3, "million": 6, "mn": 6, "m": 6, "billion": 9, "bn": 9, "b": 9, "trillion": 12}


def _read_korean_amount(match: re.Match[str]) -> list[str]:
    return _korean_values(match["amount"])


def _read_english_amount(match: re.Match[str]) -> list[str]:
    count = Decimal(_ENGLISH_DIGITS.get(match["amount"], match["amount"]))
    return [_value_term(count.scaleb(_ENGLISH_UNITS[match["unit"]]))]


def _korean_values(amount: str) -> list[str]:
    """One value for 1억 2천만, and two for 100만 200만."""
    values = []
    total = group = count = Decimal(0)  # the finished large units, the thousands to tens, and the last digits
    last_large_unit = 0
    for token in re.findall(rf"{_DIGITS}|\S", amount):
        if token in _SMALL_UNITS:
            group += (count or 1) * _SMALL_UNITS[token]
            count = Decimal(0)
        elif token in _LARGE_UNITS:
            if 0 < last_large_unit <= _LARGE_UNITS[token]:
                values.append(total)
                total = Decimal(0)
            last_large_unit = _LARGE_UNITS[token]
            total += (group + count or 1) * last_large_unit
            group = count = Decimal(0)
        else:
            count = Decimal(_KOREAN_DIGITS.get(token, token))
    if last_large_unit == _LARGE_UNITS["억"] and not count:
        group *= _LARGE_UNITS["만"]  # people say 1억 2천 for 1억 2천만
    return [_value_term(value) for value in [*values, total + group + count]]


def _value_term(value: Decimal) -> str:
    return f"{value.normalize():f}"


@dataclass(frozen=True)
class _Form:
    regex: str
    read: Callable[[re.Match[str]], list[str] | None]  # `None` passes the text on to the next form
    is_certain: bool = True

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.regex, re.ASCII)


_BARE_ARTICLE = rf"{_NUMBER}(?P<division>조)(?! ?\d+{_UNIT}){_BRANCH}"  # not 15조 3천억

# At each possible start, the first form that matches wins.
_FORMS = [
    # 2026년 7월 9일, 26년 7월 and 7월
    _Form(rf"(?:(?P<year>(?:19|20)?\d\d) ?년도?\s?)?{_MONTH} ?월(?:\s?{_DAY} ?일)?", _read_date),
    # 2026-07-09, 2026. 7. 9. and '26.7.9.
    _Form(rf"{_ANY_YEAR}(?P<mark>[-./_]) ?{_MONTH}(?P=mark) ?{_DAY}(?!\.\d)", _read_date),
    # 26.07.09, 20260709 and 2026.7 may be a version, a serial number and a decimal.
    _Form(
        rf"(?P<year>\d\d)(?P<mark>[-./])(?P<month>\d\d)(?P=mark)(?P<day>\d\d){_NO_MORE_DIGITS}",
        _read_date,
        is_certain=False,
    ),
    _Form(r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?![\d원])", _read_date, is_certain=False),
    _Form(rf"{_ANY_YEAR}(?:[-./]|\. (?=\d\d?[.월])){_MONTH}{_NO_MORE_DIGITS}", _read_date, is_certain=False),
    _Form(r"(?<=['‘’`])(?P<year>\d\d)년", _read_date, is_certain=False),
    _Form(rf"(?P<first>\d\d?)(?P<mark>[-./])(?P<second>\d\d?)(?P=mark){_YEAR}", _read_date_in_either_order),
    # 7. 9.(목) and 7/9(목)
    _Form(rf"{_MONTH}[./] ?{_DAY}(?=\.? ?\([월화수목금토일](?:요일)?\))", _read_date),
    # July 9, 2026, 9 July 2026, July 2026 and July
    _Form(rf"{_MONTH_NAME}\s{_ORDINAL_DAY}(?:,?\s{_YEAR})?", _read_date),
    _Form(rf"{_ORDINAL_DAY}[\s-](?:of )?{_MONTH_NAME},?[\s-]{_YEAR}", _read_date),
    _Form(rf"{_ORDINAL_DAY} (?:of )?(?!may){_MONTH_NAME}(?! \d)", _read_date),
    _Form(rf"{_MONTH_NAME},?\s(?:of )?{_YEAR}", _read_date),
    _Form(rf"(?:(?<=\bin )|(?!may))(?P<month>{_FULL_MONTH_NAME})\b", _read_date, is_certain=False),
    # 제15조, 제 15 조의2, 제3장, 별표 1 and Article 15
    _Form(rf"제 ?{_NUMBER} ?(?P<division>[조장]){_BRANCH}", _read_article),
    _Form(rf"(?P<division>별표|별지) ?제? ?{_NUMBER}(?!\d)호?{_BRANCH}", _read_article),
    _Form(
        rf"(?P<division>article|art|section|§|chapter|annex|appendix)\.? ?{_NUMBER}"
        rf"(?:-(?P<branch>\d{{1,3}}))?{_NO_MORE_DIGITS}",
        _read_article,
        is_certain=False,
    ),
    # The unit of a table, as in (단위: 백만원), is no amount.
    _Form(rf"단위 ?:? ?{_UNIT}+", lambda _: [], is_certain=False),
    # 3백만 원, 삼백만원 and 1억 2천만 원
    _Form(
        rf"(?:일?금)?(?P<amount>(?!조){_COUNT}? ?{_UNIT}(?:(?: ?{_COUNT})? ?{_UNIT}){{0,15}}(?: ?{_COUNT})?)"
        + _CURRENCY,
        _read_korean_amount,
    ),
    # 15조 and 15조의2. Where more of the word follows, it may be 17조내용 or 3조각.
    _Form(rf"{_BARE_ARTICLE}(?={PARTICLES}(?![가-힣]))", _read_article_or_amount),
    _Form(_BARE_ARTICLE, _read_article_or_amount, is_certain=False),
    # 1.5억 and 3만 5천, but not 5만큼
    _Form(
        rf"(?P<amount>{_DIGITS}{_UNIT}{{1,3}}(?: ?{_DIGITS}{_UNIT}{{1,3}}){{0,7}}(?:(?<=[만천])\d{{1,4}})?)(?!큼)",
        _read_korean_amount,
    ),
    # 삼백만 and 오억
    _Form(
        r"(?P<amount>(?:[일이삼사오육칠팔구]?[십백천만억]){2,12}|[일이삼사오육칠팔구]억)(?![가-힣])",
        _read_korean_amount,
        is_certain=False,
    ),
    # 3 million, $3M, 3,000,000.00 and 3,000,000
    _Form(
        rf"(?P<amount>{_DIGITS}|{'|'.join(_ENGLISH_DIGITS)})[\s-]?(?P<unit>thousand|[mb]illion|trillion|[mb]n)\b",
        _read_english_amount,
    ),
    _Form(rf"(?<=[$€£₩])(?P<amount>{_DIGITS})(?P<unit>[kmb])\b", _read_english_amount),
    _Form(r"(?P<amount>\d{4,15})\.00(?![\d.]\d|\d)", lambda match: [match["amount"]]),
    _Form(r"(?P<amount>[1-9]\d{1,11}00)(?![a-z\d년]|[-./]\d)", lambda match: [match["amount"]], is_certain=False),
]

# Trying every form at every character would be slow, so one pattern first finds the places where any of them fits.
_ENGLISH_STARTS = [*_MONTHS, *_ENGLISH_DIGITS, "art", "section", "chapter", "annex", "appendix"]
_STARTS = [
    r"(?<!\d)(?<!\d\.)\d",  # not inside a number
    rf"(?<!\d)(?:{'|'.join(_ENGLISH_STARTS)})",
    r"제\d|(?<![가-힣])제 \d|별[표지]|§|단위",
    rf"(?<![가-힣\d])(?:일?금)?[일이삼사오육칠팔구]?{_UNIT}",
]
_FIRST_CHARACTERS = "".join(word[0] for word in _ENGLISH_STARTS) + r"\d제별§단금일이삼사오육칠팔구십백천만억"
_ANY_FORM = "|".join(re.sub(r"\?P<\w+>", "?:", form.regex).replace("(?P=mark)", ".") for form in _FORMS)
_START = re.compile(rf"(?<![a-z])(?=[{_FIRST_CHARACTERS}])(?={'|'.join(_STARTS)})(?={_ANY_FORM})", re.ASCII)
