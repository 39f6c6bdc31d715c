"""`churim eval`, `explain` and `tune`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from churim.cli import options
from churim.cli.sources import Source, source_options
from churim.cli.terminal import print_json, progress_bars, say
from churim.core.errors import InputError
from churim.core.settings import Effort, Settings
from churim.core.trace import find_logged

Fresh = Annotated[bool, Option("--fresh", help="Score again what earlier runs scored.")]


@options.shared(retrievers=options.retrievers)
def study_options(
    retrievers: options.Retrievers,
    dataset: Annotated[Path, Argument(help="A BEIR folder, or a table of questions.")],
    index: options.OptionalIndex = None,
    folder: Annotated[Path | None, Option(help="A folder of documents, in place of an index.")] = None,
    run: Annotated[Path | None, Option(help="Another system's candidates: a TREC run or JSON Lines.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Use a seeded sample of this many questions.")] = None,
) -> dict[str, Any]:
    opened = Source(folder, index, retrievers).index()
    return {"dataset": dataset, "index": opened, "retrievers": retrievers, "run": run, "limit": limit}


@options.shared(study=study_options, settings=options.search_settings, asker=options.asker)
def evaluate(
    study: dict[str, Any],
    settings: Settings,
    asker: options.Asker,
    split: Annotated[str, Option(help="Which of a BEIR folder's qrels to use.")] = "test",
    report: Annotated[Path | None, Option(help="Write a self-contained HTML report.")] = None,
    show_restricted: Annotated[bool, Option("--show-restricted", help="Put restricted text in the report.")] = False,
    export: Annotated[Path | None, Option(help="Write one line a question: .csv, .tsv or .jsonl.")] = None,
    write_run: Annotated[Path | None, Option(help="Write the final ranking as a TREC run.")] = None,
    inject_positives: Annotated[
        bool, Option("--inject-positives", help="Measure the reranker's upper bound, with the answers in the pool.")
    ] = False,
    compare: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Another reranker to compare; repeatable.")
    ] = None,
    answers: Annotated[bool, Option("--answers", help="Also have the LLM answer, and check its citations.")] = False,
    fresh: Fresh = False,
    as_json: options.Json = False,
) -> None:
    """Measure retrieval before and after reranking, and name the stage that lost each answer."""
    from churim import evaluation
    from churim.cli.views import show_lines, show_table
    from churim.report import tables

    _check_writable(report, export, write_run)
    choices: dict[str, Any] = {"split": split, "inject_positives": inject_positives, "fresh": fresh}
    choices |= {"compare": compare or (), "answers": answers}
    with progress_bars() as advance:
        result = evaluation.evaluate(**study, **vars(asker), **choices, settings=settings, progress=advance)
    if report:
        result.write_report(report, show_restricted)
    if export:
        result.export(export)
    if write_run:
        result.write_run(write_run)
    summary = result.summary()
    if as_json:
        print_json(summary)
        return
    show_lines([tables.evaluation_title(summary)], "bold")
    show_lines(tables.evaluation_facts(summary))
    for table in tables.evaluation_tables(summary):
        show_table(table)
    show_lines(["", summary["verdict"]], "bold")


@options.shared(source=source_options, settings=options.search_settings, asker=options.asker)
def explain(
    query: Annotated[str, Argument(help="The question; with --trace, also its request id.")],
    expect: Annotated[list[str], Option(metavar="ID", help="The document that should arrive; repeatable.")],
    settings: Settings,
    asker: options.Asker,
    source: Source,
    page: Annotated[int | None, Option(help="The page that holds the answer.")] = None,
    quote: Annotated[str | None, Option(help="Words that the right passage holds.")] = None,
    trace: Annotated[Path | None, Option(help="Read the request from this log instead of searching.")] = None,
    as_json: options.Json = False,
) -> None:
    """Say where a document was lost, and what to look at."""
    from churim import evaluation
    from churim.cli.views import show_explanation

    labels = [evaluation.Label(name, page=page, quote=quote) for name in expect]
    if trace:
        explanation = evaluation.explain_trace(find_logged(trace, query), labels, source.index(), source.retrievers)
    else:
        explanation = evaluation.explain(source.pipeline(settings), query, labels, **vars(asker))
    (print_json if as_json else show_explanation)(explanation.to_dict())


@options.shared(study=study_options, settings=options.scorer_settings, asker=options.asker)
def tune(
    study: dict[str, Any],
    settings: Settings,
    asker: options.Asker,
    latency_ms: Annotated[float | None, Option(min=1, help="The most that a search may take, at p95.")] = None,
    min_precision: Annotated[float | None, Option(help='Set a "nothing relevant" threshold at this precision.')] = None,
    pool: Annotated[list[int] | None, Option(help="A pool size to try; repeatable. Default: 10, 20, 30, 50.")] = None,
    effort: Annotated[Effort | None, Option(help="Try this effort alone, which is quicker.")] = None,
    save: Annotated[Path | None, Option(help="Write the recommended settings here, for --settings.")] = None,
    report: Annotated[Path | None, Option(help="Write the plots as a self-contained HTML page.")] = None,
    fresh: Fresh = False,
    as_json: options.Json = False,
) -> None:
    """Find the best settings for a latency budget, and calibrate the scores."""
    from churim import evaluation
    from churim.cli.views import show_lines, show_table
    from churim.report import tables

    _check_writable(save, report)
    choices: dict[str, Any] = {"pools": pool, "efforts": effort and [effort]}
    choices |= {"latency_ms": latency_ms, "min_precision": min_precision, "fresh": fresh}
    with progress_bars() as advance:
        given = {name: value for name, value in choices.items() if value is not None}
        result = evaluation.tune(**study, **vars(asker), **given, settings=settings, progress=advance)
    if report:
        result.write_report(report)
    if as_json:
        print_json(result.findings)
    else:
        for table in tables.tuning_tables(result.findings):
            show_table(table)
        show_lines(["", *tables.tuning_facts(result.findings)])
    if save:
        result.settings.save(save)
        say(f"Saved. Use it with --settings {save}, or set CHURIM_SETTINGS.")


def _check_writable(*paths: Path | None) -> None:
    """Before the long run, not after it."""
    for path in filter(None, paths):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
