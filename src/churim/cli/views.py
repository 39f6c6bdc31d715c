"""Results as the terminal shows them."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from rich import box
from rich.table import Column, Table
from rich.text import Text

from churim.cli.terminal import out, plain
from churim.core.records import Hit, Span
from churim.report import tables
from churim.text.sentences import LINE_END, SENTENCE_END
from churim.text.terms import terms

_SHOWN_CHARACTERS = 260
_SHOWN_CANDIDATES = 10


def show_hits(query: str, hits: Sequence[Hit], first_ranks: Sequence[int]) -> None:
    if not hits:
        out.print("Nothing was found.")
        return
    numbers = (Column(name, justify="right", no_wrap=True) for name in ("#", "Moved", "Score"))
    table = Table(*numbers, Column("Passage", overflow="fold"), box=box.SIMPLE_HEAD, show_edge=False, leading=1)
    for rank, (hit, first) in enumerate(zip(hits, first_ranks, strict=True), 1):
        place = [hit.id, f"p. {hit.page}" if hit.page else "", hit.title]
        heading = plain(" · ".join(filter(None, place)), "cyan")
        if hit.logit is not None and hit.read < 1:
            heading.append(f"  ({hit.read:.0%} read)", "dim")
        score = "–" if hit.score is None else f"{hit.score:.3f}"
        table.add_row(str(rank), _movement(first, rank), score, Text("\n").join([heading, _deciding_text(query, hit)]))
    out.print(table)


def show_table(own: tables.Table) -> None:
    columns = [
        Column(name, justify="left" if place in own.words else "right", overflow="fold")
        for place, name in enumerate(own.header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in own.rows:
        table.add_row(*map(plain, row))
    out.print(plain(f"\n{own.title}", "bold"), table)


def show_lines(lines: Sequence[str], style: str = "") -> None:
    for line in lines:
        out.print(plain(line, style), soft_wrap=True)


def show_explanation(explanation: Mapping[str, Any]) -> None:
    pool = explanation["candidates"]
    listed = [own for own in pool if own["pool_rank"] <= _SHOWN_CANDIDATES or own["answer"]]
    context = sorted((own for own in pool if own["outcome"] == "delivered"), key=lambda own: own["final_rank"])
    headings = f"Candidates ({len(listed)} of {len(pool)})", "Final context"
    table = Table(*(Column(name, ratio=1, overflow="fold") for name in headings), box=box.SIMPLE_HEAD, expand=True)
    left = [_entry(own, own["pool_rank"], f"→ {own['final_rank']}, {own['outcome']}") for own in listed]
    right = [_entry(own, own["final_rank"], f"from {own['pool_rank']}") for own in context]
    table.add_row(Text("\n").join(left), Text("\n").join(right))
    out.print(table)
    for own in explanation["expected"]:
        if own["cause"]:
            show_lines([f"{own['id']}: {own['class']} ({own['cause']})"], "bold red")
            show_lines([f"  {own['detail']}", f"  {own['advice']}"])
        else:
            show_lines([f"{own['id']} reached the context."], "bold green")
    show_lines(explanation["notes"], "yellow")


def _entry(own: Mapping[str, Any], rank: int, remark: str) -> Text:
    name = plain(f"{rank}. {own['id']}{' ✓' * own['answer']}", "bold green" if own["answer"] else "cyan")
    snippet = plain(own["snippet"] or own["title"])
    snippet.truncate(out.width // 2 - 8, overflow="ellipsis")
    return Text.assemble(name, (f"  {remark}\n   ", "dim"), snippet)


def _movement(first: int, final: int) -> Text:
    if first == final:
        return Text("=", "dim")
    return Text(f"▲{first - final}", "green") if first > final else Text(f"▼{final - first}", "red")


def _deciding_text(query: str, hit: Hit) -> Text:
    """Of what the model read, the sentence closest to the query in bold, with some text around it."""
    wanted = set(terms(query))
    sentences: list[Span] = []
    for start, end in hit.spans or [(0, len(hit.text))]:
        ends = (match.end() for pattern in (SENTENCE_END, LINE_END) for match in pattern.finditer(hit.text, start, end))
        cuts = sorted({start, *ends, end})
        sentences += pairwise(cuts)
    start, end = max(sentences, key=lambda s: len(wanted.intersection(terms(hit.text[s[0] : s[1]]))), default=(0, 0))
    end = min(end, start + 2 * _SHOWN_CHARACTERS)
    first = max(0, start - max(0, _SHOWN_CHARACTERS - (end - start)) // 3)
    last = max(end, first + _SHOWN_CHARACTERS)
    parts = ("…" * (first > 0) + hit.text[first:start], hit.text[start:end], hit.text[end:last])
    before, middle, after = (re.sub(r"\s+", " ", part) for part in parts)
    more = "…" * (last < len(hit.text))
    return Text.assemble(plain(before), plain(middle, "bold yellow" if hit.spans else ""), plain(after + more))
