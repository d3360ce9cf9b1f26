"""The date and the author that a page shows to its readers, near its headline or at either end of its main text."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.parse.dates import FoundDate, find_date
from linkscent.parse.html import BLOCK_TAGS, HEADING_TAGS
from linkscent.parse.main_content import ancestors
from linkscent.text.control_characters import one_line

MAX_LINE = 160  # characters; a longer one is prose
NEAR = 300  # characters, within which a date or a "By" needs no markup
FAR = 1500  # beyond which a marked date is taken for another page's
FIRST_YEAR = 1990  # an earlier date is one that the page tells of
MAX_CANDIDATES, MAX_DEPTH = 400, 40
MAX_NAME_WORDS, MAX_OTHER_WORDS = 6, 8

_UNREAD = "script, style, template, svg, select, textarea, pre, code, nav, del, ins"
_BLOCKS = ", ".join(BLOCK_TAGS)
_OTHERS = re.compile(
    r"(?<![a-z])(?:comments?(?:list)?|related|sidebar|references?|citation|blockquote)\b|(?:fig|wp-|image-)caption"
)
_FOOTER = re.compile("footer")
_DATE_MARKUP = re.compile(r"(?<!up)(?<!vali)date|datum|fecha|time(?!line)|publish|posted|byline|meta(?!l)|submitted")
_PUBLISHED_MARKUP, _CHANGED_MARKUP = re.compile("publish|pubdate"), re.compile("updated|modified")
_AUTHOR_MARKUP = re.compile(r"author(?!i[tz])|autor(?:in|en|es)?\b|auteur|byline")
_PUBLISHED = """published|posted|written|created|date|veröffentlich(?:t|ung)|publiziert|erschienen|erstellt
    |geschrieben|verfasst|datum|publié|écrit|publicad[oa]|escrito|pubblicato
    |gepubliceerd|opublikowano|опубликовано"""
_CHANGED = r"updated?|modified|edited|revised|aktualisiert|geändert|änderung|stand|mis\ à\ jour|actualizad[oa]"
_WORDS = re.VERBOSE | re.IGNORECASE
_SAYS_PUBLISHED, _SAYS_CHANGED = (re.compile(rf"\b(?:{it})\b\D{{0,20}}$", _WORDS) for it in (_PUBLISHED, _CHANGED))
_BY = re.compile(
    rf"""(?:^|[|·•,\d]\ |\b(?:{_PUBLISHED})\ )
    (?:(?:by|von|par|por|door)\b:?|(?:authors?|autor(?:in|a)?|auteure?|text|автор)\ ?:)\ ?""",
    _WORDS,
)
_AFTER_NAME = re.compile(
    rf"\s[-\u2013—/]\s|[|·•(]|,?\s[\d@]|(?:^|\s)(?:on|in|at|am|le|für|for|under|unter|{_PUBLISHED}|{_CHANGED})\b(?!-)",
    _WORDS,
)
_PLACE = re.compile(r"\(?|[\w/-]+(?: [\w/-]+)?, ")
_DASH = re.compile(r" ?[-\u2013—).:]")
_NO_NAME = re.compile(r"://|www\.|[@{}<>:!?)©]|^[\W\d]*$|^(?:none|authors?|autor(?:in|en)?)$", re.IGNORECASE)


class Sign(Enum):
    """What marks a date as the page's own."""

    PUBLISHED = auto()  # a word or markup that says so
    PLACED = auto()  # where it stands
    CHANGED = auto()  # a word or markup that says that the page was changed then


class _Line(NamedTuple):
    text: str
    start: int  # the characters before it
    nodes: list[LexborNode]  # of text

    def elements(self) -> Iterator[LexborNode]:
        """Those that closely hold its text, innermost first."""
        return (it for node in self.nodes[:MAX_DEPTH] for it in islice(ancestors(node), 3) if it.tag != "body")

    def marked(self, markup: re.Pattern[str]) -> Iterator[LexborNode]:
        found = (element for element in self.elements() if markup.search(_names(element)))
        return (element for element in found if len(element.text(strip=True)) <= 2 * MAX_LINE)


