"""Keeping restrictions when paths change: moved and linked files, and rules that name nothing.

A restricted file that turns up in another place brings its groups along, as a carried rule on its new path. Only a rule
that names that very path replaces it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from churim.access.groups import Allow, describe, is_within, narrowest
from churim.access.rules import Policy, Rule, RuleBook, covers, lineage
from churim.core.records import PUBLIC

CONTENT_MARK = "sha256:"  # begins the mark that copies share. Any other is a file's identity on the disk


@dataclass(frozen=True)
class KnownFile:
    """A file that an earlier run has seen.

    Attributes:
        place: Its absolute path then.
        marks: What it can be recognised by elsewhere, such as its content's hash, and that is no longer at `place`.
        allow: The groups that its stored documents had.
        just_left: Whether it has gone since the last run, so that its bare name is a clue too.
    """

    place: str
    marks: frozenset[str]
    allow: Allow
    just_left: bool


class Move(NamedTuple):
    """A file's content, found at `name` below the folder, that came from or links to the absolute path `origin`."""

    name: str
    origin: str
    stored_allow: Allow
    is_link: bool = False


def trace_moves(
    arrivals: Mapping[str, frozenset[str]], new_names: Collection[str], known: Iterable[KnownFile]
) -> list[Move]:
    """Finds where new and changed files came from.

    Args:
        arrivals: For each such file's name, the marks that it did not have in the last run.
        new_names: Those among them at whose path there was no file.
        known: The files that they may have been.
    """
    by_mark: dict[str, list[KnownFile]] = defaultdict(list)
    by_name: dict[str, list[KnownFile]] = defaultdict(list)
    arrived = frozenset[str]().union(*arrivals.values())
    for file in known:
        for mark in file.marks:
            by_mark[mark].append(file)
        if file.just_left and file.marks.isdisjoint(arrived):
            by_name[_last_part(file.place)].append(file)

    moves = []
    for name, marks in arrivals.items():
        origins = [file for mark in sorted(marks) if not mark.startswith(CONTENT_MARK) for file in by_mark[mark]]
        # The very same file, unchanged, has nothing to do with its copies and namesakes.
        if not any(file.marks == marks for file in origins):
            origins = [file for mark in sorted(marks) for file in by_mark[mark]]
            if name in new_names:
                origins += by_name[_last_part(name)]
        moves += [Move(name, file.place, file.allow) for file in dict.fromkeys(origins)]
    return moves


