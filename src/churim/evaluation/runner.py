"""Putting labelled questions through `Pipeline.run`, for evaluation, tuning and training alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from churim.access.eligibility import Eligibility
from churim.core.records import Passage
from churim.core.settings import Settings
from churim.core.trace import Trace
from churim.evaluation.corpus import Corpus, Progress, no_progress
from churim.evaluation.labels import Question
from churim.pipeline import Pipeline
from churim.protocols import Scorer
from churim.rerank.reranker import Reranker

RUN_RETRIEVER = "run"  # how traces call another system's candidates
_MOST_FROM_A_RUN = 100  # reranked unless a pool is set; runs are often a thousand deep


@dataclass(frozen=True)
class RunRetriever:
    """Returns the same passages for any query.

    Attributes:
        passages: Another system's candidates for one question.
    """

    passages: Sequence[Passage]
    name = RUN_RETRIEVER

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> Sequence[Passage]:
        """Returns the passages, which the pipeline then filters.

        Args:
            query: Is not read.
            eligibility: Is not read.
            limit: Is not read.
        """
        return self.passages


class Runner:
    """Searches a corpus for each question, as that question's asker.

    Attributes:
        corpus: What is searched.
        settings: Those that were given, with a pool that suits the run if there is one.
        notes: What the user should know about how the questions were run.
    """

    def __init__(
        self,
        corpus: Corpus,
        settings: Settings,
        *,
        groups: Iterable[str] | None = None,
        as_of: date | None = None,
        where: Mapping[str, Any] | None = None,
        progress: Progress = no_progress,
    ) -> None:
        """Checks who asks.

        Args:
            corpus: What is searched.
            settings: The settings to start from.
            groups: The asker's groups, for a question that names none.
            as_of: The day to ask on, for a question that names none. Default: today.
            where: Metadata that documents must have.
            progress: Is told of each question that `each` has finished.
        """
        self.corpus = corpus
        self.settings = settings
        self.notes: list[str] = []
        if corpus.run and settings.pool is None:
            longest = max(len(candidates) for candidates in corpus.run.values())
            self.settings = settings.with_changes(pool=max(1, min(_MOST_FROM_A_RUN, longest)))
        if corpus.run and settings.retrieval != "hybrid":
            self.notes.append(f"A run takes the place of a search, so retrieval={settings.retrieval} had no effect.")
        today = corpus.index.today() if corpus.index else date.today()
        self._asker = Eligibility.of(groups, as_of or today, where)
        self._progress = progress

    def scorer(self, reranker: Scorer | str | None, settings: Settings) -> Scorer | None:
        """Returns the scorer to run, or `None` if nothing is to be reranked. The corpus must have been loaded.

        Args:
            reranker: What the user gave. For a name, the model of the settings is loaded.
            settings: From `resolve_settings`.
        """
        if not self.corpus.has_text:
            note = "The run's texts are unknown, so nothing was reranked. Add text to the run, or give an index."
            if note not in self.notes:
                self.notes.append(note)
            return None
        if not settings.rerank:
            return None
        return Reranker(settings=settings) if isinstance(reranker, str) else reranker

    def each(self, task: str, questions: Sequence[Question]) -> Iterator[Question]:
        """Yields the questions, and reports the progress.

        Args:
            task: The name to report it under.
            questions: The questions.
        """
        for done, question in enumerate(questions, 1):
            yield question
            self._progress(task, done, len(questions))

    def eligibility(self, question: Question) -> Eligibility:
        """Returns the filter for a question's asker, which knows the versions in the index and in the run.

        Args:
            question: The question.
        """
        groups = self._asker.groups if question.groups is None else question.groups
        eligibility = Eligibility.of(groups, question.as_of or self._asker.as_of, self._asker.where)
        if self.corpus.index:
            eligibility = self.corpus.index.existing().informed(eligibility)
        return eligibility.knowing(self.corpus.run_candidates(question))

    def retrieve(self, question: Question, settings: Settings) -> Trace:
        """Runs the retrievers alone, so that `run` can try several settings on what they found.

        Args:
            question: The question.
            settings: Their pool must be as large as any that will be tried.
        """
        return self._pipeline(question, None).retrieve(question.text, self.eligibility(question), settings)

    def run(
        self,
        question: Question,
        scorer: Scorer | None,
        settings: Settings,
        *,
        retrieved: Trace | None = None,
        amend_pool: Callable[[Trace], None] | None = None,
    ) -> Trace:
        """Runs every stage of the pipeline.

        Args:
            question: The question.
            scorer: The reranker, or `None` to keep the first stage's order.
            settings: For this question.
            retrieved: What `retrieve` returned for it earlier.
            amend_pool: Is called before reranking, for an experiment that changes the pool.
        """
        pipeline = self._pipeline(question, scorer)
        eligibility = self.eligibility(question)
        return pipeline.run(question.text, eligibility, settings, retrieved=retrieved, amend_pool=amend_pool)

    def _pipeline(self, question: Question, scorer: Scorer | None) -> Pipeline:
        corpus = self.corpus
        if corpus.run:
            retriever = RunRetriever(corpus.run_candidates(question))
            return Pipeline(None, scorer, retrievers=[retriever], settings=self.settings)
        return Pipeline(corpus.index, scorer, retrievers=corpus.retrievers, settings=self.settings)
