"""What an evaluation found: per question, in summary, and as files."""

import csv
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from churim.core.settings import Settings
from churim.core.trace import Stage, Trace
from churim.core.unicode import canonical, repair
from churim.evaluation.diagnosis import CAUSES, CLASSES, Diagnosis
from churim.evaluation.labels import Question
from churim.evaluation.metrics import HEADLINE, Metrics, average, paired_gain, percentiles
from churim.evaluation.runs import write_run
from churim.evaluation.verdict import verdict
from churim.report.candidates import side_by_side
from churim.report.pages import evaluation_page


@dataclass(frozen=True)
class Outcome:
    """`before` and `after` rank documents. `metrics` has theirs, the ceiling's and each retriever's."""

    question: Question
    trace: Trace
    before: list[str]
    after: list[str]
    metrics: dict[str, Metrics]
    diagnosis: Diagnosis | None
    slices: list[tuple[str, str]]

    @property
    def in_pool(self) -> bool:
        return any(self.question.answered_by(candidate.passage) for candidate in self.trace.pool)

    @property
    def in_context(self) -> bool:
        return any(self.question.answered_by(candidate.passage) for candidate in self.trace.context)

    @property
    def used_evidence(self) -> bool | None:
        """Whether an answer cited a labelled document. `None` with no answer, or no such document in its context."""
        evidence = {canonical(c.passage.id) for c in self.trace.context if self.question.answered_by(c.passage)}
        return not evidence.isdisjoint(self.question.cited) if evidence and self.question.cited is not None else None

    def spent(self, stage: str) -> tuple[float, int]:
        return (found.ms, found.tokens) if (found := self.trace.stages.get(stage)) else (0.0, 0)

    def row(self) -> dict[str, Any]:
        answers = {label.id for label in self.question.answers}
        first, final = (
            next((rank for rank, name in enumerate(ranking, 1) if name in answers), None)
            for ranking in (self.before, self.after)
        )
        above = set(self.before[:first])
        return {
            "id": self.question.id,
            "question": self.question.text,
            "answer_ids": sorted(answers),
            "in_pool": self.in_pool,
            "first_rank": first,
            "final_rank": final,
            "in_context": self.in_context,
            "used_evidence": self.used_evidence,
            "rose_above": [name for name in self.after[: (final or 1) - 1] if name not in above],
            "added_ms": round(self.spent("rerank")[0], 1),
            "ndcg_before": self.metrics["before"][HEADLINE],
            "ndcg_after": self.metrics["after"][HEADLINE],
            **_described(self.diagnosis),
            "slices": [name for _, name in self.slices],
        }


