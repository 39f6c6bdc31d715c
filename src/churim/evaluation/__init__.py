"""Running the pipeline on labelled questions: metrics, diagnosis and tuning."""

from churim.evaluation.experiment import Evaluation, evaluate
from churim.evaluation.explanation import Explanation, explain, explain_trace
from churim.evaluation.labels import Label, Question, load_questions
from churim.evaluation.tuning import Tuning, tune

__all__ = [
    "Evaluation",
    "Explanation",
    "Label",
    "Question",
    "Tuning",
    "evaluate",
    "explain",
    "explain_trace",
    "load_questions",
    "tune",
]