class Bylines:
    """Reads the lines of a page whose main text is `text`. It changes the tree."""

    def __init__(self, tree: LexborHTMLParser, text: str, locales: Sequence[str], today: date) -> None:
        self._tree, self._text, self._locales, self._today = tree, text, locales, today
        self._holders: set[int] = set()  # the elements around the headline and the main text

    @cached_property
    def dates(self) -> list[tuple[Sign, date]]:
        """Each with what marks it as the page's own, nearest first."""
        dates = []
        for distance, line in self._lines:
            shown = find_date(line.text[:MAX_LINE], self._locales)
            found = _stamp(line, self._locales) or shown
            if found and found.day.year >= FIRST_YEAR and not self._is_within(line, _OTHERS):
                before, after = (line.text[: shown.start], line.text[shown.end :]) if shown else (line.text, "")
                if sign := self._sign(line, distance, before, after, found.day):
                    dates.append((sign, found.day))
        return dates

    def _sign(self, line: _Line, distance: int, before: str, after: str, day: date) -> Sign | None:
        """`before` and `after` are the line's text on either side of the date."""
        if len(line.text) > MAX_LINE:  # a report may open with "Oslo, 3 May 2020 -". Any other date in prose is told of
            return Sign.PLACED if distance <= FAR and _PLACE.fullmatch(before) and _DASH.match(after) else None
        if _SAYS_PUBLISHED.search(before):
            return Sign.PUBLISHED if distance <= FAR else Sign.PLACED
        is_published = any(line.marked(_PUBLISHED_MARKUP))
        if _SAYS_CHANGED.search(before) or (any(line.marked(_CHANGED_MARKUP)) and not is_published):
            return None if self._is_within(line, _FOOTER) else Sign.CHANGED  # a footer tells when the site was built
        if distance > FAR or (day == self._today and not is_published):  # many a masthead shows today's date
            return None
        if is_published:
            return Sign.PUBLISHED
        is_placed = any(line.marked(_DATE_MARKUP)) or (distance <= NEAR and _stands_apart(line, before + after))
        return Sign.PLACED if is_placed else None

    def authors(self) -> Iterator[str]:
        for distance, line in self._lines:
            if len(line.text) > MAX_LINE:
                continue
            names = [element.text(separator=" ") for element in line.marked(_AUTHOR_MARKUP)]
            if (names or distance <= NEAR) and (by := _BY.search(line.text)) and line.text[by.end() :][:1].isupper():
                names.append(line.text[by.end() :])
            if names and not self._is_within(line, _OTHERS):
                yield from filter(None, map(_name_in, names))

    @cached_property
    def _lines(self) -> list[tuple[int, _Line]]:
        """With their distances from where a byline is expected, nearest first."""
        title = _letters(node.text()[: 4 * MAX_LINE]) if (node := self._tree.css_first("title")) else ""
        lines = list(_lines_of(self._tree))
        own = {_opening(block) for block in self._text.split("\n\n") if len(block) > MAX_LINE // 2}
        prose = [line for line in lines if len(line.text) > MAX_LINE // 2 and _opening(line.text) in own]
        before = [line for line in lines if not prose or line.start < prose[-1].start]
        headline = max(before, key=lambda line: _as_headline(line, title), default=None)
        anchors = [headline] if headline and any(_as_headline(headline, title)) else []
        anchors = anchors + prose[:1] or lines[:1]
        self._holders = {element.mem_id for line in anchors for element in ancestors(line.nodes[0])}

        def distance(line: _Line) -> int:
            below = [NEAR - 100 + _gap(last, line) for last in prose[-1:] if line.start > last.start]
            return min([_gap(anchor, line) for anchor in anchors] + below)

        others = (line for line in lines if not anchors or line is not headline)
        return sorted(((distance(line), line) for line in others), key=lambda pair: pair[0])[:MAX_CANDIDATES]

    def _is_within(self, line: _Line, markup: re.Pattern[str]) -> bool:
        """Whether it is in such a part of the page, away from the headline and the main text."""
        around = islice(ancestors(line.nodes[0]), MAX_DEPTH)
        return any(it.mem_id not in self._holders and markup.search(_names(it)) for it in around)


def without_by(text: str) -> str:
    return text[by.end() :] if (by := _BY.search(text)) else text


def _name_in(byline: str) -> str:
    """Without what follows it, such as a date. Empty if it doesn't look like a name."""
    name = _AFTER_NAME.split(without_by(one_line(byline)))[0].replace(" ,", ",").strip(" ,;")
    longest = max(len(part.split()) for part in re.split(r"[,;&]| and | und ", name))
    return "" if _NO_NAME.search(name) or longest > MAX_NAME_WORDS else name


def _lines_of(tree: LexborHTMLParser) -> Iterator[_Line]:
    for node in tree.css(_UNREAD):
        node.decompose(recursive=False)
    line_break = tree.create_node("br")
    for node in tree.css(_BLOCKS):
        node.insert_after(line_break)
    nodes: list[LexborNode] = []
    start = 0
    for node in [*(tree.body.traverse(include_text=True, skip_empty=True) if tree.body else ()), line_break]:
        if node.is_text_node:
            nodes.append(node)
        elif nodes and (node.tag == "br" or node.tag in BLOCK_TAGS):
            if text := one_line(" ".join(it.text_content or "" for it in nodes)):
                yield _Line(text, start, nodes)
            nodes, start = [], start + len(text)


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


def _opening(text: str) -> str:
    return _letters(text[:MAX_LINE])[:40]


def _as_headline(line: _Line, title: str) -> tuple[int, bool]:
    """How much of the title it is, with more weight on a heading, and whether it is an <h1>."""
    if len(line.text) > 2 * MAX_LINE:
        return 0, False
    tags, letters = {element.tag for element in islice(ancestors(line.nodes[0]), 3)}, _letters(line.text)
    weight = 3 if "h1" in tags else 2 if tags & HEADING_TAGS else int(2 * len(letters) > len(title))
    return weight * len(letters) * (letters in title), "h1" in tags


def _gap(anchor: _Line, line: _Line) -> int:
    """What is above counts as further off."""
    if line.start < anchor.start:
        return 2 * (anchor.start - line.start - len(line.text)) + 50
    return max(0, line.start - anchor.start - len(anchor.text))


def _names(element: LexborNode) -> str:
    attributes = element.attributes
    names = (element.tag, *map(attributes.get, ("class", "id", "itemprop", "rel")))
    return " ".join(filter(None, names)).lower().replace("_", "-")


def _stamp(line: _Line, locales: Sequence[str]) -> FoundDate | None:
    """The date that a <time> or an <abbr> holds for programs."""
    stamps = (it.attributes.get("title" if it.tag == "abbr" else "datetime") for it in line.elements())
    return find_date(next(filter(None, stamps), "")[:MAX_LINE], locales) if len(line.text) <= MAX_LINE else None


def _stands_apart(line: _Line, rest: str) -> bool:
    """Whether a date stands apart from any sentence, and from the title of another page."""
    is_link = len(line.nodes) == 1 and any(it.tag == "a" for it in line.elements()) and len(rest) > 2
    return not is_link and len(rest.split()) <= MAX_OTHER_WORDS and not re.search(r"\w{4}\.$", line.text)
