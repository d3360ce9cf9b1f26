"""Bytes to a document. A pure function, so that it can run in a process that may be killed."""

import re
from dataclasses import replace
from functools import partial

from w3lib.encoding import html_to_unicode, read_bom

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, MARKDOWN, PDF, XHTML, Document, RawPage, media_kind
from linkscent.core.urls import resolve
from linkscent.parse.front_matter import FrontMatter, front_matter
from linkscent.parse.html import parse_html
from linkscent.parse.metadata import with_directives
from linkscent.text.cleanup import one_line, without_controls

# XHTML can close these in their opening tag. An HTML parser would leave them open.
_EMPTY_ELEMENT = re.compile(r"<(script|style|title|textarea|iframe|a|div|span)(\s[^<>]*)?/>")


def parse(page: RawPage) -> Document:
    document = _document(page)
    title = one_line(("" if page.file else page.title) or document.title or page.title)
    document = document if title == document.title else replace(document, title=title)
    return with_directives(document, page.headers, partial(resolve, base=page.url))


def kind_of(page: RawPage) -> str | None:
    """Many servers give a PDF no type, or the wrong one."""
    return PDF if page.body.startswith(b"%PDF-") else media_kind(page.content_type)


def _document(page: RawPage) -> Document:
    # The readers of PDF and Markdown load slowly, and most crawls meet neither.
    if (kind := kind_of(page)) == PDF:
        from linkscent.parse.pdf import parse_pdf

        return parse_pdf(page.body, page.url)
    encoding, text, front = _decode(page)
    if kind == HTML:
        document = parse_html(text, page.url, page.root, encoding=encoding)
        return front.name(document) if front.text_start else document
    if kind == MARKDOWN:
        from linkscent.parse.markdown import parse_markdown

        return parse_markdown(text, page.url, page.root)
    return Document(page.url, "", without_controls("\n".join(text.splitlines())).strip())


def detect_encoding(body: bytes, content_type: str) -> tuple[str, bytes]:
    """The codec, as a browser would choose it, and the byte-order mark."""
    # A <meta charset> in a note is an example, not a declaration, so it is hidden from the detector.
    visible = body if media_kind(content_type) == HTML else body.replace(b"<", b" ")
    # The detector crashes on text that ends in the middle of a tag.
    return html_to_unicode(content_type, visible + b"\n\n")[0], read_bom(body)[1] or b""


def decode(page: RawPage) -> tuple[str, str]:
    """The codec and the text, which for HTML is without its front matter."""
    return _decode(page)[:2]


def _decode(page: RawPage) -> tuple[str, str, FrontMatter]:
    content_type, encoding = page.content_type, detect_encoding(page.body, page.content_type)[0]
    text = html_to_unicode(f"text/plain; charset={encoding}", page.body)[1]
    if "\0" in text[:1024]:
        raise UnreadablePageError("it is binary, not text")
    front = front_matter(text) if media_kind(content_type) == HTML else FrontMatter()
    if front.text_start == len(text) and not page.file:  # such as JSON that a server calls HTML
        front = FrontMatter()
    text = text[front.text_start :]
    return encoding, _EMPTY_ELEMENT.sub(r"<\1\2></\1>", text) if content_type.startswith(XHTML) else text, front
