"""`evaluate`: running labelled questions through the pipeline, and what comes of it."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Unpack

from churim.answer.answering import Answer
from churim.core.errors import InputError
from churim.core.overrides import SearchOverrides, shows_settings
from churim.core.settings import Settings
from churim.core.trace import Candidate, Trace
from churim.core.unicode import canonical
from churim.evaluation import summary as figures
from churim.evaluation.corpus import Corpus, Progress, no_progress
from churim.evaluation.dataset import Dataset
from churim.evaluation.labels import Question
from churim.evaluation.outcomes import INJECTED, Outcome, judge
from churim.evaluation.outputs import Outputs
from churim.evaluation.remedies import Changes, is_cheap
from churim.evaluation.runner import Runner
from churim.evaluation.runs import Run, format_run
from churim.evaluation.score_cache import CachedScorer
from churim.llm import Chat
from churim.pipeline import NOTHING_RELEVANT, resolve_settings
from churim.protocols import Retriever, Scorer
from churim.report.candidates import side_by_side
from churim.report.pages import evaluation_page
from churim.rerank.reranker import Reranker
from churim.runtime.files import ModelFiles

if TYPE_CHECKING:
    from churim.index.store import Index

TRAINING_RECORD = "churim_training.json"  # in a trained model's folder; it lists the questions trained on
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class Evaluation:
    """What an evaluation found. Its methods refuse to overwrite anything that it read.

    Attributes:
        name: The dataset's name.
        model: The reranker's name, or `None` if nothing was reranked.
        settings: The settings of the searches.
        outcomes: Each question's results.
        compared: The same for each further reranker, by its name.
        unknown_labels: The answer ids that name no document.
        notes: What the user should know to read the figures rightly.
        injected: Whether the answers were put into the pool.
        knows_corpus: Whether the labelled documents could be looked up.
        outputs: Writes the files.
    """

    name: str
    model: str | None
    settings: Settings
    outcomes: list[Outcome]
    compared: dict[str, list[Outcome]]
    unknown_labels: list[str]
    notes: list[str]
    injected: bool
    knows_corpus: bool
    outputs: Outputs

    def summary(self) -> dict[str, Any]:
        """Returns the figures and the verdict, as `churim eval --json` prints them.

        `queries` and the measures count the questions that have an answer. The others are under `unanswerable`.
        """
        answerable = _answerable(self.outcomes)
        unanswerable = [outcome for outcome in self.outcomes if outcome.question.is_unanswerable]
        summary = {
            "dataset": self.name,
            "experiment": "upper_bound" if self.injected else "real",
            "model": self.model,
            "settings": self.settings.shown(),
            **(self._ranking_figures(answerable) if answerable else {"queries": 0}),
            "unanswerable": figures.abstention_figures(unanswerable),
            **figures.miss_figures(self.outcomes),
            "unknown_labels": self.unknown_labels,
            "notes": self.notes,
        }
        return summary | {"verdict": figures.verdict(summary)}

    def export(self, path: str | Path) -> None:
        """Writes one line a question: its ranks, added time and diagnosis.

        Args:
            path: The file. It is CSV or TSV if its name ends so, and otherwise JSON Lines.
        """
        rows = [outcome.row() for outcome in self.outcomes]
        if self.injected:
            rows = [{"experiment": "upper_bound"} | row for row in rows]
        delimiter = _DELIMITERS.get(Path(path).suffix.lower())
        if delimiter:
            text = _as_table(rows, delimiter)
        else:
            text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        self.outputs.write(path, "export", text)

    def write_run(self, path: str | Path, reranked: bool = True) -> None:
        """Writes the ranking of documents as a TREC run.

        Args:
            path: The file.
            reranked: Whether to write the final order, or the first stage's.
        """
        rankings = {outcome.question.id: outcome.after if reranked else outcome.before for outcome in self.outcomes}
        self.outputs.write(path, "run", format_run(rankings))

    def write_report(self, path: str | Path, show_restricted: bool = False) -> None:
        """Writes one self-contained HTML page.

        Args:
            path: The file.
            show_restricted: Whether the page may hold the text and titles of restricted documents.
        """
        questions = [
            outcome.row() | {"candidates": side_by_side(outcome.trace, outcome.question.answered_by, show_restricted)}
            for outcome in self.outcomes
        ]
        self.outputs.write(path, "report", evaluation_page(self.summary(), questions))

    def _ranking_figures(self, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        used_evidence = [outcome.used_evidence for outcome in outcomes if outcome.used_evidence is not None]
        return {
            **figures.delivery_figures(outcomes),
            "measured_by_passage": sum(outcome.question.names_passages for outcome in outcomes),
            "indexed_share": figures.indexed_share(outcomes) if self.knows_corpus else None,
            "before": figures.mean_metrics(outcomes, "before"),
            "ceiling": figures.mean_metrics(outcomes, "ceiling"),
            **figures.reranker_figures(outcomes),
            "compared": {name: figures.reranker_figures(_answerable(theirs)) for name, theirs in self.compared.items()},
            "retrievers": {} if self.injected else figures.retriever_figures(outcomes),
            "used_evidence": fmean(used_evidence) if used_evidence else None,
            "slices": figures.slice_figures(outcomes),
        }


@shows_settings()
def evaluate(
    dataset: str | Path | Sequence[Question],
    index: "Index | None" = None,
    *,
    run: str | Path | Run | None = None,
    reranker: Scorer | str | None = "default",
    retrievers: Sequence[Retriever] = (),
    split: str | None = None,
    limit: int | None = None,
    groups: Iterable[str] | None = None,
    as_of: date | None = None,
    where: Mapping[str, Any] | None = None,
    compare: Sequence[str | Scorer] = (),
    answers: bool = False,
    inject_positives: bool = False,
    fresh: bool = False,
    progress: Progress = no_progress,
    settings: Settings | None = None,
    **overrides: Unpack[SearchOverrides],
) -> Evaluation:
    """Measures retrieval before and after reranking, and names the stage that lost each answer.

    Args:
        dataset: A BEIR folder, a table of questions, or the questions themselves.
        index: The index to search. A BEIR folder's corpus is indexed if there is none.
        run: Another system's candidates, which take the place of a search: a TREC run or JSON Lines.
        reranker: A scorer, or a model's name. "default" takes the model of the settings, and `None` reranks nothing.
        retrievers: Searched in addition to the index's, or without an index.
        split: Which of a BEIR folder's qrels (default: "test"), or which rows of a table (default: all).
        limit: Takes a seeded sample of this many questions.
        groups: The asker's groups, for a question that names none.
        as_of: The day to ask on, for a question that names none. Default: today.
        where: Metadata that documents must have.
        compare: Further rerankers for the same candidates.
        answers: Whether the LLM also answers each question, so that its citations can be checked.
        inject_positives: Whether to put the answers into the pool, which measures the reranker's upper bound.
        fresh: Whether to score again what earlier runs scored.
        progress: Is called with a task's name, the steps done, and the steps in all.
        settings: The settings to start from. Default: `Settings.load()`. Any of them can be overridden by keyword.
    """
    settings = resolve_settings(reranker, settings, overrides)
    chat = Chat(settings) if answers else None
    corpus = Corpus(index, retrievers, run, dataset=dataset, vectors=settings.retrieval != "bm25", progress=progress)
    runner = Runner(corpus, settings, groups=groups, as_of=as_of, where=where, progress=progress)
    labelled = Dataset(dataset, corpus)
    questions = labelled.questions(split, limit)
    settings = runner.settings
    scorer = runner.scorer(reranker, settings)
    if inject_positives and (scorer is None or corpus.stored is None):
        raise InputError("Injecting the answers needs a reranker, and an index or corpus that holds their text.")
    if compare and not corpus.has_text:
        raise InputError("Comparing rerankers needs the candidates' text. Add text to the run, or give an index.")
    rival_settings = settings.without_fitted(llm=None, rerank=True)
    rivals = _load_rivals(compare, rival_settings)
    notes = labelled.notes + runner.notes

    def outcomes_of(scorer: Scorer | None, settings: Settings, chat: Chat | None = None) -> list[Outcome]:
        cached = CachedScorer(scorer, settings.budget_ms, fresh) if scorer else None
        task = f"Evaluating {scorer.name}" if scorer and rivals else "Evaluating"
        outcomes = run_questions(runner, questions, cached, settings, task, inject_positives, chat)
        notes.extend(_notes_on(outcomes, cached))
        return outcomes

    return Evaluation(
        name=labelled.name,
        model=scorer.name if scorer else None,
        settings=settings,
        outcomes=outcomes_of(scorer, settings, chat),
        compared={rival.name: outcomes_of(rival, rival_settings) for rival in rivals},
        unknown_labels=labelled.unknown_labels,
        notes=notes,
        injected=inject_positives,
        knows_corpus=corpus.stored is not None,
        outputs=Outputs([dataset, run], corpus.index, settings),
    )


def run_questions(
    runner: Runner,
    questions: Sequence[Question],
    scorer: CachedScorer | None,
    settings: Settings,
    task: str,
    inject_positives: bool = False,
    chat: Chat | None = None,
) -> list[Outcome]:
    """Searches for each question, and judges the result.

    Args:
        runner: Runs the pipeline.
        questions: From `Dataset.questions`.
        scorer: The reranker, or `None` to keep the first stage's order.
        settings: For the searches.
        task: The name that the progress is reported under.
        inject_positives: Whether to put the missing answers into each pool.
        chat: An LLM that answers each question from its context.
    """
    outcomes = []
    for question in runner.each(task, questions):
        inject = partial(_inject_answers, runner, question) if inject_positives else None
        if scorer:
            scorer.saved_ms = 0
        trace = runner.run(question, scorer, settings, amend_pool=inject)
        if scorer and trace.pool:
            trace.stages["rerank"].ms += scorer.saved_ms
        if chat:
            citations = Answer(trace, chat, settings.context_tokens).citations
            question = replace(question, cited=tuple(canonical(citation.id) for citation in citations), correct=None)
        search_again = partial(_search_again, runner, question, scorer, settings, inject)
        outcomes.append(judge(runner, question, trace, search_again))
    return outcomes


def _search_again(
    runner: Runner,
    question: Question,
    scorer: CachedScorer | None,
    settings: Settings,
    amend_pool: Callable[[Trace], None] | None,
    changes: Changes,
) -> Trace | None:
    """Tries a remedy, unless the cache could not serve most of it: an evaluation must not cost several."""
    if scorer is None or not scorer.caches_pairs or settings.budget_ms is not None or not is_cheap(changes):
        return None
    return runner.run(question, scorer, settings.model_copy(update=changes), amend_pool=amend_pool)


def _answerable(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if not outcome.question.is_unanswerable]


def _load_rivals(compare: Sequence[str | Scorer], settings: Settings) -> list[Scorer]:
    given = [compare] if isinstance(compare, str) else compare
    rivals = [Reranker(rival, settings=settings) if isinstance(rival, str | Path) else rival for rival in given]
    if len({rival.name for rival in rivals}) < len(rivals):
        raise InputError("Two of the rerankers to compare have the same name, so one would hide the other.")
    return rivals


def _inject_answers(runner: Runner, question: Question, trace: Trace) -> None:
    """Missing answers that the asker may see join the end of the pool, with the advice that its last member got."""
    pool = trace.pool
    eligibility = runner.eligibility(question)
    present = {candidate.passage.id for candidate in pool if question.answered_by(candidate.passage)}
    answers = runner.corpus.answers(question)
    missing = [passage for passage in answers if passage.id not in present and not eligibility.refusal(passage)]
    advice: dict[str, Any] = {"advice": pool[-1].advice, "shortfall": pool[-1].shortfall} if pool else {}
    for rank, passage in enumerate(missing, len(pool) + 1):
        trace.candidates.insert(rank - 1, Candidate(passage, {INJECTED: 1}, pool_rank=rank, **advice))


def _notes_on(outcomes: Sequence[Outcome], scorer: CachedScorer | None) -> list[str]:
    """Each kind of note in the traces once, and what else bears on one reranker's figures."""
    by_kind = defaultdict(list)
    for outcome in outcomes:
        rewritten = outcome.trace.rewritten_query
        for note in outcome.trace.notes:
            if note == NOTHING_RELEVANT:
                continue  # abstention has figures of its own
            if rewritten and rewritten in note:
                # Its words may come from a restricted document, and a report is passed on.
                by_kind["rewritten"].append("The question was rewritten. `churim explain` shows how.")
                continue
            without_particulars = re.sub(r"\(.*\)|\[.*\]|\d+", "", note)
            by_kind[without_particulars].append(note)
    notes = [f"On {len(alike)} of {len(outcomes)} questions, as here: {alike[0]}" for alike in by_kind.values()]
    if scorer is None:
        return notes

    model_folder = Path(scorer.name).expanduser()
    if model_folder.is_dir():
        trained_on = set(ModelFiles(scorer.name, model_folder).json(TRAINING_RECORD).get("questions", ()))
        seen = sum(outcome.question.fingerprint in trained_on for outcome in outcomes)
        if seen:
            notes.append(f"The model was trained on {seen} of these questions, so its figures are too good.")
    if scorer.reused:
        notes.append(f"{scorer.reused} scores and their times come from an earlier run. --fresh measures again.")
    return notes


def _as_table(rows: Sequence[Mapping[str, Any]], delimiter: str) -> str:
    table = io.StringIO()
    table.write("\ufeff")  # without the byte order mark, Excel garbles Hangul
    writer = csv.writer(table, delimiter=delimiter)
    writer.writerow(rows[0].keys())
    writer.writerows([_as_cell(value) for value in row.values()] for row in rows)
    return table.getvalue()


def _as_cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(value)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value  # a spreadsheet would run it as a formula
    return value