class Carrier:
    """Works out one folder's carried rules for one run.

    Args:
        book: The rules as they were before this run.
        policy: The folder's policy, with this run's arguments and manifest.
        given: The rules among this run's arguments.
        names: The files that are in the folder now.
        earlier_names: The files that were in it in the last run.

    Attributes:
        notes: What the user must be told.
    """

    def __init__(
        self, book: RuleBook, policy: Policy, given: Sequence[Rule], names: Iterable[str], earlier_names: Iterable[str]
    ) -> None:
        self._book = book
        self._policy = policy
        self._names = list(names)
        self._paths = all_paths(self._names)
        self._earlier_names = {name.casefold() for name in earlier_names}
        self._earlier_paths = all_paths(self._earlier_names)
        self._renamed = set(policy.renamed)
        self.notes: list[str] = []

        earlier = book.policies.get(policy.source, Policy(policy.source))
        self._earlier_carried = set(earlier.carried)
        added = policy.added_since(earlier)
        changed = (*added.rules, *added.listed)
        self._spoken_for = {rule.path.casefold() for rule in (*given, *changed) if rule.allow is not None}
        self._carried: dict[str, Rule] = {}
        new_limits = {rule.path.casefold(): rule.allow for rule in changed if rule.path and rule.allow is not None}
        for rule in earlier.carried:
            # A new rule on a folder above it still restricts.
            limits = [new_limits[path] for path in lineage(rule.path) if path in new_limits]
            self._keep(rule.path, narrowest([rule.allow or (), *limits]), str(rule.origin), rule.problem)

    def follow(self, moves: Iterable[Move]) -> None:
        """Gives moved or linked files the groups that they had, unless their new place is as strict.

        Args:
            moves: All the moves at once, or all the links.
        """
        moves = list(moves)
        for move in moves:
            # A link is worked out anew each run, so that it follows its target's rule.
            rule = self._carried.get(move.name.casefold())
            if move.is_link and rule and rule.origin == move.origin:
                del self._carried[move.name.casefold()]
        book = self._book.replacing(self.policy())

        wanted: dict[str, list[tuple[Allow, str]]] = defaultdict(list)
        for move in moves:
            path, origin = self._what_moved(move, book)
            if path != move.name:
                self._renamed.add(self._shown(origin).casefold())
            allow = self._allow_after(move, book)
            if allow is not None:
                wanted[path].append((allow, origin))
        for path, claims in wanted.items():
            self._keep(path, narrowest(allow for allow, _ in claims), claims[0][1])

    def withhold_undated(self, moves: Iterable[Move]) -> None:
        """Withholds the files that have left a rule's dates or series behind, as an expired one would be back.

        Args:
            moves: The moves that were traced.
        """
        book = self._book.replacing(self._policy)
        for move in moves:
            was_dated = book.for_file(move.origin).access.keys() - {"allow"}
            now = book.for_file(self._policy.root + move.name)
            if was_dated and not now.problem and not now.access.keys() - {"allow"}:
                problem = (
                    f"it seems to come from {self._shown(move.origin)}, whose rule gives dates or a series. "
                    f'Give it a row with groups in the manifest, or drop those with --allow "{move.name}=GROUPS"'
                )
                self._keep(move.name, (), move.origin, problem)

    def cover_lost_rules(self, moves: Iterable[Move], once_known: Iterable[str], idle: Collection[str]) -> None:
        """Reports the rules that have lost their files, and gives their groups to whatever may have taken their place.

        Args:
            moves: The moves that were traced. A rule whose files are among them needs no guess.
            once_known: The files of the last run, and every restricted file that was ever seen in the folder.
            idle: The paths of rules, in lower case, that name something that is there but is not indexed.
        """
        stated = (*self._policy.rules, *self._policy.listed)
        lost = [rule for rule in stated if rule.path.casefold() not in self._paths and rule.path.casefold() not in idle]
        if paths := [rule.path for rule in lost if rule.restricts or rule.access.keys() - {"allow"}]:
            self.notes.append(
                f"The rules for {', '.join(paths[:10])} cover no file. Remove such a row from the manifest, "
                f'or end such a rule with --allow "{paths[0]}=public".'
            )

        root = self._policy.root
        known_files = {name.casefold() for name in once_known}
        known_folders = all_paths(known_files) - known_files
        unexplained_files = self._earlier_names - all_paths(self._shown(move.origin) for move in moves)
        lost += [rule for path, rule in self._carried.items() if path in known_folders and path not in self._paths]
        # Rules that stand in one folder and name the same groups make the same guess.
        vanished_folders, vanished_files = {}, {}
        for rule in filter(lambda rule: rule.restricts, lost):
            path = rule.path.casefold()
            if path in known_folders and path not in self._renamed:
                vanished_folders[_folder_of(path), rule.allow] = rule.path
            elif path in unexplained_files:
                vanished_files[_folder_of(path), rule.allow] = rule.path

        guesses = list(product(self._new_folders(), vanished_folders.values())) if vanished_folders else []
        new_files = self._new_files_by_folder()
        guesses += [(name, path) for (folder, _), path in vanished_files.items() for name in new_files[folder]]
        self.follow(Move(successor, root + path, ()) for successor, path in guesses)

    def policy(self) -> Policy:
        """Returns the folder's policy with the carried rules so far."""
        carried = tuple(self._carried[path] for path in sorted(self._carried))
        return replace(self._policy, carried=carried, renamed=tuple(sorted(self._renamed)))

    def finish(self, still_expected: Iterable[str]) -> Policy:
        """Drops the carried rules whose files have gone again, notes the new ones, and returns the policy.

        Args:
            still_expected: Files that were not listed, but are not known to have gone.
        """
        paths = self._paths | all_paths(still_expected)
        stated = {rule.path.casefold() for rule in (*self._policy.rules, *self._policy.listed)}
        self._renamed = (self._renamed & stated) - self._paths
        self._carried = {path: rule for path, rule in self._carried.items() if path in paths}
        for rule in self._carried.values():
            if rule not in self._earlier_carried and not rule.problem:
                origin = self._shown(str(rule.origin))
                self.notes.append(
                    f"{rule.path} stays restricted to {describe(rule.allow or ())}, as it seems to come from {origin}. "
                    f'To change that: --allow "{rule.path}=GROUPS".'
                )
        return self.policy()

    def _allow_after(self, move: Move, book: RuleBook) -> Allow | None:
        """The groups to carry, or `None` if the rules of the new place will do."""
        destination = self._policy.root + move.name
        before = book.governing(move.origin)
        after = book.governing(destination)
        had = move.stored_allow if before is None else before.rule.allow
        if had is PUBLIC or had is None:
            return None
        if after is None or after.rule.allow is None:
            return had
        if move.is_link and after.place.casefold() == destination.casefold() and not after.rule.origin:
            return None  # somebody named the link itself
        if is_within(after.rule.allow, had):
            return None
        if is_within(had, after.rule.allow) or covers(after.place, move.origin):
            return had  # it left a stricter folder
        if before and covers(before.place, destination):
            return None  # it went deeper, into a folder with groups of its own
        return narrowest([had, after.rule.allow])

    def _what_moved(self, move: Move, book: RuleBook) -> tuple[str, str]:
        """The path to carry a rule to, and its origin: the whole folder if that was renamed, else the one file."""
        before = book.governing(move.origin)
        if before and not move.is_link and covers(before.place, move.origin):
            below = move.origin[len(before.place) :]
            folder = move.name.removesuffix(below)
            if folder != move.name and folder.casefold() not in self._earlier_paths:
                return folder, before.place
        return move.name, move.origin

    def _new_folders(self) -> set[str]:
        outermost = set()
        for name in self._names:
            parts = name.split("/")
            folders = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
            outermost.add(next((folder for folder in folders if folder.casefold() not in self._earlier_paths), ""))
        return outermost - {""}

    def _new_files_by_folder(self) -> dict[str, list[str]]:
        new_files = defaultdict(list)
        for name in self._names:
            if name.casefold() not in self._earlier_names:
                new_files[_folder_of(name)].append(name)
        return new_files

    def _keep(self, path: str, allow: Allow, origin: str, problem: str | None = None) -> None:
        """Carries a rule, unless somebody has just named its path."""
        if path.casefold() in self._spoken_for:
            return
        if not allow and not problem:
            problem = (
                f"it seems to come from {self._shown(origin)}, and no group may see it both there and here. "
                f'Say who may with --allow "{path}=GROUPS"'
            )
        self._carried[path.casefold()] = Rule(path, allow, problem=problem, origin=origin)

    def _shown(self, place: str) -> str:
        return place.removeprefix(self._policy.root)


