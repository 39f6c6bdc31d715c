"""Running sentence-transformers' trainer on the mined pairs."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from churim.core.errors import InputError, ModelError, needs_extra
from churim.core.settings import Device
from churim.core.validation import ValidatedModel
from churim.evaluation.calibration import fit_calibration
from churim.runtime.executor import thread_count
from churim.runtime.torch_encoder import quieten
from churim.text.sentences import estimate_tokens
from churim.training.mining import Example

Loss = Literal["bce", "listwise"]

_QUESTIONS_A_STEP, _PAIRS_A_STEP = 4, 16
_CPU_PAIRS = 2  # small batches of like length waste little on padding, and several make a step
_STEPS_A_CHECKPOINT = 50
_TOKENS_A_RUN, _MOST_EPOCHS = 500_000, 3
_LEAST_SLOPE = 0.05  # below it the base model knows nothing, and has no scale to keep
_ANSWER_LABEL = 30.0  # the listwise loss takes a softmax of the labels, and this leaves wrong candidates no share


class Schedule(ValidatedModel):
    loss: Loss = "bce"
    negatives: int = Field(default=3, ge=1, le=50)
    epochs: int | None = Field(default=None, ge=1, le=100)
    """By default from three for a small set down to one for a large one."""
    learning_rate: float = Field(default=4e-5, gt=0, le=1)
    frozen: float = Field(default=0.34, ge=0, lt=1)
    """The share of the layers, from the bottom, that stay as they are. The embedding table always does."""
    seed: int = Field(default=0, ge=0, lt=2**32)

    def settled(self, examples: Sequence[Example]) -> Self:
        tokens = sum(estimate_tokens(own.question + text) for own in examples for text in own.texts)
        return self.with_changes(epochs=self.epochs or min(max(_TOKENS_A_RUN // tokens, 1), _MOST_EPOCHS))


@dataclass(frozen=True)
class _Batches:
    """A fixed plan in place of the trainer's sampler, so that a resumed run sees what an unbroken one would."""

    plan: list[list[int]]
    drop_last = False

    def __call__(self, *_: object, **__: object) -> "_Batches":
        return self

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.plan)

    def __len__(self) -> int:
        return len(self.plan)


def check_trainer() -> None:
    with needs_extra("torch", "Training"):
        import accelerate  # noqa: F401
        import datasets  # noqa: F401
        import sentence_transformers  # noqa: F401


def fit(
    base: Path,
    examples: Sequence[Example],
    schedule: Schedule,
    work: Path,
    device: Device,
    advance: Callable[[int, int], None],
) -> Any:
    """The trained `CrossEncoder`. It carries on from the last whole checkpoint in `work`."""
    import torch
    from datasets import Dataset
    from sentence_transformers import CrossEncoder, CrossEncoderTrainer, CrossEncoderTrainingArguments
    from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss, ListNetLoss
    from transformers import PrinterCallback, TrainerCallback

    class Reporting(TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            advance(state.global_step, state.max_steps)

    quieten()
    torch.set_num_threads(thread_count())
    gpu = device != "cpu" and torch.cuda.is_available()
    model = CrossEncoder(str(base), device="cuda" if gpu else "cpu", model_kwargs={"dtype": torch.float32})
    if model.num_labels != 1:
        raise ModelError(f"Training needs a model with one output, and this one has {model.num_labels}.")
    _freeze(model.transformers_model, schedule.frozen)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0  # a short run has no time to overfit, and drawing the masks is slow on a CPU
    order, (slope, intercept) = _shuffled(examples, schedule), _softening(examples)

    def softened(logits: Any) -> Any:
        return slope * logits + intercept

    if schedule.loss == "listwise":
        loss, step = ListNetLoss(model, softened, mini_batch_size=-1 if gpu else 1), _QUESTIONS_A_STEP
        size = step if gpu else 1
        rows = [
            {"question": q, "texts": t, "labels": [_ANSWER_LABEL * own for own in labels]} for q, t, labels, _ in order
        ]
    else:
        loss, step = BinaryCrossEntropyLoss(model, softened), _PAIRS_A_STEP
        size, rows = step if gpu else _CPU_PAIRS, _pairs(order)
    arguments = CrossEncoderTrainingArguments(
        output_dir=str(work),
        num_train_epochs=1,  # the rows hold every epoch
        batch_sampler=_Batches([list(range(len(rows))[at : at + size]) for at in range(0, len(rows), size)]),
        per_device_train_batch_size=size,
        gradient_accumulation_steps=step // size,
        learning_rate=schedule.learning_rate,
        warmup_steps=0.1,
        seed=schedule.seed,
        use_cpu=not gpu,
        bf16=gpu and torch.cuda.is_bf16_supported(),
        dataloader_pin_memory=gpu,
        save_steps=_STEPS_A_CHECKPOINT,
        save_total_limit=2,
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )
    trainer = CrossEncoderTrainer(model, arguments, Dataset.from_list(rows), loss=loss, callbacks=[Reporting()])
    trainer.remove_callback(PrinterCallback)
    # The state is written last, so a checkpoint that a kill cut short has none.
    whole = [state.parent for state in work.glob("checkpoint-*/trainer_state.json") if state.stat().st_size]
    latest = max(whole, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)
    trainer.train(resume_from_checkpoint=latest and str(latest))
    return model


def _freeze(model: Any, share: float) -> None:
    """A frozen embedding table also keeps the choice of excerpts as it was when the pairs were mined."""
    layers = model.config.num_hidden_layers
    for name, weight in model.named_parameters():
        number = next((int(part) for part in name.split(".") if part.isdecimal()), layers)
        weight.requires_grad = "embed" not in name and number >= int(share * layers)


def _softening(examples: Sequence[Example]) -> tuple[float, float]:
    """The loss sees logits through the base model's calibration on these pairs.

    Hard pairs would otherwise shrink every logit, and the first stage's advice would then outweigh the model.
    """
    pairs = [(logit, bool(label)) for own in examples for logit, label in zip(own.logits, own.labels, strict=True)]
    fitted = fit_calibration(pairs, "base")
    return (fitted.slope, fitted.intercept) if fitted and _LEAST_SLOPE < fitted.slope < 1 else (1, 0)


def _shuffled(examples: Sequence[Example], schedule: Schedule) -> list[Example]:
    chance = random.Random(schedule.seed)
    usable = [own for own in examples if schedule.loss == "bce" or len(set(own.labels)) > 1]
    if not usable:
        raise InputError("The listwise loss needs questions that have both an answer and a wrong candidate.")
    return [own for _ in range(schedule.epochs or 1) for own in chance.sample(usable, len(usable))]


def _pairs(examples: Sequence[Example]) -> list[dict[str, Any]]:
    """A question's pairs share a step, so that it teaches their order more than that question's level."""
    pairs = [(own.question, *pair) for own in examples for pair in zip(own.texts, own.labels, strict=True)]
    order = sorted(range(len(pairs)), key=lambda n: (n // _PAIRS_A_STEP, estimate_tokens(pairs[n][0] + pairs[n][1])))
    return [dict(zip(("question", "text", "label"), pairs[n], strict=True)) for n in order]
