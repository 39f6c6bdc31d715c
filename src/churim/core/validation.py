"""The base of the records that users fill in, and the groups that their fields are offered in."""

from enum import Enum
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from churim.core.errors import InputError


class Group(Enum):
    """Marks a field as a command-line option. Each command offers some groups, and `--help` shows them as panels."""

    MODEL = "Model"
    LLM = "LLMs, chains and remote rerankers"
    RERANKING = "Reranking and what is delivered"
    SEARCH = "First stage and context"


class ValidatedModel(BaseModel):
    """An immutable record, in which a wrong or unknown field is an `InputError` that names it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            name = first["loc"][0] if first["loc"] else "settings"
            raise InputError(f"{name}: {first['msg'].removeprefix('Value error, ')}") from None

    def with_changes(self, **changes: Any) -> Self:
        """Returns a validated copy.

        Args:
            changes: New values by field. `None` leaves a field as it is.
        """
        given = {name: value for name, value in changes.items() if value is not None}
        return type(self)(**dict(self) | given)
