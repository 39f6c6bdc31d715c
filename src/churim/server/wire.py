"""What all routes' bodies and replies have in common."""

import json
from typing import Annotated, Any

from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from churim.core.records import MAX_QUERY_CHARACTERS
from churim.core.unicode import repair

MAX_DOCUMENTS = 10_000
MAX_BODY_BYTES = 64 << 20


def _short(query: str) -> str:
    if len(query) > MAX_QUERY_CHARACTERS:
        raise ValueError(f"it has more than {MAX_QUERY_CHARACTERS:,} characters")
    return repair(query)


# pydantic's own length check refuses lone surrogates, which are repaired here.
Query = Annotated[str, AfterValidator(_short), Field(json_schema_extra={"maxLength": MAX_QUERY_CHARACTERS})]


class Body(BaseModel):
    """Of Churim's own routes, where a misspelt field is an error and never a filter that is passed over."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return repair(json.dumps(content, ensure_ascii=False, default=str, separators=(",", ":"))).encode()


def rank_scores(scores: list[float | None]) -> list[float]:
    """For clients that need a number. If any hit has no score, all get one from their rank."""
    known = [score for score in scores if score is not None]
    return known if len(known) == len(scores) else [1 - place / len(scores) for place in range(len(scores))]
