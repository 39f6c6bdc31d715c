"""Giving a document its access, from what it says itself, what the rules say, and what its stored copy had."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

from churim.access.fields import UnclearField, with_stated_allow
from churim.access.groups import Allow, describe, is_within, narrowest
from churim.access.rules import Policy, Ruling
from churim.core.errors import InputError
from churim.core.records import PUBLIC, Document
from churim.core.unicode import canonical

Basis = Literal["own", "rule", "kept", "doubt"]
VALIDITY_FIELDS = ("valid_from", "valid_until", "series")


@dataclass(frozen=True)
class Access:
    """A stored document's access fields.

    Attributes:
        allow: Who may see it.
        basis: Where `allow` came from: the document's own field, a rule, or its earlier copy (also when that, or
            nothing, left it public). With "doubt" it is withheld until it has a field of its own.
        valid_from: Its first valid day.
        valid_until: Its last valid day.
        series: The series that it is a version of.
    """

    allow: Allow
    basis: Basis
    valid_from: date | None = None
    valid_until: date | None = None
    series: str | None = None

    @property
    def validity(self) -> dict[str, Any]:
        """The dates and the series, by field."""
        return {name: getattr(self, name) for name in VALIDITY_FIELDS}


def decide(document: Document, ruling: Ruling, stored: Access | None) -> Access:
    """Returns a document's access: its own fields first, then the rules, then its stored copy's groups.

    Args:
        document: It has been through `checked_file_document` or `checked_direct_document`.
        ruling: What the rules say about it.
        stored: The access of the copy that it replaces.
    """
    validity = {name: getattr(document, name) or ruling.access.get(name) for name in VALIDITY_FIELDS}
    validity["series"] = canonical(validity["series"])
    if document.allow is not None:
        return Access(
            document.allow if document.allow is PUBLIC else tuple(canonical(document.allow)), "own", **validity
        )
    if stored and outlasts_rule(stored, ruling):
        return Access(stored.allow, "own", **validity)
    if "allow" in ruling.access:
        return Access(ruling.access["allow"], "rule", **validity)
    if stored and stored.allow is not PUBLIC:
        return Access(stored.allow, "kept", **validity)
    if ruling.default_allow is not None:
        return Access(ruling.default_allow, "rule", **validity)
    return Access(PUBLIC, "kept", **validity)


def outlasts_rule(stored: Access, ruling: Ruling) -> bool:
    """Whether a document keeps its own groups once its field has gone. A typo must not hand it to a wider rule.

    Args:
        stored: The access of its stored copy.
        ruling: What the rules say about it.
    """
    return stored.basis == "own" and "allow" in ruling.access and not is_within(ruling.access["allow"], stored.allow)


def while_withheld(decided: Access, stored: Access | None) -> Access:
    """Returns the access to store for a document that cannot be searched for now.

    It keeps its groups for when it returns, and an unreadable version still supersedes the older ones.

    Args:
        decided: What `decide` says of it.
        stored: The access of the copy that it replaces.
    """
    if stored is None:
        return decided
    return replace(stored, **decided.validity) if decided.series else stored


def checked_file_document(document: Document, ruling: Ruling, policy: Policy, lacks_column: bool) -> Document:
    """Reads the access that a file's document states in any spelling, or raises `InputError` to withhold it.

    Args:
        document: As its reader gave it.
        ruling: What the rules say about its file.
        policy: Its folder's policy.
        lacks_column: Whether its file should have the column that the user named for `allow`, if it has no `allow`.
    """
    limit = ruling.access.get("allow", PUBLIC)
    column = policy.columns.get("allow")
    try:
        document = with_stated_allow(document, limit, column, policy.data_fields)
    except UnclearField as error:
        remedy = f"If it does, index with --column allow={error.name}; if it is data, with --data-field {error.name}"
        raise InputError(f"{error}. {remedy}") from error
    if column and lacks_column and document.allow is None:
        raise InputError(
            f"it has no column {column!r}, which should give allow. Mend --column, or give the file a rule of its own"
        )
    return _with_ruled_dates(document, ruling)


def checked_direct_document(document: Document, ruling: Ruling, stored: Access | None) -> Document:
    """The same for a document that is added directly. Its caller is there to settle any doubt, so that is an error.

    Args:
        document: As the caller gave it.
        ruling: What the rules say about its id.
        stored: The access of the copy that it replaces.
    """
    if ruling.problem:
        raise InputError(ruling.problem)
    otherwise = decide(document, ruling, stored)
    try:
        document = with_stated_allow(document, otherwise.allow if otherwise.basis == "rule" else PUBLIC)
    except UnclearField as error:
        raise InputError(f"{error}. Say who may with allow, which can be public") from error
    if document.allow is None and not otherwise.allow and "allow" not in ruling.access and otherwise.basis == "rule":
        raise InputError("the index's folders have rules for different groups, so it needs an allow of its own")
    return _with_ruled_dates(document, ruling)


def doubt_about_moved_record(document: Document, ruling: Ruling, stored: Access, has_moved: bool) -> str | None:
    """Says why a record with an id must be withheld, if another file's rule would open it to more people.

    Args:
        document: The record.
        ruling: What the rules say about the file that holds it now.
        stored: The access of its stored copy.
        has_moved: Whether that copy came from another file.
    """
    in_question = has_moved or stored.basis == "doubt"
    if document.allow is None and in_question and not is_within(decide(document, ruling, stored).allow, stored.allow):
        return f"it came from a file in which only {describe(stored.allow)} could see it. Give it an allow field"
    return None


def stored_copy_by_content(
    content: str, ruling: Ruling, stored: Mapping[str, list[Access]], has_lost_restricted: Callable[[], bool]
) -> tuple[Access | None, str | None]:
    """Finds the stored copy of a record that has no groups, and no id or a new one. Lines shift, so they say nothing.

    Args:
        content: The hash of the record's text.
        ruling: What the rules say about its file.
        stored: The access of its file's stored records without an id, by that hash.
        has_lost_restricted: Tells whether a restricted record has left the file. Called only if the record is new.

    Returns:
        The copy's access, if there is one, and why the record must be withheld, if it must.
    """
    if "allow" in ruling.access:
        own_groups = [copy.allow for copy in stored.get(content, ()) if outlasts_rule(copy, ruling)]
        return Access(narrowest(own_groups), "own") if own_groups else None, None

    doubt = "it may be an edited copy of a restricted record that has gone. Give it an allow field, or its file a rule"
    if content in stored:
        copies = stored[content]
        if any(copy.basis == "doubt" for copy in copies):
            return Access((), "doubt"), doubt
        return Access(narrowest(copy.allow for copy in copies), "kept"), None
    if has_lost_restricted():
        return Access((), "doubt"), doubt
    return None, None


def under_new_rules(stored: Access, before: Ruling, after: Ruling, said: Ruling | None) -> Access:
    """Returns a stored document's access after the rules have changed, without reading the document.

    A file's document is only narrowed here. It widens when the file is read, which may have a say of its own by then.
    A direct add widens by a new rule, and not because its rule was dropped or no longer matches its id.

    Args:
        stored: Its access so far.
        before: What the old rules said about it.
        after: What the new rules say.
        said: For a direct add, what the rules that are new in this run say by themselves. `None` for a file's document.
    """
    changes: dict[str, Any] = {
        name: after.access[name]
        for name in VALIDITY_FIELDS
        if name in after.access and getattr(stored, name) == before.access.get(name)
    }
    if stored.basis in ("rule", "kept"):
        has_rule = "allow" in after.access or after.default_allow is not None
        earlier = None if stored.basis == "rule" and has_rule else stored
        decided = decide(Document("any", ""), after, earlier)
        if said is None:
            changes |= {"allow": narrowest([stored.allow, decided.allow]), "basis": decided.basis}
        elif is_within(decided.allow, stored.allow) or _speaks_for(said, before):
            changes |= {"allow": decided.allow, "basis": decided.basis}
        else:
            changes["basis"] = "kept"
    elif stored.basis == "own" and said is None and before.access.get("allow") != after.access.get("allow"):
        changes["basis"] = "kept"  # if its field has gone, the new rule may open it
    return replace(stored, **changes)


def _speaks_for(said: Ruling, before: Ruling) -> bool:
    """Whether new rules say who may see a direct add. A whole folder's rule does not, if a nearer one has gone."""
    return "allow" in said.access or (said.default_allow is not None and "allow" not in before.access)


def _with_ruled_dates(document: Document, ruling: Ruling) -> Document:
    """Joining them here shows up a last day that lies before the first."""
    missing: dict[str, Any] = {
        name: ruling.access.get(name) for name in VALIDITY_FIELDS if getattr(document, name) is None
    }
    return replace(document, **missing) if any(missing.values()) else document
