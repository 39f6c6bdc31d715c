"""`churim train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from churim.cli import options
from churim.cli.builders import field_options, shared
from churim.cli.evaluating import LabelledData, labelled_data
from churim.cli.terminal import print_json, progress_bars
from churim.core.schedule import Schedule
from churim.core.settings import Settings


@shared(schedule=field_options(Schedule), data=labelled_data, settings=options.model_settings, asker=options.asker)
def train(
    data: LabelledData,
    schedule: dict[str, Any],
    settings: Settings,
    asker: options.Asker,
    out: Annotated[Path, Option(help="The folder for the trained model.")],
    split: Annotated[str | None, Option(help="The split to train on. Default: train, or else every question.")] = None,
    report_split: Annotated[
        str | None, Option(help="The split to report on. Default: test, or else a quarter of the questions.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in that folder.")] = False,
    as_json: options.Json = False,
) -> None:
    """Fine-tune a reranker and compare it with its base. Exits with 1 if it got worse."""
    from churim import training
    from churim.cli.views import show_lines, show_table
    from churim.report import tables

    with progress_bars() as progress:
        result = training.train(
            **vars(data),
            **vars(asker),
            out=out,
            split=split,
            report_split=report_split,
            schedule=Schedule(**schedule),
            overwrite=overwrite,
            settings=settings,
            progress=progress,
        )
    if as_json:
        print_json({"folder": result.folder, **result.findings})
    else:
        show_table(tables.training_table(result.findings))
        show_lines(["", *result.findings["notes"], f"The model is in {result.folder}; --model takes that folder."])
        show_lines([result.findings["verdict"]], "bold")
    if result.findings["outcome"] == "worse":
        raise Exit(1)
