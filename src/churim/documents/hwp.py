"""HWP, the binary format of Hangul, by way of unhwp. It is native code, so it runs in a worker process."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from churim.core.errors import InputError
from churim.documents.blocks import HIDDEN_TEXT, Block, Content, Heading, Paragraph
from churim.documents.grids import Cell, spread, table_blocks
from churim.documents.hwp_controls import MARK, amend
from churim.documents.limits import parsing
from churim.documents.markup import struck, subscript, superscript
from churim.documents.outline import is_title
from churim.documents.workers import isolated

Node = dict[str, Any]  # of the JSON that unhwp writes


def read_hwp(path: Path) -> Content:
    """Reads an HWP file. unhwp writes out its automatic numbers.

    Args:
        path: The file.
    """
    return isolated(_read, path)


def outline_block(text: str, level: int | None) -> Block:
    """Returns a paragraph of an HWP or HWPX file as a block. Outline numbers are also used for whole sentences.

    Args:
        text: The paragraph's text.
        level: Its level in the document's outline, counted from 0, if it has one.
    """
    return Heading(text, level + 1) if level is not None and text.strip() and is_title(text) else Paragraph(text)


def _read(path: Path) -> Content:
    try:
        import unhwp
    except (ImportError, OSError):
        raise InputError("HWP cannot be read on this kind of processor; save it as HWPX") from None
    with parsing("HWP"):
        amended = amend(path.read_bytes())
        escaped = {f"{number:06}": json.dumps(text)[1:-1] for number, text in enumerate(amended.texts)}
        try:
            with unhwp.parse_bytes(amended.data) as parsed:
                tree = json.loads(MARK.sub(lambda mark: escaped.get(mark[1], ""), parsed.json))
        except unhwp.UnhwpError as error:
            if error.kind == unhwp.ErrorKind.ENCRYPTED:
                raise InputError("it is encrypted") from None
            raise
        # What the reader returns for such a file is only the notice that older viewers show.
        if tree["metadata"].get("is_distribution"):
            raise InputError("it is a distribution document (배포용), whose body is encrypted")
        if tree["skipped_sections"]:
            raise InputError("it is damaged: some of its sections cannot be read")
        content = Content([block for section in tree["sections"] for block in _section(section)])
        content.hidden += Counter({HIDDEN_TEXT: amended.hidden_comments})
        return content


def _section(section: Node) -> Iterator[Block]:
    for node in section["content"]:
        if "Table" in node:
            yield from _table(node["Table"])
        elif "Paragraph" in node:
            yield _paragraph(node["Paragraph"])


def _table(table: Node) -> list[Block]:
    rows = [[(_cell(cell), cell["rowspan"], cell["colspan"]) for cell in row["cells"]] for row in table["rows"]]
    return table_blocks(spread(rows))


def _cell(cell: Node) -> Cell:
    paragraphs: list[Block] = [Paragraph(_text(paragraph["content"])) for paragraph in cell["content"]]
    return Cell.holding(paragraphs + [block for table in cell.get("nested_tables", ()) for block in _table(table)])


def _paragraph(paragraph: Node) -> Block:
    head = paragraph["style"].get("head") or {}
    return outline_block(_text(paragraph["content"]), head["level"] if head.get("kind") == "Outline" else None)


def _text(node: Any) -> str:
    match node:
        case list():
            return "".join(map(_text, node))
        case "LineBreak":
            return "\n"
        case {"text": str(text), "style": {"superscript": True}}:
            return superscript(text)
        case {"text": str(text), "style": {"subscript": True}}:
            return subscript(text)
        case {"text": str(text), "style": {"strikethrough": True}}:
            return struck(text)
        case {"text": str(text)}:
            return text
        case {"Footnote": str(text)} | {"Equation": {"script": str(text)}}:
            return f" ({text.strip()}) "
        case dict():
            return _text([value for value in node.values() if not isinstance(value, str)])
    return ""
