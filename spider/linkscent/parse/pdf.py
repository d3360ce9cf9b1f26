"""A PDF to a document: its text in paragraphs, its title and its links."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import suppress

import pypdfium2
from pypdfium2 import raw as pdfium

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import Document, Link
from linkscent.core.urls import MAX_URL_LENGTH, resolve
from linkscent.parse.html import MAX_ANCHOR_LENGTH, MAX_LINKS
from linkscent.text.control_characters import one_line

FULL_LINE = 0.8  # of the usual length on its page; a shorter line ends its paragraph
_HYPHEN_AT_LINE_END = re.compile("[\x02\ufffe]")


def parse_pdf(body: bytes, url: str) -> Document:
    paragraphs: list[str] = []
    links: list[Link] = []
    title = ""
    try:
        with pypdfium2.PdfDocument(body) as pdf:
            with suppress(UnicodeError):
                title = one_line(pdf.get_metadata_value("Title"))
            for page in pdf:
                text = page.get_textpage()
                paragraphs += _paragraphs(text.get_text_range())
                links += _links(pdf, page, text, url)
                page.close()
    except pypdfium2.PdfiumError as error:
        locked = error.err_code == pdfium.FPDF_ERR_PASSWORD
        raise UnreadablePageError(f"it is a {'password-protected' if locked else 'damaged'} PDF") from None
    if not paragraphs:
        raise UnreadablePageError("it is a PDF without text, as scans are")
    return Document(url, (title or paragraphs[0])[:MAX_ANCHOR_LENGTH], "\n\n".join(paragraphs), (*links[:MAX_LINKS],))


def _paragraphs(page: str) -> list[str]:
    lines = [one_line(_HYPHEN_AT_LINE_END.sub("", line)) for line in page.splitlines()]
    lengths = sorted(map(len, lines))
    full = FULL_LINE * lengths[len(lengths) * 3 // 4] if lengths else 0
    joined = "".join(line + (" " if len(line) >= full else "\n") for line in lines)
    return [paragraph.strip() for paragraph in joined.split("\n") if paragraph.strip()]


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
