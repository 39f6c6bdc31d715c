"""The options that several commands share. Those of the settings are made from the fields of `Settings`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from churim.cli.builders import field_options, with_options
from churim.cli.builders import in_panel as in_panel
from churim.cli.builders import shared as shared
from churim.core.errors import InputError
from churim.core.overrides import RERANKER_GROUPS
from churim.core.settings import Profile, Settings
from churim.core.trace import check_log
from churim.core.validation import Group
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
Retrievers = list[Retriever]

_model_option = in_panel(Group.MODEL.value)
_search_option = in_panel(Group.SEARCH.value)
_asker_option = in_panel("Who asks")
_SettingsFile = Annotated[Path | None, _model_option("Settings saved by tune; also $CHURIM_SETTINGS.", "--settings")]


def _check_log(path: Path | None) -> Path | None:
    """Refuses a wrong file before any model is loaded."""
    if path:
        check_log(path)
    return path


Log = Annotated[Path | None, Option(callback=_check_log, help="Append each request's trace to this JSON Lines file.")]


def _settings_builder(*groups: Group) -> Callable[..., Settings]:
    @shared(given=field_options(Settings, groups))
    def build(given: dict[str, Any], settings_file: _SettingsFile = None) -> Settings:
        return with_options(Settings.load(settings_file), given)

    return build


model_settings = _settings_builder(Group.MODEL)
scorer_settings = _settings_builder(Group.MODEL, Group.LLM)
rerank_settings = _settings_builder(*RERANKER_GROUPS)


@shared(given=field_options(Settings, tuple(Group)))
def search_settings(
    given: dict[str, Any],
    settings_file: _SettingsFile = None,
    profile: Annotated[Profile | None, _search_option("A pool size and time budget: 1 s, 3 s or none.")] = None,
) -> Settings:
    """Builds the settings of a command that searches, which offers every group of them.

    Args:
        given: The settings that were given as options. They win over the profile and the file.
        settings_file: The saved settings to start from.
        profile: Sets the pool and the time budget together.
    """
    return with_options(Settings.load(settings_file), given, profile=profile)


def retrievers(
    opensearch: Annotated[Path | None, _search_option("A YAML file that names an OpenSearch index to search.")] = None,
) -> Retrievers:
    """Builds the retrievers that are searched beside an index, or without one.

    Args:
        opensearch: The file that describes an OpenSearch index.
    """
    if not opensearch:
        return []
    from churim.retrieval.opensearch import OpenSearch

    return [OpenSearch.load(opensearch)]


@dataclass(frozen=True)
class Asker:
    """Who asks, under the names of the arguments of `Pipeline.search`.

    Attributes:
        groups: The asker's groups.
        as_of: The day to ask on, or `None` for today.
        where: The values that each metadata field may have.
    """

    groups: list[str] | None
    as_of: date | None
    where: dict[str, list[str]]


def asker(
    group: Annotated[list[str] | None, _asker_option("The asker's group; repeatable. Default: public only.")] = None,
    as_of: Annotated[str | None, _asker_option("The day to ask on. Default: today.", metavar="DATE")] = None,
    where: Annotated[list[str] | None, _asker_option("A metadata filter; repeatable.", metavar="KEY=VALUE")] = None,
) -> Asker:
    """Builds the asker.

    Args:
        group: Each of the asker's groups.
        as_of: The day to ask on, as it was typed.
        where: Filters as KEY=VALUE. Several with one key mean any of their values.
    """
    filters: dict[str, list[str]] = {}
    for key, value in assignments(where, "--where"):
        filters.setdefault(key, []).append(value)
    return Asker(group, parse_day(as_of, "--as-of"), filters)


def assignments(given: list[str] | None, option: str) -> Iterator[tuple[str, str]]:
    """Splits each KEY=VALUE of a repeatable option.

    Args:
        given: The option's values.
        option: Its name, for the message about a value of another form.
    """
    for assignment in given or ():
        key, equals, value = assignment.partition("=")
        if not equals or not key:
            raise InputError(f"{option} takes KEY=VALUE, not {assignment!r}.")
        yield key.strip(), value.strip()
