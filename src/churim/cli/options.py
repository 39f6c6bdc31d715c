"""Options that several commands share, each declared once."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from churim.core.errors import InputError
from churim.core.settings import Device, Effort, LlmMethod, Merge, Precision, Profile, Retrieval, Settings
from churim.protocols import Retriever
from churim.text.cells import parse_day

Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
_INDEX = Option("--index", metavar="LOCATION", help="The index's folder, or s3://bucket/prefix.")
IndexAt = Annotated[str, _INDEX]
OptionalIndex = Annotated[str | None, _INDEX]
Vectors = Annotated[bool, Option(" /--no-vectors", show_default=False, help="Index for BM25 alone, which is quick.")]
Terms = Annotated[Literal["bigram", "kiwi"] | None, Option("--analyzer", help="kiwi adds morphemes to the bigrams.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=NAME", help="The column for a field, such as text=설명; repeatable."),
]

Command = Callable[..., Any]


def in_panel(panel: str) -> Callable[..., Any]:
    return lambda text, *names, **more: Option(*names, help=text, rich_help_panel=panel, show_default=False, **more)


Log = Annotated[Path | None, Option(help="Append each request's trace to this JSON Lines file.")]
Retrievers = list[Retriever]

_model, _llm, _context, _pool, _asker = map(
    in_panel, ("Reranker", "LLM", "What is delivered", "First stage", "Who asks")
)


def model_settings(
    saved: Annotated[Path | None, _model("Settings saved by tune; also $CHURIM_SETTINGS.", "--settings")] = None,
    model: Annotated[str | None, _model("A hub id, a folder, splade:NAME or a URL. CHEAP+COSTLY chains two.")] = None,
    precision: Annotated[Precision | None, _model("Default: int8, or half precision on a GPU.")] = None,
    device: Annotated[Device | None, _model("Default: a GPU, if there is one and the torch extra.")] = None,
    trust_remote_code: Annotated[bool, _model("Run the code that a model brings.", "--trust-remote-code")] = False,
) -> Settings:
    chosen: dict[str, Any] = {
        "model": model,
        "precision": precision,
        "device": device,
        "trust_remote_code": trust_remote_code or None,
    }
    return Settings.load(saved).with_changes(**chosen)


def llm_changes(
    chain_top: Annotated[int | None, _model("How many the costly end of a chain gets. Default: 10.")] = None,
    timeout: Annotated[float | None, _model("Seconds for a call to an LLM or a remote reranker. Default: 60.")] = None,
    llm: Annotated[LlmMethod | None, _llm("Rerank with the LLM: alone, or after --model.")] = None,
    llm_url: Annotated[str | None, _llm("An OpenAI-compatible base URL. Key: $CHURIM_LLM_API_KEY.")] = None,
    llm_model: Annotated[str | None, _llm("The model's name there.")] = None,
    llm_max_tokens: Annotated[int | None, _llm("The longest reply. Default: 1,024.")] = None,
) -> dict[str, Any]:
    return dict(locals())


def reading_changes(
    effort: Annotated[Effort | None, _model("auto reads the parts that matter; full reads everything.")] = None,
    budget_ms: Annotated[float | None, _model("Return within this time; the rest stay unread.")] = None,
    top_k: Annotated[int | None, _context("The most hits.", "--top-k", "-k")] = None,
    min_score: Annotated[float | None, _context("Drop hits below this score.")] = None,
    min_normalized: Annotated[float | None, _context("The same, with this query's scores scaled to 0..1.")] = None,
    gap: Annotated[bool, _context("End the list at the first large drop in score.", "--gap")] = False,
) -> Callable[..., Settings]:
    def apply(settings: Settings, **more: Any) -> Settings:
        cutoff = settings.cutoff.with_changes(min_score=min_score, min_normalized=min_normalized, gap=gap or None)
        return settings.with_changes(effort=effort, budget_ms=budget_ms, top_k=top_k, cutoff=cutoff, **more)

    return apply


def pool_changes(
    profile: Annotated[Profile | None, _pool("A pool size and time budget: 1 s, 3 s or none.")] = None,
    pool: Annotated[int | None, _pool("How many passages are reranked. Default: 30.")] = None,
    merge: Annotated[Merge | None, _pool("How the retrievers' lists are merged. Default: weighted.")] = None,
    retrieval: Annotated[Retrieval | None, _pool("Which of the index's retrievers run. Default: hybrid.")] = None,
    prior_weight: Annotated[float | None, _pool("How much the first stage advises. Default: 1.")] = None,
    rerank: Annotated[bool, _pool("Keep the first stage's order.", " /--no-rerank")] = True,
    context_tokens: Annotated[int | None, _llm("The most that an answer is written from. Default: 2,000.")] = None,
) -> dict[str, Any]:
    return locals() | {"rerank": None if rerank else False}


def retrievers(
    opensearch: Annotated[Path | None, _pool("A YAML file that names an OpenSearch index to search.")] = None,
) -> Retrievers:
    if not opensearch:
        return []
    from churim.retrieval.opensearch import OpenSearch

    return [OpenSearch.load(opensearch)]


@dataclass(frozen=True)
class Asker:
    groups: list[str] | None
    as_of: date | None
    where: dict[str, list[str]]


def asker(
    group: Annotated[list[str] | None, _asker("A group of the asker's; repeatable. Default: public only.")] = None,
    as_of: Annotated[str | None, _asker("The day to ask on. Default: today.", metavar="DATE")] = None,
    where: Annotated[list[str] | None, _asker("A metadata filter; repeatable.", metavar="KEY=VALUE")] = None,
) -> Asker:
    filters: dict[str, list[str]] = {}
    for key, value in assignments(where, "--where"):
        filters.setdefault(key, []).append(value)
    return Asker(group, parse_day(as_of, "--as-of"), filters)


def assignments(given: list[str] | None, option: str) -> Iterator[tuple[str, str]]:
    for assignment in given or ():
        key, equals, value = assignment.partition("=")
        if not equals or not key:
            raise InputError(f"{option} takes KEY=VALUE, not {assignment!r}.")
        yield key.strip(), value.strip()


def shared(**builders: Callable[..., Any]) -> Callable[[Command], Command]:
    """Replaces each named parameter by its builder's options, and passes in what the builder makes of them."""
    borrowed = {name: inspect.signature(builder).parameters for name, builder in builders.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> Any:
            built = {name: builders[name](**{key: given.pop(key) for key in own}) for name, own in borrowed.items()}
            return command(**given, **built)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in builders]
        every = [p.replace(kind=p.KEYWORD_ONLY) for p in own + [p for ps in borrowed.values() for p in ps.values()]]
        vars(run)["__signature__"] = inspect.Signature(every)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return run

    return decorate


@shared(base=model_settings, llm=llm_changes)
def scorer_settings(base: Settings, llm: dict[str, Any]) -> Settings:
    return base.with_changes(**llm)


@shared(base=scorer_settings, reading=reading_changes)
def rerank_settings(base: Settings, reading: Callable[..., Settings]) -> Settings:
    return reading(base)


@shared(base=scorer_settings, reading=reading_changes, first_stage=pool_changes)
def search_settings(base: Settings, reading: Callable[..., Settings], first_stage: dict[str, Any]) -> Settings:
    return reading(base, **first_stage)
