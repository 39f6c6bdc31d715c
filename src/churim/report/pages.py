"""Self-contained HTML pages. Every value is escaped, so a document's text stays text."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from churim.report import plots, tables

_TEMPLATES = Environment(
    loader=PackageLoader("churim.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.globals.update(plots=plots, tables=tables)


def evaluation_page(summary: Mapping[str, Any], questions: Sequence[Mapping[str, Any]]) -> str:
    return _TEMPLATES.get_template("evaluation.html").render(summary=summary, questions=questions)


def tuning_page(findings: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("tuning.html").render(findings=findings)
