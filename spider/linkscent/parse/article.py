"""The thorough reading of a page, for results: its tree pruned to the main content, and that content's text."""

import re
from collections.abc import Callable, Set
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.core.records import HTML, MARKDOWN, RawPage
from linkscent.parse.article_blocks import find_article, without_repeated
from linkscent.parse.blocks import Layout, remove
from linkscent.parse.code_blocks import drop_gutters_and_buttons
from linkscent.parse.document import kind_of, page_source
from linkscent.parse.html import AnnotatedTree, extract_main_content, parse_html
from linkscent.parse.main_content import OUTERMOST_ASIDES, SENTINEL, ancestors, text_length

MAX_TAGS = 60_000  # a larger page gets the quick rules only, so that it fits the sandbox's memory
# What these tools write has no teasers or comments, and all of a forum's posts are content.
_ALL_CONTENT = re.compile(
    "antora|asciidoc|discourse|docbook|docfx|docusaurus|docutils|doxygen|javadoc|makeinfo|mediawiki|mkdocs|pandoc|pdoc"
    "|publican|rustdoc|sphinx|texi|vitepress",
    re.IGNORECASE,
)
_NAMED = re.compile(' (?:class|id)="')  # a page with neither was written by hand, not from a template
_THREAD = re.compile("DiscussionForumPosting|QAPage")


@dataclass(frozen=True, slots=True)
class Article:
    tree: LexborHTMLParser  # its body holds the main content and nothing else. The caller may change it.
    text: str  # of that body, with a blank line between blocks
    own_text: str  # the same with what the site repeats, so it depends on no other page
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
    content = _quick_content(annotated, whole=kind == MARKDOWN)
    tree = LexborHTMLParser(content)
    drop_gutters_and_buttons(tree)

    def text() -> str:
        return parse_html(tree.html or "", page.url, whole=True).text

    if kind != HTML or not tree.body or content.count("<") >= MAX_TAGS:
        return Article(tree, whole := text(), whole, annotated.resolve)
    _unwrap_large_asides(tree.body)
    layout = Layout(tree.body)
    kept, container = [True] * len(layout.blocks), layout.root
    if _NAMED.search(content) and not _is_all_content(annotated, html):
        kept, container = find_article(layout, annotated.title)
    if any(kept) and not all(kept):
        layout.prune(kept, container)
    own_text = text()
    if not repeated or (fewer := without_repeated(layout, kept, repeated)) == kept:
        return Article(tree, own_text, own_text, annotated.resolve)
    layout.prune(fewer, container)
    return Article(tree, text(), own_text, annotated.resolve)


def _quick_content(annotated: AnnotatedTree, whole: bool) -> str:
    """The HTML of what `parse_html` takes for the page's text."""
    parts = [annotated.tree.body] if annotated.tree.body else []
    if not whole and (found := extract_main_content(annotated)).content.length:
        for node in found.excluded:
            remove(node)
        main = [annotated.spans[number][0] for number in sorted(found.main)]
        ids = {node.mem_id for node in main}
        parts = [node for node in main if not any(it.mem_id in ids for it in ancestors(node))] or parts
    return re.sub(f"{SENTINEL}.", "", "".join(f"<div>{node.inner_html}</div>" for node in parts))


def _is_all_content(annotated: AnnotatedTree, html: str) -> bool:
    tags = (node.attributes for node, tag in annotated.textless if tag == "meta")
    generators = (it.get("content") or "" for it in tags if (it.get("name") or "").lower() == "generator")
    return any(map(_ALL_CONTENT.search, generators)) or bool(_THREAD.search(html))


def _unwrap_large_asides(body: LexborNode) -> None:
    """trafilatura skips every <aside>, even one that holds most of the page."""
    asides = body.css(OUTERMOST_ASIDES)
    half = text_length(body) / 2 if asides else 0
    for aside in asides:
        if text_length(aside) > half:
            aside.unwrap()
