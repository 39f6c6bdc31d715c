"""Fine-tuning a reranker on a team's own questions."""

from churim.core.schedule import Schedule
from churim.training.job import Training, train

__all__ = ["Schedule", "Training", "train"]
