"""A PDF to a document: its paragraphs, headings and code, its title and its links."""

import ctypes
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import pypdfium2
from pypdfium2 import raw as pdfium

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import Document, Heading, Link
from linkscent.core.urls import MAX_URL_LENGTH, resolve
from linkscent.parse.html import MAX_ANCHOR_LENGTH, MAX_LINKS
from linkscent.parse.pdf_layout import SOFT_HYPHEN, Bookmark, PdfLine, blocks_of
from linkscent.text.control_characters import one_line

_LINE = re.compile(
    r"([^\s\x02\ufffe](?:[^\r\n\x02\ufffe]*[^\s\x02\ufffe])?)([\x02\ufffe]?)"
)  # pdfium's marks of a hyphen at the end
_MONOSPACED = re.compile(
    rb"mono(?!type)|courier|consol|menlo|typewriter|code(?<!unicode)|NimbusMon|(?:cm|sf|tx)\w?tt", re.I
)
_BOLD = re.compile(rb"bold|black|demi|-medi|(?:cm|sf)\w*bx|cmb\d|TB$", re.IGNORECASE)


def parse_pdf(body: bytes, url: str) -> Document:
    pages: list[list[PdfLine]] = []
    links: list[Link] = []
    title = ""
    try:
        with pypdfium2.PdfDocument(body) as pdf:
            with suppress(UnicodeError):
                title = one_line(pdf.get_metadata_value("Title"))
            for number, page in enumerate(pdf):
                text = page.get_textpage()
                pages.append(_lines(text, number))
                links += _links(pdf, page, text, url)
                page.close()
            outline = list(_outline(pdf))
    except pypdfium2.PdfiumError as error:
        locked = error.err_code == pdfium.FPDF_ERR_PASSWORD
        raise UnreadablePageError(f"it is a {'password-protected' if locked else 'damaged'} PDF") from None
    if not any(pages):
        raise UnreadablePageError("it is a PDF without text, as scans are")
    blocks = blocks_of(pages, outline)
    headings, code, start = [], [], 0
    for block in blocks:
        if block.level:
            headings.append(Heading(block.level, block.text[:MAX_ANCHOR_LENGTH], f"page={block.page + 1}", start))
        elif block.is_code:
            code.append((start, start + len(block.text)))
        start += len(block.text) + 2
    title = one_line(title or blocks[0].text)[:MAX_ANCHOR_LENGTH]
    whole = "\n\n".join(block.text for block in blocks)
    return Document(url, title, whole, (*links[:MAX_LINKS],), tuple(headings), code=tuple(code))


def _lines(text: pypdfium2.PdfTextPage, page: int) -> list[PdfLine]:
    """Only two or three characters of a line are measured, since measuring all would take minutes on a book."""
    content = text.get_text_range(errors="replace")
    units = re.sub("[\U00010000-\U0010ffff]", "..", content)  # pdfium counts in UTF-16
    lines: list[PdfLine] = []
    for found, place in zip(_LINE.finditer(content), _LINE.finditer(units), strict=True):
        if not (words := one_line(found[1].replace(SOFT_HYPHEN, ""))):
            continue
        words += SOFT_HYPHEN if found[2] or found[1].endswith(SOFT_HYPHEN) else ""
        start, end = place.span(1)
        first, last = _character(text.raw, start, page), _character(text.raw, end - 1, page)
        line = first._replace(text=words, right=last.right)
        if first.is_code or first.is_bold or first.size != last.size:  # it may be only the first word
            middle = start + len(units[start : (start + end) // 2 + 1].rstrip()) - 1
            line = _styled_as_most(line, [first, _character(text.raw, middle, page), last])
        if lines and line.goes_on_from(lines[-1]):  # pdfium breaks a line at a superscript
            before = lines.pop()
            longer = max(before, line, key=lambda part: len(part.text))
            line = longer._replace(text=f"{before.text} {words}", left=before.left, right=line.right)
        lines.append(line)
    return lines


def _styled_as_most(line: PdfLine, samples: list[PdfLine]) -> PdfLine:
    typical = sorted(samples, key=lambda sample: sample.size)[1]
    is_code = line.is_code and sum(sample.is_code for sample in samples) > 1 + line.text.endswith((".", ","))
    is_bold = all(sample.is_bold for sample in samples)
    return line._replace(y=typical.y, size=typical.size, is_bold=is_bold, is_code=is_code)


def _character(text: object, at: int, page: int) -> PdfLine:
    """Its place is measured along its own baseline, so that a rotated page reads like any other."""
    index = pdfium.FPDFText_GetCharIndexFromTextIndex(text, at)
    matrix, box, font = pdfium.FS_MATRIX(), pdfium.FS_RECTF(), ctypes.create_string_buffer(128)
    x, y = ctypes.c_double(), ctypes.c_double()
    pdfium.FPDFText_GetMatrix(text, index, matrix)
    pdfium.FPDFText_GetCharOrigin(text, index, x, y)
    pdfium.FPDFText_GetLooseCharBox(text, index, box)
    pdfium.FPDFText_GetFontInfo(text, index, font, len(font), None)
    size = abs(pdfium.FPDFText_GetFontSize(text, index)) * math.hypot(matrix.c, matrix.d)
    angle = math.atan2(matrix.b, matrix.a)
    cos, sin = math.cos(angle), math.sin(angle)
    left, height = x.value * cos + y.value * sin, y.value * cos - x.value * sin
    advance = abs((box.right - box.left) * cos + (box.top - box.bottom) * sin)
    if not math.isfinite(left + height + advance + size):
        left = height = advance = size = 0
    is_bold, is_code = _font_style(font.value)
    return PdfLine("", page, left, left + advance, height, max(round(size, 1), 1), is_bold, is_code, advance)


@lru_cache(maxsize=256)
def _font_style(name: bytes) -> tuple[bool, bool]:
    """Whether it is bold and whether it is monospaced. A font's flags seldom say."""
    return bool(_BOLD.search(name)), bool(_MONOSPACED.search(name))


def _outline(pdf: pypdfium2.PdfDocument) -> Iterator[Bookmark]:
    for bookmark in pdf.get_toc():
        with suppress(UnicodeError):
            target, title = bookmark.get_dest(), one_line(bookmark.get_title())
            if title and target and (page := target.get_index()) is not None and page < len(pdf):
                mode, place = target.get_view()
                y = place[1] if mode == pdfium.PDFDEST_VIEW_XYZ and len(place) > 1 and place[1] else math.inf
                yield Bookmark(min(bookmark.level + 1, 6), title, page, y)


def _links(
    pdf: pypdfium2.PdfDocument, page: pypdfium2.PdfPage, text: pypdfium2.PdfTextPage, url: str
) -> Iterator[Link]:
    position, link, area = ctypes.c_int(0), pdfium.FPDF_LINK(), pdfium.FS_RECTF()
    while pdfium.FPDFLink_Enumerate(page, position, ctypes.byref(link)):
        href = ctypes.create_string_buffer(MAX_URL_LENGTH)
        pdfium.FPDFAction_GetURIPath(pdf, pdfium.FPDFLink_GetAction(link), href, len(href))
        if href.value and (target := resolve(href.value.decode(errors="replace"), url)):
            pdfium.FPDFLink_GetAnnotRect(link, area)
            anchor = one_line(text.get_text_bounded(area.left, area.bottom, area.right, area.top))
            yield Link(*target, anchor[:MAX_ANCHOR_LENGTH], None)
