"""The choices of a training run. They are kept apart from `training`, so that `--help` need not import it."""

from typing import Literal

from pydantic import Field

from churim.core.validation import ValidatedModel

Loss = Literal["bce", "listwise"]


class Schedule(ValidatedModel):
    """How a reranker is fine-tuned. Each field is an option of `churim train`, and its description is the help."""

    loss: Loss = Field(default="bce", description="Binary cross-entropy, or a softmax over each question's candidates.")
    negatives: int = Field(default=3, ge=1, le=50, description="Hard negatives for each question.")
    epochs: int | None = Field(
        default=None, ge=1, le=100, description="Passes over the pairs. Default: 3 for a small set, down to 1."
    )
    learning_rate: float = Field(default=4e-5, gt=0, le=1, description="The learning rate after the warm-up.")
    frozen: float = Field(
        default=0.34, ge=0, lt=1, description="The share of the layers, from the bottom, that stay as they are."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Seeds the held-out sample, the negatives and the order.")
