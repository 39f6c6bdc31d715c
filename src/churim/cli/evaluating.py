"""`churim eval`, `explain` and `tune`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from churim.cli import options
from churim.cli.builders import option_name, shared
from churim.cli.sources import Source, source_options
from churim.cli.terminal import print_json, progress_bars, say
from churim.cli.unused import warn_of_unused
from churim.core.errors import InputError
from churim.core.settings import Effort, Settings
from churim.core.trace import find_logged

if TYPE_CHECKING:
    from churim.evaluation.outputs import OutputKind
    from churim.index.store import Index

_Fresh = Annotated[bool, Option("--fresh", help="Score again what earlier runs scored.")]


@dataclass(frozen=True)
class LabelledData:
    """The questions and their documents, under the names of the arguments of `evaluate`, `tune` and `train`.

    Attributes:
        dataset: A BEIR folder, or a table of questions.
        index: The index to search, if any.
        retrievers: Those that are searched beside it.
        run: Another system's candidates, if any.
        limit: The size of a seeded sample of the questions, if any.
    """

    dataset: Path
    index: "Index | None"
    retrievers: options.Retrievers
    run: Path | None
    limit: int | None


@shared(retrievers=options.retrievers)
def labelled_data(
    retrievers: options.Retrievers,
    dataset: Annotated[Path, Argument(help="A BEIR folder, or a table of questions.")],
    index: options.OptionalIndex = None,
    folder: Annotated[Path | None, Option(help="A folder of documents, in place of an index.")] = None,
    run: Annotated[Path | None, Option(help="Another system's candidates: a TREC run or JSON Lines.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Use a seeded sample of this many questions.")] = None,
) -> LabelledData:
    """Opens the index, or brings the folder's up to date.

    Args:
        retrievers: Those that are searched beside the index.
        dataset: A BEIR folder, or a table of questions.
        index: The index's location.
        folder: A folder of documents, in place of an index.
        run: Another system's candidates.
        limit: The size of a seeded sample of the questions.
    """
    return LabelledData(dataset, Source(folder, index, retrievers).index(), retrievers, run, limit)


@shared(data=labelled_data, settings=options.search_settings, asker=options.asker)
def evaluate(
    context: Context,
    data: LabelledData,
    settings: Settings,
    asker: options.Asker,
    split: Annotated[
        str | None, Option(help="Which of a BEIR folder's qrels (default: test), or of a table's rows (default: all).")
    ] = None,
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
    fresh: _Fresh = False,
    as_json: options.Json = False,
) -> None:
    """Measure retrieval before and after reranking, and name the stage that lost each answer."""
    from churim import evaluation
    from churim.cli.views import show_lines, show_table
    from churim.report import tables

    if show_restricted and not report:
        raise InputError("--show-restricted applies to a report. Add --report FILE.html.")
    if not compare:  # which may use the options that the main reranker does not
        warn_of_unused(context, settings, answers=answers)
    _check_outputs(context, data, settings, {"report": report, "export": export, "run": write_run})
    with progress_bars() as progress:
        result = evaluation.evaluate(
            **vars(data),
            **vars(asker),
            split=split,
            compare=compare or (),
            answers=answers,
            inject_positives=inject_positives,
            fresh=fresh,
            settings=settings,
            progress=progress,
        )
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


@shared(source=source_options, settings=options.search_settings, asker=options.asker)
def explain(
    context: Context,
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

    labels = [evaluation.Label(document_id, page=page, quote=quote) for document_id in expect]
    if trace:
        _refuse_search_options(context, settings)
        explanation = evaluation.explain_trace(find_logged(trace, query), labels, source.index(), source.retrievers)
    else:
        warn_of_unused(context, settings)
        explanation = evaluation.explain(source.pipeline(settings), query, labels, **vars(asker))
    if as_json:
        print_json(explanation.to_dict())
    else:
        show_explanation(explanation.to_dict())


@shared(data=labelled_data, settings=options.scorer_settings, asker=options.asker)
def tune(
    context: Context,
    data: LabelledData,
    settings: Settings,
    asker: options.Asker,
    latency_ms: Annotated[float | None, Option(min=1, help="The most that a search may take, at p95.")] = None,
    min_precision: Annotated[float | None, Option(help='Set a "nothing relevant" threshold at this precision.')] = None,
    pool: Annotated[list[int] | None, Option(help="A pool size to try; repeatable. Default: 10, 20, 30, 50.")] = None,
    effort: Annotated[Effort | None, Option(help="Try this effort alone, which is quicker.")] = None,
    save: Annotated[Path | None, Option(help="Write the recommended settings here, for --settings.")] = None,
    report: Annotated[Path | None, Option(help="Write the plots as a self-contained HTML page.")] = None,
    fresh: _Fresh = False,
    as_json: options.Json = False,
) -> None:
    """Find the best settings for a latency budget, and calibrate the scores."""
    from churim import evaluation
    from churim.cli.views import show_lines, show_table
    from churim.report import tables

    warn_of_unused(context, settings.with_changes(rerank=True))
    _check_outputs(context, data, settings, {"settings": save, "report": report})
    with progress_bars() as progress:
        result = evaluation.tune(
            **vars(data),
            **vars(asker),
            latency_ms=latency_ms,
            min_precision=min_precision,
            pools=pool or None,
            efforts=[effort] if effort else None,
            fresh=fresh,
            settings=settings,
            progress=progress,
        )
    if report:
        result.write_report(report)
    if as_json:
        print_json(result.findings)
    else:
        for table in tables.tuning_tables(result.findings):
            show_table(table)
        show_lines(["", *tables.tuning_facts(result.findings)])
    if save:
        result.save(save)
        say(f"Saved. Use it with --settings {save}, or set CHURIM_SETTINGS.")


def _check_outputs(
    context: Context, data: LabelledData, settings: Settings, paths: Mapping["OutputKind", Path | None]
) -> None:
    """Refuses a file that may not be written, before the long run rather than after it."""
    from churim.evaluation.outputs import Outputs

    inputs = [data.dataset, data.run, context.params["opensearch"]]
    outputs = Outputs(inputs, data.index, settings, context.params["settings_file"])
    for kind, path in paths.items():
        if path:
            outputs.claim(path, kind)


def _refuse_search_options(context: Context, settings: Settings) -> None:
    """A logged request is explained as it was, so nothing that shapes a search can apply."""
    for name in ("group", "as_of", "where", "profile", *dict(settings), *dict(settings.cutoff), "settings_file"):
        if context.params.get(name) not in (None, (), []):
            option = option_name(name.removesuffix("_file"))
            raise InputError(f"{option} cannot change a request that is read from a log. Leave it out.")
