"""From bytes to text, and from a raw page to a document. Pure functions, which can run in the sandbox."""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from w3lib.encoding import html_to_unicode, read_bom

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, MARKDOWN, PDF, PLAIN, XHTML, Document, RawPage, media_kind
from linkscent.core.urls import resolve
from linkscent.parse.html import parse_html
from linkscent.parse.metadata import FrontMatter, front_matter, with_directives
from linkscent.parse.template_links import TemplateLinks
from linkscent.text.control_characters import one_line, without_controls

# Padding for w3lib. A <meta charset> in a note is only an example, and is ignored this far into a page's body.
_BEFORE_TEXT = b"<body>".ljust(1024)
_AFTER_TEXT = b"\n\n"  # it crashes on text that ends inside a tag
# XHTML can close these in their opening tag. An HTML parser would leave them open.
_EMPTY_ELEMENT = re.compile(r"<(script|style|title|textarea|iframe|a|div|span)(\s[^<>]*)?/>")


class DecodedText(NamedTuple):
    text: str
    encoding: str  # the name of a Python codec
    bom: bytes  # the byte-order mark, which the text lacks, or empty


def parse(page: RawPage) -> Document:
    """Extract the title, text, links and robots directives from a page of any supported type."""
    document = _parse_body(page)
    own_title = "" if page.file else page.title  # a file's name is only a last resort
    if (title := one_line(own_title or document.title or page.title)) != document.title:
        document = replace(document, title=title)
    return with_directives(document, page.headers, partial(resolve, base=page.url))


def kind_of(page: RawPage) -> str | None:
    """The page's media kind. Many servers give a PDF no type, or the wrong one."""
    return PDF if page.body.startswith(b"%PDF-") else media_kind(page.content_type)


def decode_text(body: bytes, content_type: str = PLAIN) -> DecodedText:
    """Decode bytes as a browser would. Invalid ones become U+FFFD."""
    bom = read_bom(body)[1] or b""
    before = b"" if bom or media_kind(content_type) == HTML else _BEFORE_TEXT
    encoding, text = html_to_unicode(content_type, b"".join([before, body, _AFTER_TEXT]))
    width = 2 if encoding.startswith("utf-16") else 1
    return DecodedText(text[len(before) // width : -len(_AFTER_TEXT) // width], encoding, bom)


def page_source(page: RawPage) -> tuple[str, str, FrontMatter]:
    """The page's text, ready for its parser, and its encoding. An HTML page's front matter comes separately."""
    text, encoding, _ = decode_text(page.body, page.content_type)
    if "\0" in text[:1024]:
        raise UnreadablePageError("it is binary, not text")
    front = front_matter(text) if media_kind(page.content_type) == HTML else FrontMatter()
    if front.text_start == len(text) and not page.file:  # such as JSON that a server calls HTML
        front = FrontMatter()
    text = text[front.text_start :]
    if page.content_type.startswith(XHTML):
        text = _EMPTY_ELEMENT.sub(r"<\1\2></\1>", text)
    return text, encoding, front


def _parse_body(page: RawPage) -> Document:
    # The parsers of PDF and Markdown load slowly, and most crawls meet neither.
    if (kind := kind_of(page)) == PDF:
        from linkscent.parse.pdf import parse_pdf

        return parse_pdf(page.body, page.url)
    text, encoding, front = page_source(page)
    if kind == HTML:
        if is_template := bool(page.file and front.text_start):
            text = (links := TemplateLinks(text)).unmask(links.masked)
        document = parse_html(text, page.url, page.root, encoding=encoding, keep_hrefs=is_template)
        if not page.file and (wall := _wall(page, text, document)):
            return replace(document, directives=document.directives._replace(wall=wall))
        return front.applied_to(document) if front.text_start else document
    if kind == MARKDOWN:
        from linkscent.parse.markdown import parse_markdown

        return parse_markdown(text, page.url, page.root)
    return Document(page.url, "", without_controls("\n".join(text.splitlines())).strip())


def _wall(page: RawPage, html: str, document: Document) -> str:
    from linkscent.parse import walls  # its patterns are slow to compile, and files have no walls

    is_short = len(document.text) <= walls.MAX_WALL_CHARACTERS
    return walls.wall_in(html, page.url) if is_short and walls.may_be_wall(page.body) else ""