@dataclass(frozen=True)
class Evaluation:
    name: str
    model: str | None
    settings: Settings
    outcomes: list[Outcome]
    compared: dict[str, list[Outcome]]
    unjudged: int
    unknown_labels: list[str]
    notes: list[str]
    injected: bool
    knows_corpus: bool

    def summary(self) -> dict[str, Any]:
        outcomes = self.outcomes
        diagnoses = [outcome.diagnosis for outcome in outcomes if outcome.diagnosis]
        causes = Counter(diagnosis.cause for diagnosis in diagnoses)
        retrievers = sorted({name for outcome in outcomes for name in outcome.metrics if name.startswith("retriever:")})
        used = [outcome.used_evidence for outcome in outcomes if outcome.used_evidence is not None]
        summary = {
            "dataset": self.name,
            "experiment": "upper_bound" if self.injected else "real",
            "model": self.model,
            "settings": self.settings.shown(),
            **_rates(outcomes),
            "unjudged": self.unjudged,
            "unknown_labels": self.unknown_labels,
            **{name: _mean(outcomes, name) for name in ("before", "ceiling")},
            **_reranking(outcomes),
            "compared": {name: _reranking(own) for name, own in self.compared.items()},
            "used_evidence": fmean(used) if used else None,
            "retrievers": {} if self.injected else {n.partition(":")[2]: _mean(outcomes, n) for n in retrievers},
            "failures": {name: sum(diagnosis.failure == name for diagnosis in diagnoses) for name in CLASSES},
            "causes": [
                {"class": kind, "cause": cause, "count": causes[cause], "reranker_helps": CLASSES[kind], "advice": tip}
                for cause, (kind, tip) in CAUSES.items()
                if causes[cause]
            ],
            "slices": self._slices(),
            "notes": self.notes,
        }
        absent = sum(causes[cause] for cause in ("not_in_index", "no_text"))
        summary["indexed_share"] = 1 - absent / len(outcomes) if self.knows_corpus else None
        return summary | {"verdict": verdict(summary)}

    def export(self, path: str | Path) -> None:
        """One line a question: CSV or TSV by the file's ending, else JSON Lines."""
        rows, suffix = [outcome.row() for outcome in self.outcomes], Path(path).suffix.lower()
        if self.injected:
            rows = [{"experiment": "upper_bound"} | row for row in rows]
        if suffix not in (".csv", ".tsv"):
            Path(path).write_text("".join(repair(json.dumps(row, ensure_ascii=False)) + "\n" for row in rows), "utf-8")
            return
        # Without the byte order mark, Excel garbles Hangul.
        with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t")
            writer.writerows([list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)])

    def write_run(self, path: str | Path, reranked: bool = True) -> None:
        write_run(Path(path), {o.question.id: o.after if reranked else o.before for o in self.outcomes})

    def write_report(self, path: str | Path, show_restricted: bool = False) -> None:
        """One self-contained page, without restricted documents' text and titles unless asked."""
        questions = [
            outcome.row() | {"candidates": side_by_side(outcome.trace, outcome.question.answered_by, show_restricted)}
            for outcome in self.outcomes
        ]
        Path(path).write_text(repair(evaluation_page(self.summary(), questions)), encoding="utf-8")

    def _slices(self) -> list[dict[str, Any]]:
        members = defaultdict(list)
        for outcome in self.outcomes:
            for place in outcome.slices:
                members[place].append(outcome)
        order = ["language", "tag", "kind"]
        return [
            {"by": kind, "name": name, **_rates(own)} | {n: _mean(own, n)[HEADLINE] for n in ("before", "after")}
            for (kind, name), own in sorted(members.items(), key=lambda item: (order.index(item[0][0]), item[0][1]))
        ]


@dataclass(frozen=True)
class Explanation:
    """`diagnoses` has an entry for each expected id: `None` if it reached the context."""

    question: Question
    trace: Trace
    diagnoses: dict[str, Diagnosis | None]

    def to_dict(self) -> dict[str, Any]:
        return {
            "query": self.trace.query,
            "request_id": self.trace.request_id,
            "expected": [{"id": name, **_described(found)} for name, found in self.diagnoses.items()],
            "candidates": side_by_side(self.trace, self.question.answered_by),
            "notes": self.trace.notes,
        }


def _described(diagnosis: Diagnosis | None) -> dict[str, str | None]:
    fields = {"class": "failure", "cause": "cause", "detail": "detail", "advice": "advice"}
    return {name: getattr(diagnosis, attribute, None) for name, attribute in fields.items()}


def _reranking(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    ms, tokens = zip(*(outcome.spent("rerank") for outcome in outcomes), strict=True)
    return {
        "after": _mean(outcomes, "after"),
        "gain": paired_gain(*([own.metrics[name][HEADLINE] for own in outcomes] for name in ("before", "after"))),
        "added_ms": percentiles(ms),
        "tokens": {"reranker": fmean(tokens), "context": fmean(own.spent("context")[1] for own in outcomes)},
        "calls": fmean(own.trace.stages.get("rerank", Stage()).calls for own in outcomes),
    }


def _rates(outcomes: Sequence[Outcome]) -> dict[str, float]:
    return {
        "queries": len(outcomes),
        "pool_recall": fmean(outcome.in_pool for outcome in outcomes),
        "context_recall": fmean(outcome.in_context for outcome in outcomes),
    }


def _mean(outcomes: Sequence[Outcome], name: str) -> Metrics:
    """A retriever that returned nothing for a question scores zero on it."""
    return average([o.metrics.get(name) or dict.fromkeys(o.metrics["before"], 0.0) for o in outcomes])


def _cell(value: object) -> object:
    if not isinstance(value, str | list):
        return value
    text = repair(value if isinstance(value, str) else "; ".join(value))
    # A spreadsheet would run such a cell as a formula.
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
