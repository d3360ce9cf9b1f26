"""The thorough reading of a page, for results: its tree pruned to the main content, and that content's text."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from hashlib import blake2b

from selectolax.lexbor import LexborHTMLParser

from linkscent.core.records import HTML, MARKDOWN, RawPage
from linkscent.parse.document import kind_of, page_source
from linkscent.parse.html import AnnotatedTree, extract_main_content, parse_html
from linkscent.parse.main_content import SENTINEL, ancestors


@dataclass(frozen=True, slots=True)
class Article:
    tree: LexborHTMLParser  # its body holds the main content and nothing else. The caller may change it.
    text: str  # of that body, with a blank line between blocks
    resolve: Callable[[str], tuple[str, str] | None]  # an `href` of the page to its absolute URL and fragment


def read_article(page: RawPage, repeated: Set[int] = frozenset()) -> Article | None:
    """None for plain text and PDFs, whose stored text is already all there is. A Markdown note is kept whole.

    `repeated` has the `block_hash` of the blocks that the page's site shows on page after page.
    """
    if (kind := kind_of(page)) not in (HTML, MARKDOWN):
        return None
    html, encoding, _ = page_source(page)
    if kind == MARKDOWN:
        from linkscent.parse.markdown import markdown_as_html  # it loads slowly

        html = markdown_as_html(html)
    annotated = AnnotatedTree(html, page.url, page.root, encoding)
    kept = [annotated.tree.body] if annotated.tree.body else []
    if kind == HTML and (found := extract_main_content(annotated)).content.length:
        for node in found.excluded:
            node.decompose(recursive=False)
        main = [annotated.spans[number][0] for number in sorted(found.main)]
        ids = {node.mem_id for node in main}
        kept = [node for node in main if not any(it.mem_id in ids for it in ancestors(node))] or kept
    first, *rest = "".join(f"<div>{node.inner_html}</div>" for node in kept).split(SENTINEL)
    html = first + "".join(piece[1:] for piece in rest)
    text = parse_html(html, page.url, whole=True).text
    text = "\n\n".join(block for block in text.split("\n\n") if block_hash(block) not in repeated) or text
    return Article(LexborHTMLParser(html), text, annotated.resolve)


def block_hash(text: str) -> int:
    """The same in every process, and however the text is spaced."""
    return int.from_bytes(blake2b("".join(text.split()).encode(errors="replace"), digest_size=8).digest())
