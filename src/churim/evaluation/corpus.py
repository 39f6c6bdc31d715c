"""The documents that labelled questions are about: an index, retrievers, a BEIR corpus, or another system's run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from churim.core.errors import InputError, error_location
from churim.core.records import PUBLIC, Passage
from churim.core.unicode import canonical
from churim.documents.datasets import all_sound
from churim.documents.readers import read_file
from churim.evaluation.labels import Question
from churim.evaluation.runs import Run, read_run
from churim.protocols import Retriever

if TYPE_CHECKING:
    from churim.index.store import Index

Progress = Callable[[str, int, int], None]  # is called with the task's name, the steps done, and the steps in all
Stored = Mapping[str, Sequence[tuple[Passage, str | None]]]  # each document's passages, with why one has no text

_VERSION_FIELDS = ("valid_from", "valid_until", "series")


def no_progress(task: str, done: int, total: int) -> None:
    """Shows nothing. It is the default `Progress`.

    Args:
        task: The task's name.
        done: The steps done.
        total: The steps in all.
    """


class Corpus:
    """Finds the text and the access of the documents that labels and runs name.

    Attributes:
        index: The index that is searched, if any.
        retrievers: Those that are searched beside it.
        run: Another system's candidates, which then take the place of a search.
        stored: The documents that `load` has found. `None` while there is nothing to look in.
        notes: What the user should know about the corpus.
    """

    def __init__(
        self,
        index: "Index | None" = None,
        retrievers: Sequence[Retriever] = (),
        run: str | Path | Run | None = None,
        *,
        dataset: object = None,
        vectors: bool = True,
        progress: Progress = no_progress,
    ) -> None:
        """Reads the run, if there is one.

        Args:
            index: Is searched, or with a run supplies text and access.
            retrievers: The same, for documents that are kept elsewhere.
            run: A file of candidates, or candidates by question id.
            dataset: What the questions come from. If it is a BEIR folder, its corpus stands in for a missing index.
            vectors: Whether an index that is built of that corpus gets vectors.
            progress: Follows the building of that index.
        """
        self.index = index
        self.retrievers = retrievers
        self.run = read_run(Path(run)) if isinstance(run, str | Path) else run
        self.stored: Stored | None = None
        self.notes: list[str] = []
        is_beir = isinstance(dataset, str | Path) and Path(dataset).is_dir()
        self._beir_corpus = Path(str(dataset), "corpus.jsonl") if is_beir else None
        self._vectors = vectors
        self._progress = progress
        self._allowed_by_run = _restrictions(self.run or {})
        for retriever in retrievers:
            if self.run and not hasattr(retriever, "look_up"):
                raise InputError(f"A run takes the place of a search, so the retriever {retriever.name!r} has no use.")

    @property
    def has_text(self) -> bool:
        """Whether there is anything to rerank. A run of bare ids has no text without an index or a corpus."""
        if not self.run or self.stored:
            return True
        return any(passage.text for passages in self.run.values() for passage in passages)

    def load(self, ids: set[str]) -> Stored | None:
        """Looks documents up, and adds them to `stored`. Returns `None` if there is nothing to look in.

        Args:
            ids: The documents' ids. Unknown ones are left out of the result.
        """
        if self._beir_corpus and not self.index and (self.run or self.retrievers):
            found: Stored | None = _read_corpus(self._beir_corpus, ids)
        else:
            if self._beir_corpus and not self.index:
                self.index = self._build_index(self._beir_corpus)
            if not (self.index or self.run or self.retrievers):
                raise InputError("A file of questions needs the index that it is about (--index), or a run (--run).")
            found = look_up(ids, self.index, self.retrievers)
        if found is not None:
            self.stored = {**(self.stored or {}), **found}
        return found

    def listed(self, question: Question) -> list[Passage]:
        """Returns a question's candidates as the run gives them, or none if there is no run.

        Args:
            question: Is matched by its id, or else by its text.
        """
        run = self.run or {}
        return run.get(question.id) or run.get(question.text, [])

    def run_candidates(self, question: Question) -> list[Passage]:
        """Returns a question's candidates in the run, with the text and access that the corpus holds for them.

        Args:
            question: The question.
        """
        return [self._restricted(self._completed(passage)) for passage in self.listed(question)]

    def answers(self, question: Question) -> list[Passage]:
        """Returns the labelled passages whose text is known.

        Args:
            question: The question.
        """
        passages = [passage for label in question.answers for passage in self._passages(label.id)]
        passages = passages or self.listed(question)
        return [self._restricted(passage) for passage in passages if passage.text and question.answered_by(passage)]

    def _passages(self, document_id: str) -> list[Passage]:
        return [passage for passage, _ in (self.stored or {}).get(document_id, ())]

    def _completed(self, listed: Passage) -> Passage:
        passages = self._passages(listed.id)
        if not passages:
            return listed
        on_the_page = [passage for passage in passages if listed.page is None or passage.page in (None, listed.page)]
        text = listed.text or "\n".join(passage.text for passage in on_the_page)
        first = passages[0]
        only_in_run = {name: getattr(listed, name) for name in _VERSION_FIELDS if getattr(first, name) is None}
        whole = replace(first, text=text, section=(), header="")
        return replace(whole, page=listed.page, score=listed.score, **only_in_run)

    def _restricted(self, passage: Passage) -> Passage:
        """Where both the run and the corpus restrict a document, a group must be allowed by both."""
        allowed = self._allowed_by_run.get(canonical(passage.id))
        return passage if allowed is None else replace(passage, allow=_narrowed(allowed, passage))

    def _build_index(self, corpus: Path) -> "Index":
        from churim.index.folder_cache import FolderCache

        index = FolderCache(corpus, vectors=self._vectors)
        skipped = index.refresh(lambda done, total: self._progress("Indexing", done, total)).skipped
        if corpus.name in skipped:
            raise InputError(f"{corpus}: {skipped[corpus.name]}.")
        if skipped:
            name, problem = next(iter(skipped.items()))
            self.notes.append(f"{len(skipped)} records of the corpus were skipped, such as {name!r}: {problem}.")
        return index


def look_up(ids: set[str], index: "Index | None", retrievers: Sequence[Retriever]) -> Stored | None:
    """Returns documents whoever may see them, or `None` if there is nothing to look in.

    Args:
        ids: The documents' ids.
        index: Is looked in, if there is one.
        retrievers: Those that have a `look_up` method are looked in too.
    """
    holders = [retriever for retriever in retrievers if hasattr(retriever, "look_up")]
    results = [holder.look_up(ids) for holder in holders]
    if index:
        results.append(index.existing().look_up(ids))
    if not results:
        return None
    return {document_id: passages for result in results for document_id, passages in result.items()}


def _read_corpus(corpus: Path, ids: set[str]) -> Stored:
    with error_location(corpus):
        return {
            canonical(document.id): [(Passage.whole(document), None)]
            for document in all_sound(read_file(corpus, corpus.name))
            if canonical(document.id) in ids
        }


def _restrictions(run: Run) -> dict[str, list[str]]:
    """The groups that may see each document which any line of the run restricts."""
    allowed: dict[str, list[str]] = {}
    for passages in run.values():
        for passage in passages:
            if passage.allow is not None and passage.allow is not PUBLIC:
                document_id = canonical(passage.id)
                allowed[document_id] = _narrowed(allowed.get(document_id, passage.allow), passage)
    return allowed


def _narrowed(groups: Collection[str], passage: Passage) -> list[str]:
    """Those of the groups that the passage allows too."""
    if passage.allow is None or passage.allow is PUBLIC:
        return list(groups)
    return [group for group in groups if canonical(group) in canonical(passage.allow)]
