"""The base of records that users fill in."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from churim.core.errors import InputError


class Checked(BaseModel):
    """Immutable, and a wrong or unknown field is an `InputError` that names it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{'.'.join(map(str, first['loc'][:1])) or 'settings'}: {problem}") from None

    def but(self, **changes: Any) -> Self:
        """A copy with every change that is not `None`."""
        given = {name: value for name, value in changes.items() if value is not None}
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | given)
