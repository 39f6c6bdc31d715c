"""Running sentence-transformers' trainer on the mined pairs."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from churim.core.checked import Checked
from churim.core.errors import ModelError
from churim.core.extras import needs_extra
from churim.runtime.executor import thread_count
from churim.text.sentences import estimate_tokens
from churim.training.mining import Pair

_PAIRS_A_STEP = 16
_CPU_BATCH = 4  # small batches of equal length waste nothing on padding, and several make a step
_STEPS_A_CHECKPOINT = 50


class Schedule(Checked):
    negatives: int = Field(default=3, ge=1, le=50)
    epochs: int = Field(default=1, ge=1, le=100)
    learning_rate: float = Field(default=3e-5, gt=0, le=1)
    frozen: float = Field(default=0.5, ge=0, lt=1)
    """The share of the layers, from the bottom, that stay as they are. The embedding table always does."""
    seed: int = Field(default=0, ge=0, lt=2**32)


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


def fit(base: Path, pairs: Sequence[Pair], schedule: Schedule, work: Path, advance: Callable[[int, int], None]) -> Any:
    """The trained `CrossEncoder`. It carries on from the last whole checkpoint in `work`."""
    import torch
    from datasets import Dataset
    from sentence_transformers import CrossEncoder, CrossEncoderTrainer, CrossEncoderTrainingArguments
    from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss
    from transformers import PrinterCallback, TrainerCallback

    class Reporting(TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            advance(state.global_step, state.max_steps)

    torch.set_num_threads(thread_count())
    gpu = torch.cuda.is_available()
    model = CrossEncoder(str(base), device="cuda" if gpu else "cpu", model_kwargs={"dtype": torch.float32})
    if model.num_labels != 1:
        raise ModelError(f"Training needs a model with one output, and this one has {model.num_labels}.")
    _freeze(model.transformers_model, schedule.frozen)
    size = _PAIRS_A_STEP if gpu else _CPU_BATCH
    arguments = CrossEncoderTrainingArguments(
        output_dir=str(work),
        num_train_epochs=1,  # the plan holds every epoch
        batch_sampler=_Batches(_plan(pairs, size, schedule)),
        per_device_train_batch_size=size,
        gradient_accumulation_steps=_PAIRS_A_STEP // size,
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
    table = Dataset.from_list([pair._asdict() for pair in pairs])
    trainer = CrossEncoderTrainer(model, arguments, table, loss=BinaryCrossEntropyLoss(model), callbacks=[Reporting()])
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


def _plan(pairs: Sequence[Pair], size: int, schedule: Schedule) -> list[list[int]]:
    chance, plan = random.Random(schedule.seed), []
    for _ in range(schedule.epochs):
        lengths = [estimate_tokens(pair.question + pair.text) * chance.uniform(0.97, 1.03) for pair in pairs]
        order = sorted(range(len(pairs)), key=lengths.__getitem__)
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        plan += chance.sample(batches, len(batches))
    return plan
