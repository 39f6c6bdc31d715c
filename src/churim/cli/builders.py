"""Makes command-line options from functions and from pydantic records, so that each is declared once.

A builder is a function whose parameters are options, and which returns what a command needs, such as its `Settings`.
"""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import wraps
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Option

from churim.core.validation import Group, ValidatedModel

Command = Callable[..., Any]
Record = TypeVar("Record", bound=ValidatedModel)

_SHORT_NAMES = {"top_k": "-k"}


def shared(**builders: Callable[..., Any]) -> Callable[[Command], Command]:
    """Gives a command the options of some builders. The result is itself a builder.

    With `@shared(settings=search_settings)`, the command offers the options of `search_settings` in the place of its
    parameter `settings`, and receives there what `search_settings` returns.

    Args:
        builders: The builder for each parameter that is replaced.
    """
    options_of = {name: inspect.signature(builder).parameters for name, builder in builders.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> Any:
            built = {}
            for name, builder in builders.items():
                built[name] = builder(**{option: given.pop(option) for option in options_of[name]})
            return command(**given, **built)

        parameters = [kept for kept in inspect.signature(command).parameters.values() if kept.name not in builders]
        for options in options_of.values():
            parameters += options.values()
        return _with_parameters(run, parameters)

    return decorate


def in_panel(panel: str) -> Callable[..., Any]:
    """Returns a maker of options that `--help` lists together. It takes the help, and then `Option`'s arguments.

    Args:
        panel: The heading above them.
    """

    def option(help_text: str, *names: str, **details: Any) -> Any:
        return Option(*names, help=help_text, rich_help_panel=panel, show_default=False, **details)

    return option


def field_options(record: type[ValidatedModel], groups: Collection[Group] = ()) -> Callable[..., dict[str, Any]]:
    """Returns a builder with an option for each field of a record, and of the records inside it.

    A field's name, type, description and default make the option and its help. The builder returns, by field, only
    the options that were given, so the others never override a saved value. Pass that to `with_options`.

    Args:
        record: The record's class.
        groups: Only fields that are marked with one of these become options. Without any, every field does.
    """

    def given_options(**values: Any) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value is not None}

    return _with_parameters(given_options, list(_parameters(record, groups)))


def with_options(record: Record, given: Mapping[str, Any], **changes: Any) -> Record:
    """Returns a validated copy of a record, with the options that were given.

    Args:
        record: Holds the values for the options that were not given.
        given: What a builder from `field_options` returned.
        changes: Further arguments of the record's `with_changes`.
    """
    unplaced = dict(given)
    for name in type(record).model_fields:
        if name in unplaced:
            changes[name] = unplaced.pop(name)
    for name, value in record:
        if isinstance(value, ValidatedModel):
            changes[name] = with_options(value, unplaced)
    return record.with_changes(**changes)


def option_name(field_name: str) -> str:
    """Returns how a field is spelt on the command line: `top_k` is `--top-k`.

    Args:
        field_name: The field's name.
    """
    return "--" + field_name.replace("_", "-")


def _parameters(record: type[ValidatedModel], groups: Collection[Group]) -> Iterator[inspect.Parameter]:
    for name, field in record.model_fields.items():
        group = next((mark for mark in field.metadata if isinstance(mark, Group)), None)
        if groups and group not in groups:
            continue
        value_type = _first_type(field.annotation)
        if inspect.isclass(value_type) and issubclass(value_type, ValidatedModel):
            yield from _parameters(value_type, groups)
            continue
        spellings = [option_name(name)]
        if value_type is bool:
            spellings[0] += "/" + option_name(f"no_{name}")
        if name in _SHORT_NAMES:
            spellings.append(_SHORT_NAMES[name])
        panel = group.value if group else None
        option = Option(*spellings, help=_help(field), rich_help_panel=panel, show_default=False)
        annotation = Annotated[value_type | None, option]  # type: ignore[valid-type]
        yield inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _first_type(annotation: Any) -> Any:
    """An option has one type, so a union gives its first."""
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    return next(member for member in get_args(annotation) if member is not NoneType)


def _help(field: FieldInfo) -> str:
    description = field.description or ""
    if field.default is None:
        return description
    if isinstance(field.default, bool):
        return f"{description} Default: {'on' if field.default else 'off'}."
    return f"{description} Default: {field.default}."


def _with_parameters(function: Command, parameters: list[inspect.Parameter]) -> Command:
    """Declares the keywords that a function takes, in the two places where Typer looks."""
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(function)["__signature__"] = inspect.Signature(keywords)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return function