def mistyped_rows(policy: Policy, names: Collection[str], other_paths: Iterable[str]) -> dict[str, str]:
    """Finds the files that a manifest's row may have been meant for, if that row has never named anything.

    Args:
        policy: The folder's policy.
        names: The files that are in the folder.
        other_paths: What else a row may rightly name: files that were there once, and what is not indexed.

    Returns:
        For each file to withhold, the reason.
    """
    real_paths = all_paths([*names, *other_paths])
    mistyped = [row for row in policy.listed if row.restricts and row.path.casefold() not in real_paths]
    if not mistyped:
        return {}
    ruled_paths = {rule.path.casefold() for rule in (*policy.listed, *policy.rules) if rule.allow is not None}
    files_below = defaultdict(list)
    for name in names:
        for path in lineage(name):
            files_below[path].append(name)
    # Each real path under every spelling that leaves one of its parts open.
    lookalikes = defaultdict(list)
    for path in files_below:
        for pattern in _with_one_part_open(path):
            lookalikes[pattern].append(path)

    # Stale rows come by the hundred, and those that differ in one part stand for the same files.
    suspicions = {}
    for row in mistyped:
        patterns = [pattern for pattern in _with_one_part_open(row.path.casefold()) if pattern in lookalikes]
        suspicions[tuple(patterns), row.allow] = row

    withheld = {}
    for (matched, _), row in suspicions.items():
        meant = [path for pattern in matched for path in lookalikes[pattern]]
        for path in set(meant or files_below) - ruled_paths:
            for name in files_below[path]:
                nearest = next((rule for rule in policy.matching(name) if rule.allow is not None), Rule("", PUBLIC))
                has_nearer_rule = len(nearest.path) > len(path)
                if not has_nearer_rule and not is_within(nearest.allow or (), row.allow or ()):
                    withheld[name] = f"the manifest's row for {row.path} names nothing, and may be meant for it"
    return withheld


def all_paths(names: Iterable[str]) -> set[str]:
    """Returns every path that a rule could name to cover one of some files, in lower case.

    Args:
        names: The files' paths below their folder.
    """
    return {path for name in names for path in lineage(name)}


def _with_one_part_open(path: str) -> list[tuple[str, ...]]:
    parts = path.split("/") if path else []
    return [(*parts[:position], "*", *parts[position + 1 :]) for position in range(len(parts))]


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0].casefold()


def _last_part(path: str) -> str:
    return path.rpartition("/")[2].casefold()
