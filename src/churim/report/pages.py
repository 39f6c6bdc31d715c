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
    return _TEMPLATES.get_template("evaluation.html").render(summary=summary, questions=questions)


def tuning_page(findings: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("tuning.html").render(findings=findings)


def inspection_page(settings: Mapping[str, Any], needs_key: bool, searchable: bool) -> str:
    return _TEMPLATES.get_template("inspection.html").render(
        settings=settings, needs_key=needs_key, searchable=searchable
    )


def inspection_result(trace: Trace) -> str:
    return _TEMPLATES.get_template("inspected.html").render(trace=trace, candidates=side_by_side(trace))


def model_card(findings: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("model_card.md").render(findings=findings)
