"""Random changes to a share and its rules, after which nobody may see what a plain model forbids."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest import mock

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from churim import PUBLIC, ChurimError, Document, Index, Pipeline, Rule, sync
from churim.index.writer import Writer

EVERYBODY = frozenset({"nobody in particular", "staff", "hr", "legal"})
GROUPS = st.sampled_from([frozenset({"hr"}), frozenset({"legal"}), frozenset({"staff"}), frozenset({"hr", "legal"})])
AUDIENCES = GROUPS | st.just(EVERYBODY)
CHOICES = st.integers(0, 50)


@dataclass
class File:
    text: str
    stated: frozenset | None = None  # by its front matter
    is_broken: bool = False
    target: str | None = None  # of a link
    may_see: frozenset | None = None  # `None` until it has been indexed
    brought: frozenset | None = None  # who could see it before it moved
    has_stated: bool = False
    last_stated: frozenset | None = None  # outlasts its front matter, until it gets another rule
    is_exact: bool = True  # whether everybody in `may_see` must see it too


class Share(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        self.root = self.scratch / "share"
        self.index = Index(self.scratch / "index")
        self.numbers = count()
        self.files, self.rules, self.added = {}, {}, set()
        self.folders = ["", "a", "a/deep", "b"]

    def teardown(self):
        shutil.rmtree(self.scratch)

    def nearest_rule(self, name):
        paths = [path for path in self.rules if not path or f"{name}/".startswith(f"{path}/")]
        return max(paths, key=len, default=None)

    def ruled(self, name):
        return self.rules.get(self.nearest_rule(name))

    def invited(self, name):
        """The groups that a subfolder is set aside for."""
        return self.ruled(name) if self.nearest_rule(name) and self.ruled(name) != EVERYBODY else frozenset()

    def new_name(self, choice):
        folder = self.folders[choice % len(self.folders)]
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        return f"{folder}/{next(self.numbers)}.md".lstrip("/")

    def pick(self, choice):
        names = sorted(name for name, file in self.files.items() if not file.target)
        return names[choice % len(names)]

    def save(self, name):
        file = self.files[name]
        allow = "public" if file.stated == EVERYBODY else sorted(file.stated or ())
        front_matter = f"---\nallow: {allow}\n---\n" if file.stated else ""
        (self.root / name).write_text(f"\0{file.text}" if file.is_broken else f"{front_matter}memo {file.text}")

    def note_move(self, old, new):
        file = self.files[new] = self.files.pop(old)
        file.is_exact = False
        file.last_stated = None
        if file.may_see is not None:
            file.brought = file.may_see | (file.brought or frozenset()) | self.invited(new)
            if file.has_stated:
                file.brought |= self.ruled(old) or frozenset()

    @initialize(whole=st.none() | GROUPS, restricted=GROUPS)
    def start(self, whole, restricted):
        for choice in range(len(self.folders)):
            self.add_file(choice, None)
        self.rules = {"a": restricted} | ({"": whole} if whole else {})
        self.run_index(rules=[Rule(path, sorted(groups)) for path, groups in self.rules.items()])

    @rule(folder=CHOICES, stated=st.none() | GROUPS)
    def add_file(self, folder, stated):
        name = self.new_name(folder)
        self.files[name] = File(name, stated, has_stated=bool(stated))
        self.save(name)

    @rule(choice=CHOICES, stated=st.none() | AUDIENCES, is_broken=st.sampled_from([False, False, True]))
    def edit(self, choice, stated, is_broken):
        file = self.files[name := self.pick(choice)]
        file.text, file.stated, file.is_broken = f"{file.text} edited", stated, is_broken
        file.has_stated |= bool(stated)
        self.save(name)

    @precondition(lambda self: sum(not file.target for file in self.files.values()) > 1)
    @rule(choice=CHOICES)
    def delete(self, choice):
        (self.root / (name := self.pick(choice))).unlink()
        del self.files[name]

    @rule(choice=CHOICES, folder=CHOICES)
    def move(self, choice, folder):
        old, new = self.pick(choice), self.new_name(folder)
        (self.root / old).rename(self.root / new)
        self.note_move(old, new)

    @rule(choice=CHOICES)
    def rename_folder(self, choice):
        old = self.folders[1 + choice % (len(self.folders) - 1)]
        new = f"{old}-{next(self.numbers)}"
        (self.root / old).rename(self.root / new)
        self.folders = [new + path[len(old) :] if f"{path}/".startswith(f"{old}/") else path for path in self.folders]
        for name in [name for name in self.files if name.startswith(f"{old}/")]:
            self.note_move(name, new + name[len(old) :])

    @rule(choice=CHOICES, folder=CHOICES)
    def link(self, choice, folder):
        target, name = self.pick(choice), self.new_name(folder)
        (self.root / name).symlink_to(self.root / target)
        self.files[name] = File("", target=target, is_exact=False)

    @rule()
    def add_directly(self):
        name = f"direct-{next(self.numbers)}"
        self.index.add([Document(name, f"memo {name}")])
        self.added.add(name)

    @rule()
    def move_share(self):
        self.run_index()
        old, self.root = self.root, self.scratch / f"share-{next(self.numbers)}"
        old.rename(self.root)
        for name, file in self.files.items():
            if file.target:
                (self.root / name).unlink()
                (self.root / name).symlink_to(self.root / file.target)
        with suppress(ChurimError):
            sync(self.index, self.root, prefix="again/")
        self.run_index(moved_from=old)

    @rule(choice=CHOICES, groups=AUDIENCES, fails=st.booleans())
    def change_rule(self, choice, groups, fails):
        self.run_index()
        path = self.folders[choice % len(self.folders)]
        ruled_before = {name: self.ruled(name) for name in self.files}
        self.rules[path] = groups
        for name, file in self.files.items():
            if self.ruled(name) != ruled_before[name]:
                file.last_stated = None
            if file.brought is not None and self.nearest_rule(name) == path:
                file.brought |= groups
        self.run_index(fails, rules=[Rule(path, PUBLIC if groups == EVERYBODY else sorted(groups))])

    @rule(fails=st.booleans())
    def index_again(self, fails):
        self.run_index(fails)

    def run_index(self, fails=False, **arguments):
        if fails:
            with mock.patch.object(Writer, "write", side_effect=OSError("disk full")), suppress(ChurimError):
                sync(self.index, self.root, **arguments)
        else:
            sync(self.index, self.root, **arguments)
            if any(file.target for file in self.files.values()):
                sync(self.index, self.root)  # a link's rule learns of its target's own field one run later
            version = self.index.existing().version
            assert (sync(self.index, self.root).written, self.index.existing().version) == (0, version)
        self.check(fails)

    def allowed(self, name, failed):
        file = self.files.get(name)
        if name in self.added:
            return self.rules.get("", EVERYBODY)
        if file is None or file.is_broken:
            return frozenset()
        if file.target:
            target = self.files.get(file.target)
            if target is None or target.is_broken:
                return frozenset()
            kept = file.may_see if target.has_stated and file.may_see else frozenset()
            audience = self.allowed(file.target, failed) | self.invited(name) | kept
        else:
            ruled = self.ruled(name)
            outlasting = file.last_stated if ruled and file.last_stated and not ruled <= file.last_stated else None
            audience = file.stated or outlasting or file.brought or ruled or file.may_see or EVERYBODY
            if not failed:
                file.last_stated = file.stated or outlasting
        if not failed:
            file.may_see = audience
        elif file.may_see is not None:
            file.may_see |= audience
            file.is_exact = False
        return audience

    def check(self, failed):
        seen_by = {}
        for group in EVERYBODY:
            trace = Pipeline(self.index, None).search("memo", groups=[group]).trace
            for candidate in trace.candidates:
                seen_by.setdefault(candidate.passage.id, set()).add(group)
        carried = [rule["path"] for folder in self.index.info()["folders"].values() for rule in folder["carried"]]
        for name in {*seen_by, *self.files, *self.added}:
            allowed = self.allowed(name, failed)
            assert seen_by.get(name, set()) <= allowed, name
            if file := self.files.get(name):
                file.is_exact &= not file.is_broken and not any(f"{name}/".startswith(f"{path}/") for path in carried)
                if file.is_exact and not failed:
                    assert seen_by.get(name, set()) == allowed, name


# Shrinking replays whole runs, and would take many minutes.
Share.TestCase.settings = settings(max_examples=15, stateful_step_count=20, phases=[Phase.generate])
test_nobody_sees_what_the_model_forbids = Share.TestCase
