"""What the requests and replies of all routes have in common."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from churim.core.records import MAX_QUERY_CHARACTERS
from churim.core.unicode import repair

MAX_DOCUMENTS = 10_000
MAX_BODY_BYTES = 64 << 20
MAX_HELD_BYTES = 4 * MAX_BODY_BYTES  # for all requests together, and again for all replies


def _checked_query(query: str) -> str:
    if len(query) > MAX_QUERY_CHARACTERS:
        raise ValueError(f"it has more than {MAX_QUERY_CHARACTERS:,} characters")
    return repair(query)


# pydantic's own length check refuses lone surrogates, which are repaired here.
Query = Annotated[str, AfterValidator(_checked_query), Field(json_schema_extra={"maxLength": MAX_QUERY_CHARACTERS})]
FilterValue = str | int | float | bool


class StrictBody(BaseModel):
    """A request to one of Churim's own routes. A misspelt field is an error, so that no filter is ever ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class JsonReply(JSONResponse):
    """A JSON reply that can hold dates, and text with lone surrogates."""

    def render(self, content: Any) -> bytes:
        """Returns the reply's bytes.

        Args:
            content: The value to send.
        """
        return repair(json.dumps(content, ensure_ascii=False, default=str, separators=(",", ":"))).encode()


def scores_or_ranks(scores: Sequence[float | None]) -> list[float]:
    """Returns a number for each hit, as some clients demand. If any has no score, all get one from their rank.

    Args:
        scores: The hits' scores, best first.
    """
    known = [score for score in scores if score is not None]
    if len(known) == len(scores):
        return known
    return [1 - rank / len(scores) for rank in range(len(scores))]
