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
from churim.core.records import PUBLIC, Passage, Public
from churim.core.unicode import canonical
from churim.core.validation import ValidatedModel
from churim.documents.decoding import read_yaml
from churim.protocols import Embedder, RetrievalResult

_MAX_RESULTS = 10_000  # OpenSearch's own limit for one request
_SERVER_TIME_SHARE = 0.8  # of the client's time-out, so that a partial result arrives before the client gives up


class FieldMap(ValidatedModel):
    """Where an OpenSearch index keeps each of Churim's fields.

    Args:
        text: The passage.
        allow: A keyword field of groups. It must be stated, and `None` says that everything is public.
        public_group: The value in that field that means everybody.
        id: The document's id.
        title: Its title.
        page: The passage's page.
        valid_from: The first valid day.
        valid_until: The last valid day.
        superseded_on: The first day of the version that replaces it.
        metadata: The keys that `where` may use, each with its field.
    """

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


class _Config(ValidatedModel):
    """Checks the arguments of `OpenSearch`, which usually come from a file."""

    url: str
    fields: FieldMap
    query: dict[str, Any] | None = None
    embedder: str | None = None
    name: str = "opensearch"
    timeout: float = Field(default=10, gt=0)


class OpenSearch:
    """Retrieves from an OpenSearch index. `CHURIM_OPENSEARCH_AUTH` is sent as the Authorization header."""

    def __init__(
        self,
        url: str,
        *,
        fields: FieldMap | Mapping[str, Any],
        query: dict[str, Any] | None = None,
        embedder: str | None = None,
        name: str = "opensearch",
        timeout: float = 10,
    ) -> None:
        """Checks the arguments. Nothing is sent before the first search.

        Args:
            url: The index's URL.
            fields: Where the index keeps the text, the groups and so on: the arguments of `FieldMap`.
            query: A query in which the values "{{query}}", "{{vector}}", "{{filter}}" and "{{limit}}" are replaced.
                Default: a `match` on the text.
            embedder: The model that makes "{{vector}}".
            name: How traces and reports call this retriever.
            timeout: Seconds for one request.
        """
        field_map = fields if isinstance(fields, FieldMap) else FieldMap(**fields)
        self._config = _Config(url=url, fields=field_map, query=query, embedder=embedder, name=name, timeout=timeout)
        self.name = name
        self._fields = self._config.fields
        self._template = self._config.query or {"match": {self._fields.text: "{{query}}"}}
        # The scores of a team's own query could be anything.
        self.score_kind = "order" if self._config.query else "bm25"
        if ("{{vector}}" in str(self._template)) != bool(embedder):
            raise InputError("A query with {{vector}} and an embedder go together.")
        authorization = os.environ.get("CHURIM_OPENSEARCH_AUTH")
        headers = {"Authorization": authorization} if authorization else {}
        self._endpoint = Endpoint(f"{url.rstrip('/')}/_search", headers, self._config.timeout, StoreError)
        self._fields_are_checked = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the arguments alone, so that a replica on another machine opens its own connections."""
        return partial(OpenSearch, **self._config.model_dump()), ()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Reads the arguments from a file.

        Args:
            path: A YAML file.
        """
        options = read_yaml(Path(path))
        with error_location(path):
            if not isinstance(options, dict) or "url" not in options:
                raise InputError("it must hold url and fields")
            config = _Config(**{str(key): value for key, value in options.items()})
            return cls(**config.model_dump())

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> RetrievalResult:
        """Returns the best eligible passages, with a note if the server's answer was partial.

        Args:
            query: The question.
            eligibility: Who asks, and when. It becomes a filter around the query.
            limit: The most passages to return.
        """
        self._check_fields()
        access_filter = self._filter(eligibility)
        placeholders = {"{{query}}": query, "{{filter}}": access_filter, "{{limit}}": limit}
        if self._config.embedder:
            placeholders["{{vector}}"] = self._embedder.query(query).tolist()
        filtered_query = {"bool": {"must": [_fill(self._template, placeholders)], "filter": [access_filter]}}
        reply = self._search(filtered_query, limit)
        passages = [self._passage(hit) for hit in reply["hits"]["hits"]]

        notes = []
        failed_shards = reply.get("_shards", {}).get("failed", 0)
        if failed_shards:
            notes.append(f"The results of {self.name} are partial: {failed_shards} shards failed.")
        elif reply.get("timed_out") or reply.get("terminated_early"):
            notes.append(f"The results of {self.name} are partial: it ran out of time.")
        return RetrievalResult([passage for passage in passages if passage], notes, calls=1)

    def look_up(self, ids: Iterable[str]) -> dict[str, list[tuple[Passage, str | None]]]:
        """Returns documents' passages whoever may see them, each with its problem if any, for `explain` and `eval`.

        Args:
            ids: The documents' ids.
        """
        found: dict[str, list[tuple[Passage, str | None]]] = {}
        for hit in self._search({"terms": {self._fields.id: list(ids)}}, _MAX_RESULTS)["hits"]["hits"]:
            passage = self._passage(hit)
            problem = None
            if passage is None:
                passage = Passage(self._id(hit), "", allow=[])
                problem = "its fields cannot be read"
            found.setdefault(canonical(passage.id), []).append((passage, problem))
        return found

    def _filter(self, eligibility: Eligibility) -> dict[str, Any]:
        fields = self._fields
        required: list[object] = []
        if fields.allow:
            required.append({"terms": {fields.allow: [*sorted(eligibility.groups), fields.public_group]}})
        for key, wanted in eligibility.where.items():
            if field := fields.metadata.get(key):
                values = wanted if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
                required.append({"terms": {field: [canonical(value) for value in values if value is not None]}})
            else:
                required.append({"match_none": {}})

        excluded = []
        for field, comparison in ((fields.valid_from, "gt"), (fields.valid_until, "lt"), (fields.superseded_on, "lte")):
            if field:
                excluded.append({"range": {field: {comparison: f"{eligibility.as_of}||/d", "format": "yyyy-MM-dd"}}})
        return {"bool": {"filter": required, "must_not": excluded}}

    def _check_fields(self) -> None:
        """A mistyped date field would be absent everywhere, and so exclude nothing."""
        if self._fields_are_checked:
            return
        for role in ("allow", "valid_from", "valid_until", "superseded_on"):
            field = getattr(self._fields, role)
            if field and not self._search({"exists": {"field": field}}, 1)["hits"]["hits"]:
                raise StoreError(f"No document in {self._endpoint.name} has the field {field!r}, named for {role}.")
        self._fields_are_checked = True

    def _search(self, query: object, size: int) -> Any:
        mapped = self._fields.model_dump(exclude={"public_group", "metadata"})
        wanted_fields = [*mapped.values(), *self._fields.metadata.values()]
        body = {
            "query": query,
            "size": size,
            "_source": [field.removesuffix(".keyword") for field in wanted_fields if field],
            "track_total_hits": False,
            "timeout": f"{round(self._config.timeout * 1000 * _SERVER_TIME_SHARE)}ms",
        }
        reply = self._endpoint.post(body)
        if not isinstance(reply, dict) or "hits" not in reply:
            raise StoreError(f"{self._endpoint.name} did not answer as OpenSearch does.")
        return reply

    def _id(self, hit: Mapping[str, Any]) -> str:
        return str(_value(hit.get("_source", {}), self._fields.id) or hit["_id"])

    def _passage(self, hit: Mapping[str, Any]) -> Passage | None:
        """`None` for a document whose access or dates cannot be understood, which nobody sees."""
        fields = self._fields
        source = hit.get("_source", {})
        text = _value(source, fields.text)
        page = _value(source, fields.page)
        metadata = {key: _value(source, field) for key, field in fields.metadata.items()}
        try:
            return Passage(
                id=self._id(hit),
                text="\n".join(map(str, text)) if isinstance(text, list) else str(text or ""),
                title=str(_value(source, fields.title) or ""),
                metadata={key: value for key, value in metadata.items() if value is not None},
                allow=self._groups(source),
                valid_from=_day(_value(source, fields.valid_from)),
                valid_until=self._last_valid_day(source),
                page=None if page is None else int(page),
                score=hit.get("_score"),
            )
        except (ValueError, TypeError, OverflowError):
            return None

    def _groups(self, source: Mapping[str, Any]) -> list[str] | Public:
        if not self._fields.allow:
            return PUBLIC
        stored = _value(source, self._fields.allow)
        values = stored if isinstance(stored, list) else [stored]
        groups = [str(value) for value in values if value not in (None, "")]
        return PUBLIC if self._fields.public_group in groups else groups

    def _last_valid_day(self, source: Mapping[str, Any]) -> date | None:
        valid_until = _day(_value(source, self._fields.valid_until))
        superseded_on = _day(_value(source, self._fields.superseded_on))
        if superseded_on is None:
            return valid_until
        return min(valid_until or date.max, superseded_on - timedelta(days=1))

    @cached_property
    def _embedder(self) -> Embedder:
        from churim.runtime.embedder import LocalEmbedder

        return LocalEmbedder(str(self._config.embedder))


def _fill(template: Any, placeholders: Mapping[str, Any]) -> Any:
    """Placeholders are whole values of the parsed template, so a question can never add a clause."""
    if isinstance(template, dict):
        return {key: _fill(value, placeholders) for key, value in template.items()}
    if isinstance(template, list):
        return [_fill(item, placeholders) for item in template]
    return placeholders.get(template, template)


def _value(source: Any, field: str | None) -> Any:
    """Reads a field of a hit's source, where "a.b" may be one key or a path."""
    if not field or not isinstance(source, dict):
        return None
    field = field.removesuffix(".keyword")
    if field in source:
        return source[field]
    parent, _, child = field.partition(".")
    return _value(source.get(parent), child)


def _day(value: object) -> date | None:
    """Reads a date field, which holds ISO text or milliseconds since 1970."""
    if isinstance(value, int):
        return datetime.fromtimestamp(value / 1000, UTC).date()
    return None if value in (None, "") else date.fromisoformat(str(value)[:10])
