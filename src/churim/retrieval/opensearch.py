"""A team's own OpenSearch index as a retriever, through the `_search` API alone."""

import os
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from churim.access.eligibility import Eligibility
from churim.core.endpoint import Endpoint
from churim.core.errors import InputError, StoreError, error_location
from churim.core.records import PUBLIC, Passage
from churim.core.unicode import canonical
from churim.core.validation import ValidatedModel
from churim.documents.decoding import read_yaml
from churim.protocols import RetrievalResult


class FieldMap(ValidatedModel):
    """Where the index keeps each of Churim's fields. `allow` must be stated; `None` says that all is public."""

    text: str
    allow: str | None
    public_group: str = "public"
    id: str = "_id"
    title: str | None = None
    page: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    superseded_on: str | None = None
    metadata: dict[str, str] = Field(default_factory=dict)


class Source(ValidatedModel):
    url: str
    fields: FieldMap
    query: dict[str, Any] | None = None
    embedder: str | None = None
    name: str = "opensearch"
    timeout: float = Field(default=10, gt=0)


class OpenSearch:
    """Takes the fields of `Source`. `CHURIM_OPENSEARCH_AUTH` is sent as the Authorization header."""

    def __init__(self, url: str, **options: Any) -> None:
        self._source = source = Source(url=url, **options)
        self.name, self._fields = source.name, source.fields
        self._template = source.query or {"match": {source.fields.text: "{{query}}"}}
        if ("{{vector}}" in str(self._template)) != bool(source.embedder):
            raise InputError("A query with {{vector}} and an embedder go together.")
        auth = os.environ.get("CHURIM_OPENSEARCH_AUTH")
        headers = {"Authorization": auth} if auth else {}
        self._endpoint = Endpoint(f"{url.rstrip('/')}/_search", headers, source.timeout, StoreError)
        self._checked = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A replica on another machine opens its own connections."""
        return partial(OpenSearch, **self._source.model_dump()), ()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        options = read_yaml(Path(path))
        with error_location(path):
            if not isinstance(options, dict) or "url" not in options:
                raise InputError("it must hold url and fields")
            return cls(**options)

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> RetrievalResult:
        self._check_fields()
        eligible = self._filter(eligibility)
        values = {"{{query}}": query, "{{filter}}": eligible, "{{limit}}": limit}
        if self._source.embedder:
            values["{{vector}}"] = self._embedder.query(query).tolist()
        reply = self._search({"bool": {"must": [_filled(self._template, values)], "filter": [eligible]}}, limit)
        found = list(filter(None, map(self._passage, reply["hits"]["hits"])))
        notes = []
        failed, late = reply.get("_shards", {}).get("failed", 0), reply.get("timed_out")
        if failed or late or reply.get("terminated_early"):
            cause = f"{failed} shards failed" if failed else "it ran out of time"
            notes.append(f"The results of {self.name} are partial: {cause}.")
        return RetrievalResult(found, notes, calls=1)

    def look_up(self, ids: Iterable[str]) -> dict[str, list[tuple[Passage, str | None]]]:
        """These documents whoever may see them, for `explain` and `eval`."""
        found: dict[str, list[tuple[Passage, str | None]]] = {}
        for hit in self._search({"terms": {self._fields.id: list(ids)}}, 10_000)["hits"]["hits"]:
            passage = self._passage(hit)
            own = passage or Passage(self._id(hit), "", allow=[])
            found.setdefault(canonical(own.id), []).append((own, None if passage else "its fields cannot be read"))
        return found

    def _filter(self, eligibility: Eligibility) -> dict[str, Any]:
        fields, day = self._fields, str(eligibility.as_of)
        needed: list[object] = []
        if fields.allow:
            needed.append({"terms": {fields.allow: [*sorted(eligibility.groups), fields.public_group]}})
        for key, wanted in eligibility.where.items():
            values = list(wanted) if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
            field, known = fields.metadata.get(key), [own for own in values if own is not None]
            needed.append({"terms": {field: canonical(known)}} if field else {"match_none": {}})
        ends = ((fields.valid_from, "gt"), (fields.valid_until, "lt"), (fields.superseded_on, "lte"))
        barred = [{"range": {field: {side: f"{day}||/d", "format": "yyyy-MM-dd"}}} for field, side in ends if field]
        return {"bool": {"filter": needed, "must_not": barred}}

    def _check_fields(self) -> None:
        """A mistyped date field would be absent everywhere, and so bar nothing."""
        for role in () if self._checked else ("allow", "valid_from", "valid_until", "superseded_on"):
            if (field := getattr(self._fields, role)) and not self._search({"exists": {"field": field}}, 1)["hits"][
                "hits"
            ]:
                raise StoreError(f"No document in {self._endpoint.name} has the field {field!r}, named for {role}.")
        self._checked = True

    def _search(self, query: object, size: int) -> Any:
        stated = self._fields.model_dump(exclude={"public_group", "metadata"})
        names = [name.removesuffix(".keyword") for name in [*stated.values(), *self._fields.metadata.values()] if name]
        patience = f"{round(self._source.timeout * 800)}ms"  # so that a partial result beats the client's time-out
        body = {"query": query, "size": size, "_source": names, "track_total_hits": False, "timeout": patience}
        reply = self._endpoint.post(body)
        if not isinstance(reply, dict) or "hits" not in reply:
            raise StoreError(f"{self._endpoint.name} did not answer as OpenSearch does.")
        return reply

    def _id(self, hit: Mapping[str, Any]) -> str:
        return str(_value(hit.get("_source", {}), self._fields.id) or hit["_id"])

    def _passage(self, hit: Mapping[str, Any]) -> Passage | None:
        """`None` for a document whose access or dates cannot be understood, which nobody sees."""
        fields, source = self._fields, hit.get("_source", {})
        groups, text, page = (_value(source, name) for name in (fields.allow, fields.text, fields.page))
        groups = [str(own) for own in (groups if isinstance(groups, list) else [groups]) if own not in (None, "")]
        try:
            since, until, replaced = (
                _day(_value(source, name)) for name in (fields.valid_from, fields.valid_until, fields.superseded_on)
            )
            return Passage(
                id=self._id(hit),
                text="\n".join(map(str, text)) if isinstance(text, list) else str(text or ""),
                title=str(_value(source, fields.title) or ""),
                metadata={
                    key: own for key, name in fields.metadata.items() if (own := _value(source, name)) is not None
                },
                allow=PUBLIC if not fields.allow or fields.public_group in groups else groups,
                valid_from=since,
                valid_until=min(filter(None, [until, replaced and replaced - timedelta(1)]), default=None),
                page=None if page is None else int(page),
                score=hit.get("_score"),
            )
        except (ValueError, TypeError, OverflowError):
            return None

    @cached_property
    def _embedder(self) -> Any:
        from churim.runtime.embedder import LocalEmbedder

        return LocalEmbedder(str(self._source.embedder))


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """Placeholders are whole values of the parsed template, so a question can never add a clause."""
    if isinstance(template, dict):
        return {key: _filled(own, values) for key, own in template.items()}
    if isinstance(template, list):
        return [_filled(own, values) for own in template]
    return values.get(template, template)


def _value(source: Any, field: str | None) -> Any:
    if not field or not isinstance(source, dict):
        return None
    field = field.removesuffix(".keyword")
    head, _, rest = field.partition(".")
    return source[field] if field in source else _value(source.get(head), rest)


def _day(value: object) -> date | None:
    if isinstance(value, int):
        return datetime.fromtimestamp(value / 1000, UTC).date()
    return None if value in (None, "") else date.fromisoformat(str(value)[:10])
