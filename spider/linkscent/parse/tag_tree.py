"""A page's features for the classifiers: its terms, and its tag tree with the words under each tag."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.core.records import HTML, MARKDOWN, Document, RawPage
from linkscent.parse.document import kind_of, page_source, parse
from linkscent.text.tokens import stems, term_counts, term_of, words

MAX_NODES, MAX_CHARACTERS = 20_000, 200_000
OPENING_CHARACTERS = 300
PHRASE_WORDS = 4
MAX_IDF = 3
ANY_TAG = "*"
_HIDDEN_TAGS = frozenset({"script", "style", "template", "svg", "noscript"})
# Tags with one meaning share a word model. Those that only wrap or style text leave it to their parent.
_WORD_MODELS = {
    **{tag: tag for tag in ("title", "h1", "a", "address", "nav", "footer")},
    **dict.fromkeys(("h2", "h3", "h4", "h5", "h6", "dt", "th", "caption", "summary"), "heading"),
    **dict.fromkeys(("li", "dd", "td"), "item"),
    **dict.fromkeys(("pre", "code", "tt"), "code"),
}
_DIGIT = re.compile(r"\d")


class PageCounts(NamedTuple):
    """A page's term counts and tag-tree counts. In `tree`, a key is a context and an outcome, with a space between.

    The context "title" has the title's words for outcomes, and the context "ul>li" the tag that comes after an
    `li` in a `ul`. The context ANY_TAG has every word once more.
    """

    words: dict[str, int]
    tree: dict[str, int]


class CountedPage(NamedTuple):
    document: Document  # its first MAX_CHARACTERS, with the links and headings in them
    counts: PageCounts


def count_page(page: RawPage) -> CountedPage:
    """Parse a page and count its features. Like `parse`, it belongs in the sandbox."""
    document = parse(page)
    links = tuple(link for link in document.links if link.start is not None and link.start < MAX_CHARACTERS)
    headings = tuple(heading for heading in document.headings if heading.start < MAX_CHARACTERS)
    opening = Document(page.url, document.title, document.text[:MAX_CHARACTERS], links, headings)
    return CountedPage(opening, _page_counts(page, document))


def shared_words(documents: Sequence[Document], idf: Callable[[str], float]) -> str:
    """A phrase of the distinctive words that most of the documents use."""
    uses, spellings = Counter[str](), Counter[str]()
    for document in documents:
        found = Counter(word for word in words(f"{document.title} " * 3 + document.text[:5000]) if word.isalpha())
        spellings.update(found.keys())
        for word, count in found.items():
            uses[term_of(word)] += min(count, 4)
    spelling = {term_of(word): word for word, _ in reversed(spellings.most_common())}
    pages = {term: spellings[word] for term, word in spelling.items() if term and len(word) > 1 + word.isascii()}
    best = sorted(pages, key=lambda term: (-pages[term] * uses[term] * min(idf(term), MAX_IDF), term))
    return " ".join(spelling[term] for term in best[:PHRASE_WORDS])


def _page_counts(page: RawPage, document: Document) -> PageCounts:
    found = term_counts(f"{document.title}\n{document.text[:MAX_CHARACTERS]}")
    root = LexborHTMLParser(_as_html(page, document)).root
    tree = _count_tree(root) if root else Counter()
    # A page's first words show its kind, whatever its tags are.
    tree.update(f"opening {stem}" for stem in stems(_DIGIT.sub("0", document.text[:OPENING_CHARACTERS])))
    return PageCounts(dict(found), dict(tree))


def _as_html(page: RawPage, document: Document) -> str:
    if (kind := kind_of(page)) == HTML:
        return page_source(page)[0]
    if kind == MARKDOWN:
        from linkscent.parse.markdown import markdown_as_html

        return f"<title>{escape(document.title)}</title>{markdown_as_html(page_source(page)[0])}"
    return f"<title>{escape(document.title)}</title><p>{escape(document.text[:MAX_CHARACTERS])}"


def _count_tree(root: LexborNode) -> Counter[str]:
    counts = Counter[str]()
    texts: dict[str, list[str]] = {}  # by word model
    stack = [(root, "body")]
    room = MAX_NODES
    while stack and room > 0:
        node, model = stack.pop()
        previous = ""
        children = []
        for child in node.iter(include_text=True):
            tag = (child.tag or "")[:20]
            room -= 1
            if tag == "-text":
                texts.setdefault(model, []).append(child.text_content or "")
            elif tag[:1].isalpha() and tag not in _HIDDEN_TAGS:
                counts[f"{node.tag}>{previous} {tag}"] += 1
                children.append((child, _WORD_MODELS.get(tag, model)))
                previous = tag
        stack += reversed(children)
    for model, pieces in texts.items():
        # Stop words stay, and numbers keep their shape: "my" and "cs000" distinguish kinds of page.
        for stem, count in Counter(stems(_DIGIT.sub("0", " ".join(pieces)[:MAX_CHARACTERS]))).items():
            counts[f"{model} {stem}"] += count
            counts[f"{ANY_TAG} {stem}"] += count
    return counts
