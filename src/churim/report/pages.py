"""Self-contained HTML pages. Every value is escaped, so a document's text stays text."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from churim.core.trace import Trace
from churim.report import plots, tables
from churim.report.candidates import side_by_side

_TEMPLATES = Environment(
    loader=PackageLoader("churim.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.globals.update(plots=plots, tables=tables)


def evaluation_page(summary: Mapping[str, Any], questions: Sequence[Mapping[str, Any]]) -> str:
    """Returns the report of an evaluation.

    Args:
        summary: From `Evaluation.summary`.
        questions: Each question's line of the export, with its `candidates` from `side_by_side`.
    """
    return _TEMPLATES.get_template("evaluation.html").render(summary=summary, questions=questions)


def tuning_page(findings: Mapping[str, Any]) -> str:
    """Returns the report of a tuning.

    Args:
        findings: From `Tuning.findings`.
    """
    return _TEMPLATES.get_template("tuning.html").render(findings=findings)


def inspection_page(settings: Mapping[str, Any], needs_key: bool, searchable: bool) -> str:
    """Returns the server's page for trying searches.

    Args:
        settings: The values that its fields start with, from `Settings.shown`.
        needs_key: Whether it asks for an API key.
        searchable: Whether the server has anything to search.
    """
    template = _TEMPLATES.get_template("inspection.html")
    return template.render(settings=settings, needs_key=needs_key, searchable=searchable)


def inspection_result(trace: Trace) -> str:
    """Returns the part of that page which shows one search.

    Args:
        trace: The search.
    """
    return _TEMPLATES.get_template("inspected.html").render(trace=trace, candidates=side_by_side(trace))


def model_card(findings: Mapping[str, Any]) -> str:
    """Returns a trained model's README, in Markdown.

    Args:
        findings: From `Training.findings`.
    """
    return _TEMPLATES.get_template("model_card.md").render(findings=findings)
