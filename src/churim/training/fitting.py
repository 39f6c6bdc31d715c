"""Running sentence-transformers' trainer on the mined pairs."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from churim.core.errors import InputError, ModelError, needs_extra
from churim.core.schedule import Schedule
from churim.core.settings import Device
from churim.evaluation.calibration import fit_calibration
from churim.runtime.executor import thread_count
from churim.runtime.torch_encoder import quieten
from churim.text.sentences import estimate_tokens
from churim.training.mining import Example

_QUESTIONS_A_STEP = 4
_PAIRS_A_STEP = 16
_PAIRS_A_CPU_BATCH = 2  # small batches of like length waste little on padding, and several make a step
_STEPS_A_CHECKPOINT = 50
_TOKENS_A_RUN = 500_000
_MOST_EPOCHS = 3
_LEAST_SLOPE = 0.05  # below it the base model knows nothing, and has no scale to keep
_ANSWER_LABEL = 30.0  # the listwise loss takes a softmax of the labels, and this leaves wrong candidates no share


@dataclass(frozen=True)
class _OrderedBatches:
    """Takes the place of the trainer's sampler, so that a resumed run sees what an unbroken one would."""

    row_count: int
    size: int
    drop_last = False

    def __call__(self, *_: object, **__: object) -> Self:
        return self

    def __iter__(self) -> Iterator[list[int]]:
        for start in range(0, self.row_count, self.size):
            yield list(range(start, min(start + self.size, self.row_count)))

    def __len__(self) -> int:
        return len(range(0, self.row_count, self.size))


def check_trainer() -> None:
    """Raises an error that names the extra to install, unless everything that training imports is there."""
    with needs_extra("torch", "Training"):
        import accelerate  # noqa: F401
        import datasets  # noqa: F401
        import sentence_transformers  # noqa: F401


