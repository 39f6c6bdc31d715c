"""One training job, from labels to a model folder with its verdict."""

import json
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from churim.core.cache import digest
from churim.core.errors import InputError
from churim.evaluation.leakage import RECORD, question_key
from churim.report.pages import model_card
from churim.rerank.cross import CrossScorer
from churim.rerank.reranker import Reranker
from churim.training.comparison import compare
from churim.training.fitting import Schedule, check_trainer, fit
from churim.training.material import Material, gather_material
from churim.training.mining import mine

if TYPE_CHECKING:
    from churim.index.store import Index


@dataclass(frozen=True)
class Training:
    """`findings["outcome"]` is better, unproven or worse."""

    folder: Path
    findings: dict[str, Any]


def train(
    dataset: str | Path,
    out: str | Path,
    index: "Index | None" = None,
    *,
    split: str = "train",
    report_split: str = "test",
    schedule: Schedule | None = None,
    limit: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Training:
    """`options` are those of `evaluate`; `model` is the base. Called again after a kill, it carries on."""
    folder, schedule = Path(out).expanduser().resolve(), schedule or Schedule()
    _check_free(folder, overwrite)
    check_trainer()
    material = gather_material(Path(dataset), index, split, report_split, limit, schedule.seed, **options)
    work = folder.with_name(f"{folder.name}.training")
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "lock", timeout=0):
            staged, findings = _run(material, schedule, work)
            _check_free(folder, overwrite)
            if folder.exists():
                folder.rename(staged.with_name("replaced"))
            staged.rename(folder)
    except Timeout as error:
        raise InputError(f"Another process is training into {folder}.") from error
    shutil.rmtree(work)
    return Training(folder, findings)


def _run(material: Material, schedule: Schedule, work: Path) -> tuple[Path, dict[str, Any]]:
    study = material.study
    # A calibration, threshold or budget belongs to the base model, and would tilt the comparison.
    study.settings = study.settings.without_fitted(budget_ms=None)
    base = Reranker(settings=study.settings)
    if not isinstance(base.scorer, CrossScorer):
        raise InputError(f"Training needs a local cross-encoder as its base, and {base.name} is not one.")
    examples = mine(study, material.training, base.scorer, schedule.negatives, schedule.seed)
    if len({label for own in examples for label in own.labels}) < 2:
        raise InputError("The questions' candidates hold only answers, or none. Training needs both kinds.")
    schedule = schedule.settled(examples)
    job = work / digest(base.identity, examples, schedule.model_dump())
    if not (staged := job / "model").exists():
        advance = partial(study.progress, "Training")
        model = fit(base.scorer.model.files.folder, examples, schedule, job, study.settings.device, advance)
        model.save_pretrained(str(job / "saving"), create_model_card=False)
        (job / "saving").rename(staged)
        del model
    findings = {
        "dataset": study.name,
        "base": Path(base.name).name if Path(base.name).is_dir() else base.name,
        "schedule": schedule.model_dump(),
        "trained_on": len(examples),
        "pairs": sum(len(own.texts) for own in examples),
        **compare(study, material.held_out, base, Reranker(staged, settings=study.settings)),
        "notes": material.notes + study.notes,
    }
    keys = sorted({question_key(question) for question in material.training})
    (staged / RECORD).write_text(json.dumps({"format": 1, **findings, "questions": keys}))
    (staged / "README.md").write_text(model_card(findings), encoding="utf-8")
    return staged, findings


def _check_free(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} exists and is not a model. Name a new folder.")
    if not overwrite:
        raise InputError(f"{folder} already holds a model. Name a new folder, or pass --overwrite.")
