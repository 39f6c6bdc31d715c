"""`train`: one training job, from labels to a model folder with its verdict."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from filelock import FileLock, Timeout

from churim.core.cache import digest
from churim.core.errors import InputError
from churim.core.overrides import SearchOverrides, shows_settings
from churim.core.schedule import Schedule
from churim.core.settings import Settings
from churim.evaluation.corpus import Corpus, Progress, no_progress
from churim.evaluation.dataset import Dataset
from churim.evaluation.experiment import TRAINING_RECORD
from churim.evaluation.labels import Question
from churim.evaluation.runner import Runner
from churim.evaluation.runs import Run
from churim.pipeline import resolve_settings
from churim.protocols import Retriever
from churim.report.pages import model_card
from churim.rerank.cross import CrossScorer
from churim.rerank.reranker import Reranker
from churim.training.comparison import compare
from churim.training.fitting import check_trainer, default_epochs, fit
from churim.training.mining import mine
from churim.training.splits import TrainingSplit, read_labelled_pairs, split_for_training

if TYPE_CHECKING:
    from churim.index.store import Index

# These belong to the base model, and would tilt the comparison with the trained one.
_SET_ASIDE = ("calibration", "cutoff", "budget_ms", "profile")


@dataclass(frozen=True)
class Training:
    """A finished training job.

    Attributes:
        folder: The trained model.
        findings: The comparison with its base. Its "outcome" is "better", "unproven" or "worse".
    """

    folder: Path
    findings: dict[str, Any]


@shows_settings()
def train(
    dataset: str | Path,
    out: str | Path,
    index: "Index | None" = None,
    *,
    run: str | Path | Run | None = None,
    reranker: str = "default",
    retrievers: Sequence[Retriever] = (),
    split: str | None = None,
    report_split: str | None = None,
    schedule: Schedule | None = None,
    limit: int | None = None,
    groups: Iterable[str] | None = None,
    as_of: date | None = None,
    where: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    settings: Settings | None = None,
    **overrides: Unpack[SearchOverrides],
) -> Training:
    """Fine-tunes a reranker, and compares it with its base. Called again after a kill, it carries on.

    Args:
        dataset: A BEIR folder, a table of questions, or a table of question, document text and label.
        out: The folder for the trained model.
        index: The index to find negatives in. A BEIR folder's corpus is indexed if there is none.
        run: Another system's candidates, which take the place of a search.
        reranker: The base model's name or folder. "default" takes the model of the settings.
        retrievers: Searched in addition to the index's, or without an index.
        split: The split to train on. Default: "train" if there is one, and otherwise every question.
        report_split: The split to report on. Default: "test" if there is one, and otherwise a quarter of the questions.
        schedule: How to train. Default: `Schedule()`.
        limit: Takes a seeded sample of this many questions on each side.
        groups: The asker's groups, for a question that names none.
        as_of: The day to ask on, for a question that names none. Default: today.
        where: Metadata that documents must have.
        overwrite: Whether to replace a model that is in `out`.
        progress: Is called with a task's name, the steps done, and the steps in all.
        settings: The settings to start from. Default: `Settings.load()`. Any of them can be overridden by keyword.
    """
    settings = _training_settings(reranker, settings, overrides)
    schedule = schedule or Schedule()
    folder = Path(out).expanduser().resolve()
    inputs = [dataset, run, index and index.folder]
    _check_free(folder, overwrite, inputs)
    check_trainer()

    source: Path | Sequence[Question] = Path(dataset)
    if Path(dataset).is_file() and not (index or run or retrievers):
        if overrides.get("prior_weight"):
            raise InputError("Labelled pairs have no first stage, so prior_weight cannot apply to them.")
        source, run = read_labelled_pairs(Path(dataset))
        settings = settings.with_changes(prior_weight=0)
    corpus = Corpus(index, retrievers, run, dataset=source, vectors=settings.retrieval != "bm25", progress=progress)
    runner = Runner(corpus, settings, groups=groups, as_of=as_of, where=where, progress=progress)
    labelled = Dataset(source, corpus)
    questions = split_for_training(labelled, split, report_split, limit, schedule.seed)

    work = folder.with_name(f"{folder.name}.training")
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "lock", timeout=0):
            staged, findings = _train_and_compare(labelled, runner, questions, schedule, work, progress)
            _check_free(folder, overwrite, inputs)
            if folder.exists():
                folder.rename(staged.with_name("replaced"))
            staged.rename(folder)
    except Timeout as error:
        raise InputError(f"Another process is training into {folder}.") from error
    shutil.rmtree(work)
    return Training(folder, findings)


def _training_settings(reranker: str, settings: Settings | None, overrides: SearchOverrides) -> Settings:
    if not isinstance(reranker, str) or overrides.get("rerank") is False:
        raise InputError("Training needs its base model as a name or a folder, in reranker or in model.")
    for name in _SET_ASIDE:
        if overrides.get(name) is not None:
            raise InputError(f"train cannot take {name}: it compares the two models' whole rankings.")
    return resolve_settings(reranker, settings, overrides).without_fitted(budget_ms=None, rerank=True)


def _check_free(folder: Path, overwrite: bool, inputs: Iterable[object]) -> None:
    """Raises `InputError` unless the folder is new or empty, or holds a model that may be replaced."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} exists and is not a model. Name a new folder.")
    if not overwrite:
        raise InputError(f"{folder} already holds a model. Name a new folder, or pass --overwrite.")
    for source in inputs:
        if isinstance(source, str | Path) and Path(source).resolve().is_relative_to(folder):
            raise InputError(f"Replacing {folder} would delete an input ({source}). Name a new folder.")


def _train_and_compare(
    dataset: Dataset, runner: Runner, questions: TrainingSplit, schedule: Schedule, work: Path, progress: Progress
) -> tuple[Path, dict[str, Any]]:
    """Returns the folder inside `work` that holds the finished model, and the findings."""
    settings = runner.settings
    base = Reranker(settings=settings)
    if not isinstance(base.scorer, CrossScorer):
        raise InputError(f"Training needs a local cross-encoder as its base, and {base.name} is not one.")
    examples = mine(runner, questions.training, base.scorer, schedule.negatives, schedule.seed)
    if len({label for example in examples for label in example.labels}) < 2:
        raise InputError("The questions' candidates hold only answers, or none. Training needs both kinds.")
    schedule = schedule.with_changes(epochs=schedule.epochs or default_epochs(examples))

    job = work / digest(base.identity, examples, schedule.model_dump())  # so that only the same job is resumed
    staged = job / "model"
    if not staged.exists():
        base_folder = base.scorer.model.files.folder
        model = fit(base_folder, examples, schedule, job, settings.device, partial(progress, "Training"))
        model.save_pretrained(str(job / "saving"), create_model_card=False)
        (job / "saving").rename(staged)
        del model  # before the comparison loads another copy

    findings = {
        "dataset": dataset.name,
        "base": Path(base.name).name if Path(base.name).is_dir() else base.name,
        "schedule": schedule.model_dump(),
        "trained_on": len(examples),
        "pairs": sum(len(example.texts) for example in examples),
        **compare(runner, questions.held_out, base, Reranker(staged, settings=settings)),
        "notes": questions.notes + dataset.notes + runner.notes,
    }
    fingerprints = sorted({question.fingerprint for question in questions.training})
    (staged / TRAINING_RECORD).write_text(json.dumps({"format": 1, **findings, "questions": fingerprints}))
    (staged / "README.md").write_text(model_card(findings), encoding="utf-8")
    return staged, findings
