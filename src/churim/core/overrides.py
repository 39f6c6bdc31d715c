"""Settings given as keyword arguments, as in `Pipeline(index, pool=50)`."""

import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from churim.core.cutoff import Cutoff
from churim.core.errors import InputError
from churim.core.settings import Calibration, Device, Effort, LlmMethod, Merge, Precision, Profile, Retrieval, Settings
from churim.core.validation import Group

Function = TypeVar("Function", bound=Callable[..., Any])

RERANKER_GROUPS = (Group.MODEL, Group.LLM, Group.RERANKING)
# These choose how a scorer is built, so they cannot apply to one that is built already.
_BUILD_SETTINGS = ("model", "precision", "device", "trust_remote_code", "llm", "chain_top", "effort")


class RerankerOverrides(TypedDict, total=False):
    """The keywords of `Reranker`, for editors and type checkers, which cannot derive them from `Settings`."""

    precision: Precision | None
    device: Device | None
    trust_remote_code: bool | None
    llm: LlmMethod | None
    llm_url: str | None
    llm_model: str | None
    llm_max_tokens: int | None
    chain_top: int | None
    timeout: float | None
    effort: Effort | None
    budget_ms: float | None
    top_k: int | None
    cutoff: Cutoff | None
    calibration: Calibration | None


class SearchOverrides(RerankerOverrides, total=False):
    """The same for `Pipeline`, and for the functions that run one."""

    model: str | None
    profile: Profile | None
    retrieval: Retrieval | None
    synonyms: str | Path | None
    merge: Merge | None
    pool: int | None
    rerank: bool | None
    prior_weight: float | None
    bm25_weight: float | None
    cosine_weight: float | None
    name_weight: float | None
    auto_cut: bool | None
    min_relevance: float | None
    context_tokens: int | None


def settings_in(groups: Collection[Group]) -> list[str]:
    """Names the fields of `Settings` that belong to some groups.

    Args:
        groups: The groups.
    """
    return [name for name, field in Settings.model_fields.items() if any(group in field.metadata for group in groups)]


def shows_settings(groups: Collection[Group] = tuple(Group)) -> Callable[[Function], Function]:
    """Makes `help()` and `inspect` show each setting as a parameter, in the place of a function's `**overrides`.

    Args:
        groups: The groups of settings that the function takes.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())[:-1]
        help_lines = []
        for name in settings_in(groups):
            if name not in signature.parameters:
                field = Settings.model_fields[name]
                keyword = inspect.Parameter.KEYWORD_ONLY
                parameters.append(inspect.Parameter(name, keyword, default=field.default, annotation=field.annotation))
                help_lines.append(f"    {name}: {field.description}")
        if Group.SEARCH in groups:
            parameters.append(inspect.Parameter("profile", keyword, default=None, annotation=Profile | None))
            help_lines.append("    profile: Sets the pool and the time budget together.")
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Settings:", *help_lines])
        return function

    return decorate


def refuse_build_settings(overrides: Mapping[str, object], also: Collection[str] = ()) -> None:
    """Raises `InputError` for a setting that a scorer given as an object would ignore.

    Args:
        overrides: The settings that came with that object.
        also: Further settings that nothing else would use.
    """
    for name in (*_BUILD_SETTINGS, *also):
        if overrides.get(name) is not None:
            raise InputError(f"{name} cannot change a reranker that is already built. Give it to Reranker(...) there.")
