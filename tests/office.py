"""Makes small office files for the tests."""

import io
import struct
import zipfile
import zlib

import docx
import fpdf
import openpyxl
import pptx
from docx.oxml import parse_xml
from PIL import Image

from churim.documents.readers import read_file

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
W = f'xmlns:w="{WORD}"'
TEXT_BOX = f"""<w:r xmlns:w="{WORD}" xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"
 xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing"
 xmlns:v="urn:schemas-microsoft-com:vml"
 xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"
 xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"><mc:AlternateContent>
<mc:Choice Requires="wps"><w:drawing><wp:anchor><a:graphic><a:graphicData><wps:wsp><wps:txbx>BOX</wps:txbx></wps:wsp>
</a:graphicData></a:graphic></wp:anchor></w:drawing></mc:Choice>
<mc:Fallback><w:pict><v:shape><v:textbox>BOX</v:textbox></v:shape></w:pict></mc:Fallback></mc:AlternateContent></w:r>
""".replace("BOX", "<w:txbxContent><w:p><w:r><w:t>반품 불가</w:t></w:r></w:p></w:txbxContent>")


def saved(document):
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def with_parts(content, parts):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: archive.read(name) for name in archive.namelist()} | parts)


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_file(folder / name, name))


def word():
    """With a table in a table, a text box, a footnote, a header and a tracked deletion."""
    document = docx.Document()
    paragraph = document.add_paragraph("주문 안내")
    deleted = f'<w:del xmlns:w="{WORD}" w:id="9" w:author="a"><w:r><w:delText>지운 말</w:delText></w:r></w:del>'
    for markup in (f'<w:r xmlns:w="{WORD}"><w:footnoteReference w:id="2"/></w:r>', deleted, TEXT_BOX):
        paragraph._p.append(parse_xml(markup))
    table = document.add_table(2, 3)
    for cell, text in zip(table.rows[0].cells, ["수량", "12", "34"], strict=True):
        cell.text = text
    for cell, text in zip(table.cell(1, 0).add_table(1, 2).rows[0].cells, ["안쪽", "56"], strict=True):
        cell.text = text
    document.sections[0].header.paragraphs[0].text = "머리말"
    with zipfile.ZipFile(io.BytesIO(saved(document))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>부가세 별도</w:t></w:r></w:p></w:footnote>'
    return zipped(members | {"word/footnotes.xml": f'<w:footnotes xmlns:w="{WORD}">{note}</w:footnotes>'})


def slides():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = "분기 실적"
    deck.slides.add_slide(deck.slide_layouts[6])
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text_frame.text = "반품 불가"
    table = slide.shapes.add_table(1, 3, 0, 99, 999, 99).table
    for cell, text in zip(table.rows[0].cells, ["수량", "12", "34"], strict=True):
        cell.text = text
    slide.notes_slide.notes_text_frame.text = "부가세 별도"
    return saved(deck)


def workbook(formats=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cell, pattern in dict(formats).items():
            sheet[cell].number_format = pattern
    return saved(book)


def pdf(*pages, password=None):
    """A page of `None` is a scan."""
    document = fpdf.FPDF()
    document.set_font("helvetica")
    if password:
        document.set_encryption(password, password)
    for text in pages:
        document.add_page()
        if text is None:
            document.image(Image.new("L", (20, 20)), 0, 0, 200, 280)
        else:
            document.multi_cell(0, text=text)
    return bytes(document.output())


def hwpx(body):
    names = (
        'xmlns:hs="http://www.hancom.co.kr/hwpml/2011/section" xmlns:hp="http://www.hancom.co.kr/hwpml/2011/paragraph"'
    )
    package = (
        '<opf:package xmlns:opf="http://www.idpf.org/2007/opf/"><opf:manifest><opf:item id="section0" '
        'href="Contents/section0.xml" media-type="application/xml"/></opf:manifest>'
        '<opf:spine><opf:itemref idref="section0"/></opf:spine></opf:package>'
    )
    section = f"<hs:sec {names}>{body}</hs:sec>"
    return zipped(
        {"mimetype": "application/hwp+zip", "Contents/content.hpf": package, "Contents/section0.xml": section}
    )


def hwpx_paragraph(inside):
    return f"<hp:p><hp:run>{inside if inside.startswith('<') else f'<hp:t>{inside}</hp:t>'}</hp:run></hp:p>"


def hwpx_table(*cells):
    row = "".join(f"<hp:tc><hp:subList>{hwpx_paragraph(cell)}</hp:subList></hp:tc>" for cell in cells)
    return f'<hp:tbl rowCnt="1" colCnt="{len(cells)}"><hp:tr>{row}</hp:tr></hp:tbl>'


def hangul():
    """With a tab, a table in a table, a text box and a footnote."""
    note = f"<hp:ctrl><hp:footNote><hp:subList>{hwpx_paragraph('부가세 별도')}</hp:subList></hp:footNote></hp:ctrl>"
    box = f"<hp:rect><hp:drawText><hp:subList>{hwpx_paragraph('반품 불가')}</hp:subList></hp:drawText></hp:rect>"
    parts = [f"<hp:t>첫째<hp:tab/>둘째</hp:t>{note}", box, hwpx_table("수량", "12", "34")]
    return hwpx("".join(map(hwpx_paragraph, [*parts, hwpx_table(hwpx_table("안쪽", "56"))])))


def hwp_record(tag, level, content):
    return struct.pack("<I", tag | level << 10 | len(content) << 20) + content


def hwp_paragraph(*pieces, level=0):
    """A piece is text, or a control: its character, its id, its data and the records below it."""
    text = b""
    controls = b""
    for piece in pieces:
        if isinstance(piece, str):
            text += piece.encode("utf-16-le")
        else:
            code, name, data, below = piece
            text += struct.pack("<H4s8xH", code, name[::-1], code)
            controls += hwp_record(71, level + 1, name[::-1] + data) + below
    header = hwp_record(66, level, struct.pack("<I18x", len(text) // 2 + 1))
    shapes = hwp_record(68, level + 1, bytes(8)) + hwp_record(69, level + 1, bytes(36))
    return header + hwp_record(67, level + 1, text + b"\r\0") + shapes + controls


def hwp_text(text):
    return struct.pack("<H", len(text)) + text.encode("utf-16-le")


def hwp(body, is_compressed=True):
    """A compound file with three streams of 4,096 bytes, the least that needs no table of small streams."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, right=free, child=free, start=0, size=0):
        encoded = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", encoded, len(encoded), kind, 1, free, right, child, start, size)

    def stream(records):
        return (zlib.compress(records, wbits=-15) if is_compressed else records).ljust(4096, b"\0")

    header = struct.pack(
        "<8s16x5H6x9I", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0
    )
    sectors = [0xFFFFFFFD, 2, end, *(end if sector % 8 == 2 else sector + 1 for sector in range(3, 27))]
    entries = [
        entry("Root Entry", 5, child=1, start=end),
        entry("DocInfo", 2, right=2, start=3, size=4096),
        entry("BodyText", 1, right=3, child=4),
        entry("FileHeader", 2, start=11, size=4096),
        entry("Section0", 2, start=19, size=4096),
    ]
    return b"".join(
        [
            (header + bytes(4)).ljust(512, b"\xff"),
            struct.pack("<27I", *sectors).ljust(512, b"\xff"),
            b"".join(entries).ljust(1024, b"\0"),
            stream(hwp_record(16, 0, bytes(26))),
            struct.pack("<32sII4056x", b"HWP Document File", 0x05000300, is_compressed),
            stream(body),
        ]
    )
