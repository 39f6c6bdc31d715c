"""Results as the terminal shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Column, Table
from rich.text import Text

from churim.answer.answering import Answer
from churim.cli.terminal import out, plain
from churim.core.records import Hit
from churim.report import tables
from churim.report.candidates import highlighted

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
        if hit.terms:
            heading.append(plain(f"  matched: {', '.join(term for term, _ in hit.terms)}", "dim"))
        score = "–" if hit.score is None else f"{hit.score:.3f}"
        table.add_row(str(rank), _movement(first, rank), score, Text("\n").join([heading, _deciding_text(query, hit)]))
    out.print(table)


def show_answer(answer: Answer) -> None:
    for piece in answer:
        out.print(plain(piece), end="", soft_wrap=True)
    out.print("\n" * bool(answer.citations))
    for own in answer.citations:
        place = [
            f"[{own.number}] {own.id}",
            f"p. {own.page}" if own.page else "",
            f"passage {own.passage + 1}",
            own.title,
        ]
        show_lines([" · ".join(filter(None, place))], "cyan")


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
    before, deciding, after = highlighted(query, hit.text, hit.spans)
    return Text.assemble(plain(before), plain(deciding, "bold yellow" if hit.spans else ""), plain(after))
