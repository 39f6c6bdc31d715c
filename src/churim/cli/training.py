"""`churim train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Exit, Option

from churim.cli import options
from churim.cli.evaluating import study_options
from churim.cli.terminal import print_json, progress_bars
from churim.core.settings import Settings


@options.shared(study=study_options, settings=options.model_settings, asker=options.asker)
def train(
    study: dict[str, Any],
    settings: Settings,
    asker: options.Asker,
    out: Annotated[Path, Option(help="The folder for the trained model.")],
    split: Annotated[str, Option(help="Which of a BEIR folder's qrels to train on.")] = "train",
    report_split: Annotated[str, Option(help="And which to report on.")] = "test",
    loss: Annotated[Literal["bce", "listwise"] | None, Option(help="Default: bce, binary cross-entropy.")] = None,
    negatives: Annotated[int | None, Option(help="Hard negatives a question. Default: 3.")] = None,
    epochs: Annotated[int | None, Option(help="Default: 3 for a small set, down to 1.")] = None,
    learning_rate: Annotated[float | None, Option(help="Default: 4e-5.")] = None,
    frozen: Annotated[float | None, Option(help="The share of the lower layers left alone. Default: 0.34.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in that folder.")] = False,
    as_json: options.Json = False,
) -> None:
    """Fine-tune a reranker and compare it with its base. Exits with 1 if it got worse."""
    from churim import training
    from churim.cli.views import show_lines, show_table
    from churim.report import tables

    chosen = {"negatives": negatives, "epochs": epochs, "learning_rate": learning_rate, "frozen": frozen, "seed": seed}
    job: dict[str, Any] = {"out": out, "split": split, "report_split": report_split, "overwrite": overwrite}
    with progress_bars() as advance:
        schedule = training.Schedule().with_changes(loss=loss, **chosen)
        result = training.train(**study, **vars(asker), **job, schedule=schedule, settings=settings, progress=advance)
    if as_json:
        print_json({"folder": result.folder, **result.findings})
    else:
        show_table(tables.training_table(result.findings))
        show_lines(["", *result.findings["notes"], f"The model is in {result.folder}; --model takes that folder."])
        show_lines([result.findings["verdict"]], "bold")
    if result.findings["outcome"] == "worse":
        raise Exit(1)
