"""PPTX.

anydoc marks neither where a slide begins nor what is hidden, so a file is amended in memory before it is handed over.
"""

from collections import Counter
from pathlib import Path

from lxml import etree

from churim.documents.blocks import Block, Content, Heading, Page, Paragraph
from churim.documents.charts import format_charts
from churim.documents.markup import subscript, superscript
from churim.documents.office import TRUE, Xml, convert, package, relationship_id

_SLIDE_MARK = "\ue000slide\ue000"  # private-use characters, which no slide's own text keeps
_MARK_SHAPE = f"""<p:sp xmlns:p="{{namespace}}" xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main">
<p:txBody><a:p><a:r><a:t>{_SLIDE_MARK}</a:t></a:r></a:p></p:txBody></p:sp>"""


def read_pptx(path: Path) -> Content:
    """Reads a presentation: a page for each slide, under the slide's title and with its notes.

    Args:
        path: The file.
    """
    content = Content()
    with package(path, "PPTX") as parts:
        deck = parts.main_part()
        slide_names = parts.related(deck, "slide")
        shown: list[int] = []
        for number, entry in enumerate(parts.tree(deck).findall("{*}sldIdLst/{*}sldId"), 1):
            name = slide_names[relationship_id(entry)]
            slide = parts.tree(name)
            if slide.get("show", "1") not in TRUE:
                content.hidden["slides"] += 1
                entry.getparent().remove(entry)
            else:
                for root in [slide, *map(parts.tree, parts.related(name, "notesSlide").values())]:
                    _amend(root, content.hidden)
                _remove_off_slide(slide, parts.tree(deck).find("{*}sldSz"), content.hidden)
                format_charts(parts, name)
                mark = etree.fromstring(_MARK_SHAPE.format(namespace=etree.QName(slide).namespace))
                slide.find("{*}cSld/{*}spTree").insert(0, mark)
                content.title = content.title or _deck_title(slide)
                shown.append(number)
        numbers = iter(shown)
        for block in convert(parts.to_bytes(), "pptx") if shown else ():
            if isinstance(block, Paragraph) and block.text == _SLIDE_MARK:
                content.blocks += [Page(next(numbers)), Heading("", 1)]
            else:
                content.blocks.append(block)
    content.blocks = _titles_first(content.blocks)
    return content


def _amend(slide: Xml, hidden: Counter[str]) -> None:
    for properties in list(slide.iter("{*}cNvPr")):
        if properties.get("hidden") in TRUE:
            shape = properties.getparent().getparent()
            shape.getparent().remove(shape)
            hidden["shapes"] += 1
    for run in slide.iter("{*}r"):
        text = run.find("{*}t")
        properties = run.find("{*}rPr")
        if text is not None and properties is not None:
            baseline = float(properties.get("baseline", "0").rstrip("%"))
            if baseline:
                text.text = (superscript if baseline > 0 else subscript)(text.text or "")


def _remove_off_slide(slide: Xml, size: Xml, hidden: Counter[str]) -> None:
    """Removes the shapes that were put aside, beyond the slide's edges. A placeholder, such as its title, stays."""
    for shape in slide.findall("{*}cSld/{*}spTree/*") if size is not None else ():
        corner = shape.find(".//{*}xfrm/{*}off")
        extent = shape.find(".//{*}xfrm/{*}ext")
        if corner is None or extent is None or corner.getparent().get("rot", "0") != "0":
            continue
        is_aside = any(
            not -int(extent.get(length)) <= int(corner.get(axis)) <= int(size.get(length))
            for axis, length in (("x", "cx"), ("y", "cy"))
        )
        if is_aside and shape.find(".//{*}ph") is None and "".join(shape.itertext("{*}t")).strip():
            shape.getparent().remove(shape)
            hidden["shapes"] += 1


def _deck_title(slide: Xml) -> str:
    """The text of a title slide's title."""
    for shape in slide.iter("{*}sp"):
        if shape.find("{*}nvSpPr/{*}nvPr/{*}ph[@type='ctrTitle']") is not None:
            return " ".join("".join(line.itertext("{*}t")) for line in shape.iter("{*}p"))
    return ""


def _titles_first(blocks: list[Block]) -> list[Block]:
    """A slide's title heads all of it, wherever the title lies among its shapes."""
    slides: list[list[Block]] = [[]]
    for block in blocks:
        if isinstance(block, Page):
            slides.append([])
        slides[-1].append(block)
    return [block for slide in slides for block in sorted(slide, key=lambda each: not isinstance(each, Page | Heading))]
