"""Running the pipeline on labelled questions: metrics, diagnosis and tuning."""

from churim.evaluation.experiment import evaluate, explain, explain_trace
from churim.evaluation.labels import Label, Question, load_questions
from churim.evaluation.results import Evaluation
from churim.evaluation.tuning import Tuning, tune

__all__ = [
    "Evaluation",
    "Label",
    "Question",
    "Tuning",
    "evaluate",
    "explain",
    "explain_trace",
    "load_questions",
    "tune",
]
