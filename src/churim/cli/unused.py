"""Tells the user of each setting that was given as an option and has no effect beside the others."""

from collections.abc import Iterator, Sequence

from typer import Context

from churim.cli.builders import option_name
from churim.cli.terminal import say
from churim.core.overrides import settings_in
from churim.core.settings import Settings
from churim.core.validation import Group

_FOR_LOCAL_MODELS = ("precision", "device", "trust_remote_code", "effort")
_FOR_LLMS = ("llm_url", "llm_model", "llm_max_tokens")
_FOR_RERANKING = ("model", "llm", "chain_top", "budget_ms", "prior_weight", "min_relevance", *_FOR_LOCAL_MODELS)
_FOR_SEARCHES = ("profile", "budget_ms", "top_k", "min_score", "min_normalized", "gap", *settings_in([Group.SEARCH]))


def warn_of_unused(context: Context, settings: Settings, *, answers: bool = False, searches: bool = True) -> None:
    """Prints a warning for each such option. Values from a settings file get none, as one file serves many commands.

    Args:
        context: The running command, which knows what was typed.
        settings: The settings that it runs with.
        answers: Whether it has an LLM write answers.
        searches: `False` for a server that only reranks.
    """
    given = {name for name, value in context.params.items() if value is not None} - {"rerank"}
    unused = list(_unused(settings, answers))
    if not searches:
        unused.insert(0, (_FOR_SEARCHES, "on a server that only reranks"))
    if "opensearch" in given and not given & {"index", "folder"}:
        unused.append((["retrieval"], "without an index"))
    for names, reason in unused:
        for name in names:
            if name in given:
                given.remove(name)
                say(f"Warning: {option_name(name)} has no effect {reason}.", "yellow")


def _unused(settings: Settings, answers: bool) -> Iterator[tuple[Sequence[str], str]]:
    """Yields settings that would be ignored, and why."""
    scorers = _scorer_kinds(settings)
    if not scorers:
        yield _FOR_RERANKING, "without reranking"
    if "local" not in scorers:
        yield _FOR_LOCAL_MODELS, "without a local model"
    if len(scorers) < 2:
        yield ["chain_top"], "without a chain"
    if not answers:
        yield ["context_tokens"], "where no answer is written"
    if not answers and "llm" not in scorers:
        yield _FOR_LLMS, "unless an LLM reranks or answers"
        if "remote" not in scorers:
            yield ["timeout"], "without an LLM or a remote reranker"


def _scorer_kinds(settings: Settings) -> list[str]:
    if not settings.rerank:
        return []
    kind_of_prefix = {"http": "remote", "https": "remote", "tei": "remote", "llm": "llm"}
    names = settings.model.split("+") if settings.model else []
    kinds = [kind_of_prefix.get(name.strip().partition(":")[0], "local") for name in names]
    if settings.llm:
        kinds.append("llm")
    return kinds or ["local"]
