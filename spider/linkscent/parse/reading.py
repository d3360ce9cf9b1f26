"""All that a result has of a stored body: its main text, its Markdown and its details. It runs in the sandbox."""

from collections.abc import Set
from datetime import UTC, datetime

from linkscent.core.records import Document, RawPage, Reading, text_hash
from linkscent.parse.article import read_article
from linkscent.parse.document import parse


def read_thoroughly(page: RawPage, *, stored_at: float, repeated: Set[int], links: bool) -> Reading:
    """`repeated` is as for `read_article`. Without `links`, the Markdown has no addresses."""
    # These load slowly, and only the sandbox needs them.
    from linkscent.parse.details import read_details
    from linkscent.parse.html_to_markdown import article_as_markdown, document_as_markdown

    if article := read_article(page, repeated):
        text, own_text, markdown = article.text, article.own_text, article_as_markdown(article, links=links)
    else:
        document = parse(page)
        text, own_text, markdown = document.text, document.text, document_as_markdown(document)
    details = read_details(page, own_text, datetime.fromtimestamp(stored_at, UTC))
    return Reading(text, markdown, **details, content_hash=text_hash(own_text))


def read_plainly(page: RawPage, *, stored_at: float, text: str) -> Reading:
    """For a page that can't be read thoroughly, from its quick `text`. It ignores the body, so it needs no sandbox."""
    from linkscent.parse.details import read_details
    from linkscent.parse.html_to_markdown import document_as_markdown

    bare = RawPage(page.url, b"", headers=page.headers, given=page.given)
    details = read_details(bare, text, datetime.fromtimestamp(stored_at, UTC))
    return Reading(text, document_as_markdown(Document(page.url, "", text)), **details)
