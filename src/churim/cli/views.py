"""Results as the terminal shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Column, Table
from rich.text import Text

from churim.answer.answering import Answer
from churim.cli.terminal import out, plain
from churim.core.places import trail
from churim.core.records import Hit, Passage
from churim.report import tables
from churim.report.candidates import highlighted

_SHOWN_CANDIDATES = 10


def show_hits(query: str, hits: Sequence[Hit], first_ranks: Sequence[int]) -> None:
    """Prints a table of hits, each with how far it moved and the sentence that earned its score.

    Args:
        query: The question.
        hits: The hits, best first.
        first_ranks: Each hit's rank before reranking, from 1.
    """
    if not hits:
        out.print("Nothing was found.")
        return
    number_columns = [Column(name, justify="right", no_wrap=True) for name in ("#", "Moved", "Score")]
    table = Table(*number_columns, Column("Passage", overflow="fold"), box=box.SIMPLE_HEAD, show_edge=False, leading=1)
    for rank, (hit, first_rank) in enumerate(zip(hits, first_ranks, strict=True), 1):
        score = "–" if hit.score is None else f"{hit.score:.3f}"
        header = [plain(hit.header, "dim")] if hit.header not in hit.text else []
        passage = Text("\n").join([_heading(hit), *header, _excerpt(query, hit)])
        table.add_row(str(rank), _movement(first_rank, rank), score, passage)
    out.print(table)


def show_answer(answer: Answer) -> None:
    """Prints an answer as the LLM writes it, and then its citations.

    Args:
        answer: The answer, not yet read.
    """
    for piece in answer:
        out.print(plain(piece), end="", soft_wrap=True)
    out.print()
    if answer.citations:
        out.print()
    for citation in answer.citations:
        name = f"[{citation.number}] {citation.id}"
        place = trail(answer.hits[citation.number - 1])
        show_lines([_source(name, citation.page, f"passage {citation.passage + 1}", place)], "cyan")


def show_passages(passages: Sequence[Passage]) -> None:
    """Prints passages whole, each below its place.

    Args:
        passages: The passages, in order.
    """
    for passage in passages:
        show_lines([_source(passage.id, passage.page, f"passage {passage.number + 1}", trail(passage))], "cyan")
        if passage.header not in passage.text:
            show_lines([passage.header], "dim")
        show_lines([*passage.text.splitlines(), ""])


def show_table(table: tables.Table) -> None:
    """Prints a table of a report under its title, with words to the left and numbers to the right.

    Args:
        table: The table.
    """
    columns = [
        Column(name, justify="left" if position in table.words else "right", overflow="fold")
        for position, name in enumerate(table.header)
    ]
    shown = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in table.rows:
        shown.add_row(*map(plain, row))
    out.print(plain(f"\n{table.title}", "bold"), shown)


def show_lines(lines: Sequence[str], style: str = "") -> None:
    """Prints lines to standard output.

    Args:
        lines: The lines.
        style: A style of Rich's, such as "bold".
    """
    for line in lines:
        out.print(plain(line, style), soft_wrap=True)


def show_explanation(explanation: Mapping[str, Any]) -> None:
    """Prints the pool beside the final context, and then what became of each expected document.

    Args:
        explanation: What `Explanation.to_dict` returns.
    """
    out.print(_pool_beside_context(explanation["candidates"]))
    for expected in explanation["expected"]:
        if expected["cause"]:
            show_lines([f"{expected['id']}: {expected['class']} ({expected['cause']})"], "bold red")
            show_lines([f"  {expected['detail']}", f"  {expected['advice']}"])
        else:
            show_lines([f"{expected['id']} reached the context."], "bold green")
    show_lines(explanation["notes"], "yellow")


def _pool_beside_context(pool: Sequence[Mapping[str, Any]]) -> Table:
    pool_entries = [
        _entry(candidate, candidate["pool_rank"], f"→ {candidate['final_rank']}, {candidate['outcome']}")
        for candidate in pool
        if candidate["pool_rank"] <= _SHOWN_CANDIDATES or candidate["answer"]
    ]
    context_entries = [
        _entry(candidate, candidate["final_rank"], f"from {candidate['pool_rank']}")
        for candidate in sorted(pool, key=lambda candidate: candidate["final_rank"])
        if candidate["outcome"] == "delivered"
    ]
    headings = [f"Candidates ({len(pool_entries)} of {len(pool)})", "Final context"]
    table = Table(*(Column(name, ratio=1, overflow="fold") for name in headings), box=box.SIMPLE_HEAD, expand=True)
    table.add_row(Text("\n").join(pool_entries), Text("\n").join(context_entries))
    return table


def _entry(candidate: Mapping[str, Any], rank: int, remark: str) -> Text:
    if candidate["answer"]:
        name = plain(f"{rank}. {candidate['id']} ✓", "bold green")
    else:
        name = plain(f"{rank}. {candidate['id']}", "cyan")
    snippet = plain(candidate["snippet"] or candidate["title"])
    snippet.truncate(out.width // 2 - 8, overflow="ellipsis")
    return Text.assemble(name, (f"  {remark}\n   ", "dim"), snippet)


def _heading(hit: Hit) -> Text:
    heading = plain(_source(hit.id, hit.page, trail(hit)), "cyan")
    if hit.logit is not None and hit.read < 1:
        heading.append(f"  ({hit.read:.0%} read)", "dim")
    if hit.terms:
        heading.append(plain(f"  matched: {', '.join(term for term, _ in hit.terms)}", "dim"))
    return heading


def _source(name: str, page: int | None, *details: str) -> str:
    parts = [name, f"p. {page}" if page else "", *details]
    return " · ".join(part for part in parts if part)


def _movement(first_rank: int, final_rank: int) -> Text:
    if final_rank < first_rank:
        return Text(f"▲{first_rank - final_rank}", "green")
    if final_rank > first_rank:
        return Text(f"▼{final_rank - first_rank}", "red")
    return Text("=", "dim")


def _excerpt(query: str, hit: Hit) -> Text:
    before, sentence, after = highlighted(query, hit)
    return Text.assemble(plain(before), plain(sentence, "bold yellow" if hit.spans else ""), plain(after))
