"""Makes small office files for the tests."""

import io
import zipfile

import docx
import fpdf
import openpyxl
import pptx
from docx.oxml import parse_xml
from PIL import Image

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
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
