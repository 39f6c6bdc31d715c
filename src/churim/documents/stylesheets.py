"""Which elements of a web page its own style sheets hide."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from churim.core.errors import InputError
from churim.documents.office import Xml

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_DECLARATION = re.compile(r"(?<![\w-])(display|visibility)\s*:\s*([\w-]+)\s*(!\s*important)?", re.IGNORECASE)
_HIDING = {("display", "none"), ("visibility", "hidden"), ("visibility", "collapse")}
_ON_SCREEN = re.compile(r"\s*(?:@media\s+)?(?:only\s+)?(?:all|screen|)\s*", re.IGNORECASE)
_CONDITION = re.compile(r"[.#]?[\w-]+|\[[\w-]+(?:=[\w-]+)?\]")  # a tag, class, id or attribute
_MOST_RULES = 1000  # for one tag, class or id, each of which is tried on every such element
_MOST_STEPS = 32  # of a selector


@dataclass(frozen=True)
class _Rule:
    """A selector with its declarations.

    Attributes:
        steps: What the element and then its ancestors must have, each with whether the next must be its parent.
        priority: The selector's ids, classes and tags, counted, and its place in the sheet. The highest wins.
        declarations: What lies between its braces.
    """

    steps: list[tuple[set[str], bool]]
    priority: tuple[int, ...]
    declarations: str


class StyleSheets:
    """The rules that show or hide on any screen. Those for print, for some widths or for a state are passed over.

    Args:
        root: The page.
    """

    def __init__(self, root: Xml) -> None:
        sheets = (sheet for sheet in root.iter("style") if _is_on_screen(sheet.get("media", "")))
        in_page = {feature for element in root.iter() for feature in _features(element)}
        self._rules: dict[str, list[_Rule]] = defaultdict(list)  # by one thing that the element must have
        for place, (selectors, declarations) in enumerate(_rules("".join(sheet.text or "" for sheet in sheets))):
            for steps in filter(None, map(_steps, selectors.split(","))):
                if not all(conditions <= in_page for conditions, _ in steps):
                    continue
                marks = [condition[0] for conditions, _ in steps for condition in conditions]
                priority = (marks.count("#"), marks.count(".") + marks.count("["), len(marks), place)
                self._rules[min(steps[0][0], default="")].append(_Rule(steps, priority, declarations))
        if any(len(rules) > _MOST_RULES for rules in self._rules.values()):
            raise InputError(f"its style sheets have more than {_MOST_RULES:,} rules for one kind of element")

    def hide(self, element: Xml) -> bool:
        """Whether the rules, with its `style` attribute, hide an element.

        Args:
            element: An element of the page.
        """
        candidates = [rule for key in ("", *_features(element)) for rule in self._rules.get(key, ())]
        rules = sorted((rule for rule in candidates if _matches(element, rule)), key=lambda rule: rule.priority)
        written = ";".join([*(rule.declarations for rule in rules), element.get("style", "")])
        by_importance = sorted(_DECLARATION.findall(written.lower()), key=lambda found: bool(found[2]))
        values = {name: value for name, value, _ in by_importance}
        return not _HIDING.isdisjoint(values.items())


def _is_on_screen(media: str) -> bool:
    return any(_ON_SCREEN.fullmatch(" ".join(query.split())) for query in media.split(","))


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    """The selectors and declarations of the rules that show or hide."""
    opened: list[tuple[str, bool]] = []  # what stands before each open brace, and whether rules inside it apply
    for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", _COMMENT.sub("", sheet)):
        if brace == "{":
            prelude = text.rpartition(";")[2]
            opened.append((prelude, (not opened or opened[-1][1]) and _is_on_screen(prelude)))
        elif brace and opened:
            selectors, _ = opened.pop()
            if (not opened or opened[-1][1]) and _DECLARATION.search(text):
                yield selectors, text


def _steps(selector: str) -> list[tuple[set[str], bool]]:
    """A selector's steps from its last, or none if it asks for more than tags, classes, ids and attributes."""
    steps: list[tuple[set[str], bool]] = []
    is_child = False
    for word in re.sub("[\"']", "", selector).replace(">", " > ").split():
        if word != ">":
            if _CONDITION.sub("", word) not in ("", "*") or len(steps) == _MOST_STEPS:
                return []
            conditions = {each.lower() if each[0].isalpha() else each for each in _CONDITION.findall(word)}
            steps.append((conditions, is_child))
        is_child = word == ">"
    return steps[::-1]


def _features(element: Xml) -> set[str]:
    """The conditions that an element meets, as a selector writes them."""
    features = {element.tag, f"#{element.get('id', '')}", *(f".{name}" for name in element.get("class", "").split())}
    for name, value in element.items():
        features |= {f"[{name}]", f"[{name}={value}]"}
    return features


def _matches(element: Xml, rule: _Rule) -> bool:
    pending = {0}  # the steps that the next element upwards may meet
    while element is not None and pending:
        features = _features(element)
        met = {step + 1 for step in pending if rule.steps[step][0] <= features}
        if len(rule.steps) in met:
            return True
        pending = met | {step for step in pending if step and not rule.steps[step - 1][1]}
        element = element.getparent()
    return False