def default_epochs(examples: Sequence[Example]) -> int:
    """Returns from three epochs for a small set down to one for a large one.

    Args:
        examples: What will be trained on.
    """
    tokens = sum(estimate_tokens(example.question + text) for example in examples for text in example.texts)
    return min(max(_TOKENS_A_RUN // tokens, 1), _MOST_EPOCHS)


def fit(
    base: Path,
    examples: Sequence[Example],
    schedule: Schedule,
    checkpoints: Path,
    device: Device,
    progress: Callable[[int, int], None],
) -> Any:
    """Trains a model, and returns it as a sentence-transformers `CrossEncoder`.

    Args:
        base: The folder of the model to start from.
        examples: From `mine`.
        schedule: How to train.
        checkpoints: Where checkpoints are saved. Training carries on from the last whole one that is there.
        device: Anything but "cpu" takes a GPU if there is one.
        progress: Is called with the steps done and the steps in all.
    """
    import torch
    from datasets import Dataset
    from sentence_transformers import CrossEncoderTrainer, CrossEncoderTrainingArguments
    from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss, ListNetLoss
    from transformers import PrinterCallback, TrainerCallback

    class ReportProgress(TrainerCallback):  # type: ignore[misc]
        """Passes each step on to `progress`."""

        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            """Is called by the trainer, with its arguments, state and control flags."""
            progress(state.global_step, state.max_steps)

    quieten()
    torch.set_num_threads(thread_count())
    on_gpu = device != "cpu" and torch.cuda.is_available()
    model = _load_for_training(base, schedule.frozen, on_gpu)
    ordered = _epochs_in_a_row(examples, schedule)
    activation = _calibrated_logits(examples)
    if schedule.loss == "listwise":
        loss = ListNetLoss(model, activation, mini_batch_size=-1 if on_gpu else 1)
        rows = _list_rows(ordered)
        rows_a_step = _QUESTIONS_A_STEP
        batch_size = rows_a_step if on_gpu else 1
    else:
        loss = BinaryCrossEntropyLoss(model, activation)
        rows = _pair_rows(ordered)
        rows_a_step = _PAIRS_A_STEP
        batch_size = rows_a_step if on_gpu else _PAIRS_A_CPU_BATCH

    arguments = CrossEncoderTrainingArguments(
        output_dir=str(checkpoints),
        num_train_epochs=1,  # the rows hold every epoch
        batch_sampler=_OrderedBatches(len(rows), batch_size),
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=rows_a_step // batch_size,
        learning_rate=schedule.learning_rate,
        warmup_steps=0.1,
        seed=schedule.seed,
        use_cpu=not on_gpu,
        bf16=on_gpu and torch.cuda.is_bf16_supported(),
        dataloader_pin_memory=on_gpu,
        save_steps=_STEPS_A_CHECKPOINT,
        save_total_limit=2,
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )
    trainer = CrossEncoderTrainer(model, arguments, Dataset.from_list(rows), loss=loss, callbacks=[ReportProgress()])
    trainer.remove_callback(PrinterCallback)
    trainer.train(resume_from_checkpoint=_latest_checkpoint(checkpoints))
    return model


def _load_for_training(folder: Path, frozen_share: float, on_gpu: bool) -> Any:
    import torch
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(str(folder), device="cuda" if on_gpu else "cpu", model_kwargs={"dtype": torch.float32})
    if model.num_labels != 1:
        raise ModelError(f"Training needs a model with one output, and this one has {model.num_labels}.")
    layer_count = model.transformers_model.config.num_hidden_layers
    for name, weight in model.transformers_model.named_parameters():
        layer = next((int(part) for part in name.split(".") if part.isdecimal()), layer_count)
        # A frozen embedding table also keeps the choice of excerpts as it was when the pairs were mined.
        weight.requires_grad = "embed" not in name and layer >= int(frozen_share * layer_count)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0  # a short run has no time to overfit, and drawing the masks is slow on a CPU
    return model


def _latest_checkpoint(folder: Path) -> str | None:
    # The state is written last, so a checkpoint that a kill cut short has none.
    whole = [state.parent for state in folder.glob("checkpoint-*/trainer_state.json") if state.stat().st_size]
    if not whole:
        return None
    return str(max(whole, key=lambda checkpoint: int(checkpoint.name.removeprefix("checkpoint-"))))


def _calibrated_logits(examples: Sequence[Example]) -> Callable[[Any], Any]:
    """Returns what the loss sees logits through: the base model's calibration on these pairs.

    Hard pairs would otherwise shrink every logit, and the first stage's advice would then outweigh the model.
    """
    pairs = [
        (logit, bool(label))
        for example in examples
        for logit, label in zip(example.logits, example.labels, strict=True)
    ]
    calibration = fit_calibration(pairs, "base")
    if calibration is None or not _LEAST_SLOPE < calibration.slope < 1:
        return lambda logits: logits
    return lambda logits: calibration.slope * logits + calibration.intercept


def _epochs_in_a_row(examples: Sequence[Example], schedule: Schedule) -> list[Example]:
    """Every epoch's examples, each epoch in an order of its own."""
    if schedule.loss == "listwise":
        examples = [example for example in examples if len(set(example.labels)) > 1]
        if not examples:
            raise InputError("The listwise loss needs questions that have both an answer and a wrong candidate.")
    generator = random.Random(schedule.seed)
    return [example for _ in range(schedule.epochs or 1) for example in generator.sample(examples, len(examples))]


def _list_rows(examples: Sequence[Example]) -> list[dict[str, Any]]:
    return [
        {"question": question, "texts": texts, "labels": [_ANSWER_LABEL if label else 0.0 for label in labels]}
        for question, texts, labels, _ in examples
    ]


def _pair_rows(examples: Sequence[Example]) -> list[dict[str, Any]]:
    """A question's pairs share a step, so that it teaches their order more than that question's level."""
    pairs: list[dict[str, Any]] = [
        {"question": example.question, "text": text, "label": label}
        for example in examples
        for text, label in zip(example.texts, example.labels, strict=True)
    ]
    rows = []
    for start in range(0, len(pairs), _PAIRS_A_STEP):
        step = pairs[start : start + _PAIRS_A_STEP]
        rows += sorted(step, key=lambda pair: estimate_tokens(pair["question"] + pair["text"]))
    return rows
