"""Bytes to a document. A pure function, so that it can run in a process that may be killed."""

import re
from dataclasses import replace

from w3lib.encoding import html_to_unicode, read_bom, to_unicode

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, MARKDOWN, XHTML, Document, RawPage, media_kind
from linkscent.text.html import one_line, parse_html, without_controls
from linkscent.text.markdown import parse_markdown

# XHTML can close these in their opening tag. An HTML parser would leave them open.
_EMPTY_ELEMENT = re.compile(r"<(script|style|title|textarea|iframe|a|div|span)(\s[^<>]*)?/>")


def parse(page: RawPage) -> Document:
    kind = media_kind(page.content_type)
    text = decode(page)
    if kind == HTML:
        text = _EMPTY_ELEMENT.sub(r"<\1\2></\1>", text) if page.content_type.startswith(XHTML) else text
        document = parse_html(text, page.url, page.root)
    elif kind == MARKDOWN:
        document = parse_markdown(text, page.url, page.root)
    else:
        document = Document(page.url, "", without_controls("\n".join(text.splitlines())).strip())
    stated = "" if page.file else page.title
    return replace(document, title=one_line(stated or document.title or page.title))


def detect_encoding(body: bytes, content_type: str) -> tuple[str, bytes]:
    """The codec, as a browser would choose it, and the byte-order mark."""
    # A <meta charset> in a note is an example, not a declaration, so it is hidden from the detector.
    visible = body if media_kind(content_type) == HTML else body.replace(b"<", b" ")
    return html_to_unicode(content_type, visible)[0], read_bom(body)[1] or b""


def decode(page: RawPage) -> str:
    encoding, bom = detect_encoding(page.body, page.content_type)
    text = to_unicode(page.body.removeprefix(bom), encoding)
    if "\0" in text[:1024]:
        raise UnreadablePageError("it is binary, not text")
    return text
