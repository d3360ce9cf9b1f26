"""The prose of HTML. A tree parser forgets where in the source each word was, so this reads the tags itself."""

import re
from collections.abc import Set
from html import unescape

from linkscent.linker.formats.dialects import template_regions
from linkscent.linker.formats.prose import (
    CODE_CLASSES,
    FURTHER_READING,
    LOCKING_TAGS,
    MATHS,
    RAW_TAGS,
    SKIPPED_TAGS,
    Prose,
    covered,
)
from linkscent.parse.front_matter import front_matter
from linkscent.parse.html import BLOCK_TAGS, HEADING_TAGS
from linkscent.parse.main_content import FURNITURE_ROLES

_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_SKIPPED_CLASS = re.compile(rf"(?<!\S)(?:{CODE_CLASSES})\b", re.IGNORECASE)
# Elements that need no end tag, and the tags that end them.
_CELL_ENDS, _TERM_ENDS = {"td", "th", "tr", "table"}, {"dt", "dd", "dl"}
_ENDED_BY: dict[str, Set[str]] = {"p": BLOCK_TAGS, "li": {"li", "ul", "ol"}, "tr": {"tr", "table"}}
_ENDED_BY |= {"td": _CELL_ENDS, "th": _CELL_ENDS, "dt": _TERM_ENDS, "dd": _TERM_ENDS}

TAG_NAME = re.compile(r"<(/?)([a-z][^\s/>]*)", re.IGNORECASE)
ENTITY = re.compile(r"&#?\w{1,32};?")
# Whatever is left unclosed runs to the end, as it does in a browser, so nothing is read twice.
_MARKUP = re.compile(
    rf"""<!--(?:-?>|.*?(?:--!?>|\Z)) | <\?(?:php|=).*?(?:\?>|\Z) | <(?:[!?]|/(?![a-z]))[^>]*+>?
    | </?[a-z](?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+>? | {ENTITY.pattern.replace("#", "[#]")}""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?""")
_TAG_OR_CHARACTER = re.compile(r"((?<!\{\{)</?[a-zA-Z]\w*+(?:\s[^<>]*+)?>)|.", re.DOTALL)
_MATHS = re.compile(MATHS, re.VERBOSE | re.DOTALL)


def _attributes(tag: str) -> dict[str, str]:
    return {name.lower(): unescape("".join(values)) for name, *values in reversed(_ATTRIBUTE.findall(tag)[1:])}


def href_of(tag: str) -> str:
    return _attributes(tag).get("href", "")


def _without_templates(source: str, hidden: bytearray) -> str:
    """Their quotes and angle brackets would end a tag early. Whole tags stay, since the page may get them."""
    pieces, at = [], 0
    for run in re.finditer(b"\1+", hidden):
        blanked = _TAG_OR_CHARACTER.sub(lambda found: found[1] or " ", source[run.start() : run.end()])
        pieces += [source[at : run.start()], blanked]
        at = run.end()
    return "".join([*pieces, source[at:]])


class _Inside:
    """The open elements of some kind. Each tag is counted apart, since pages close them in any order."""

    def __init__(self) -> None:
        self.depths: dict[str, int] = {}

    def follow(self, name: str, closing: bool, starts_one: bool) -> None:
        name = "h1" if name in HEADING_TAGS else name
        for ended in [tag for tag in _ENDED_BY if tag in self.depths and name in _ENDED_BY[tag]]:
            del self.depths[ended]
        if name in self.depths or (starts_one and not closing):
            nests = name not in ("a", "h1")
            self.depths[name] = (self.depths.get(name, 0) + (-1 if closing else 1)) if nests else int(not closing)
            if not self.depths[name]:
                del self.depths[name]


class HtmlProse(Prose):
    def __init__(self, source: str) -> None:
        super().__init__()
        at = front_matter(source).end
        regions = list(template_regions(source, at))
        self._protected = covered(len(source), (region[:2] for region in regions))
        hidden = covered(len(source), (region[:2] for region in regions if region.hidden))
        self._source = source = _without_templates(source, hidden)
        self._skipped, self._locked = _Inside(), _Inside()
        self._in_further_reading = self._between_cells = False
        self._heading_start = 0
        while markup := _MARKUP.search(source, at):
            self._words(source[at : markup.start()], at, markup.start())
            at = markup.end()
            if markup[0][0] == "&":
                self._entity(markup)
            elif named := TAG_NAME.match(markup[0]):
                at = self._tag(markup, named[2].lower(), bool(named[1]))
        self._words(source[at:], at, len(source))
        self.finish()
        self.lock(_MATHS)

    def _words(self, text: str, start: int, end: int, linkable: bool = True) -> None:
        if self.at_block_start() and text.startswith(FURTHER_READING):
            self.has_further_reading = self._in_further_reading = True
        if not (self._skipped.depths or self._in_further_reading):
            locked = self._locked.depths or self._between_cells or self._source[start - 1 : start] == "<"
            self.add(text, start, end, linkable and not locked)

    def _entity(self, markup: re.Match[str]) -> None:
        text = unescape(markup[0])
        self._words(text, *markup.span(), linkable=len(text) == 1 or text == markup[0])

    def _tag(self, markup: re.Match[str], name: str, closing: bool) -> int:
        """Returns where to read on from."""
        start, end = markup.span()
        if name in RAW_TAGS and not closing and not ("svg" in self._skipped.depths and markup[0].endswith("/>")):
            closer = re.compile(f"</{name}(?=[\\s/>])", re.IGNORECASE).search(self._source, end)
            return closer.start() if closer and name != "plaintext" else len(self._source)
        attributes = _attributes(markup[0])
        if name not in _VOID_TAGS and not (
            markup[0].endswith("/>") and (name in ("svg", "math") or (name == "a" and "href" not in attributes))
        ):
            skipped = (
                name in SKIPPED_TAGS
                or attributes.get("role") in FURNITURE_ROLES
                or _SKIPPED_CLASS.search(attributes.get("class", ""))
            )
            self._skipped.follow(name, closing, bool(skipped) and name not in ("html", "body"))
            self._locked.follow(name, closing, name in LOCKING_TAGS)
        if name == "base":
            self.base = self.base or attributes.get("href", "")
        if name == "a" and "href" in attributes and not self._skipped.depths:
            self.hrefs.append(attributes["href"])
            self.links_in_text += not self._in_further_reading
        if name in ("table", "tr", "td", "th", "caption"):  # browsers move stray text out of a table, in pieces
            self._between_cells = name == "tr" or closing != (name == "table")
        if name in BLOCK_TAGS or name in ("td", "th"):
            self._block(name, closing, start, end)
        elif name == "br":
            self._words(" ", start, end, linkable=False)
        return end

    def _block(self, name: str, closing: bool, start: int, end: int) -> None:
        self.end_block(start)
        if name in HEADING_TAGS and closing:
            self.headings.append((self._heading_start, self.length))
        elif name == "p" and closing and not (self._skipped.depths or self._locked.depths or self._protected[start]):
            self.block_ends.append((self.length, end))
        self._heading_start, self._in_further_reading = self.length, False
