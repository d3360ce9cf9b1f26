"""HTML. A tree parser loses the offset of each word in the source, so this reads the tags itself."""

import re
from collections.abc import Set
from html import escape, unescape

from linkscent.core.records import HTML, media_kind
from linkscent.linker.formats.prose import FURTHER_READING, MATHS, Prose, WrittenLink
from linkscent.linker.formats.protected_syntax import CODE_CLASSES, LOCKING_TAGS, RAW_TAGS, covered, template_regions
from linkscent.parse.html import BLOCK_TAGS, HEADING_TAGS
from linkscent.parse.main_content import BOILERPLATE_ROLES
from linkscent.parse.metadata import front_matter
from linkscent.parse.sources import DOCUMENT_TYPES
from linkscent.parse.template_links import TemplateLinks

_SKIPPED_TAGS = {"pre", "listing", "svg", "select", "datalist", "template", "nav", "footer", "noscript", "object"}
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
_DOCUMENT_START = re.compile(
    r"\s*(?:(?><!--.*?-->)\s*)*+<(?:!doctype html|html|head|body|\?xml)\b", re.IGNORECASE | re.DOTALL | re.ASCII
)
_FRAGMENT_START = re.compile(r"(?:(?><!--.*?-->)\s*)*+<[a-z][a-z\d]*[\s/>]", re.IGNORECASE | re.DOTALL)
_FRAGMENT_END = re.compile(r"(?:</\w+|<[bh]r ?/?|[\"']\s?/?|--)>\Z", re.IGNORECASE)
_MARKDOWN = re.compile(r"\n\r?\n(?:#{1,6} |```|[-*] )|\]\((?:https?:|[./#])")


class HtmlFormat:
    suffixes = tuple(suffix for suffix, media_type in DOCUMENT_TYPES.items() if media_kind(media_type) == HTML)
    media_type = HTML

    def recognises(self, source: str) -> bool:
        """A whole document is, and so is a fragment, unless it has Markdown between its tags."""
        body = source[front_matter(source).text_start :].strip()
        is_fragment = _FRAGMENT_START.match(body) and _FRAGMENT_END.search(body[-40:]) and not _MARKDOWN.search(body)
        return bool(_DOCUMENT_START.match(body) or is_fragment)

    def read_prose(self, source: str) -> Prose:
        return HtmlProse(source)

    def link_markup(self, href: str) -> tuple[str, str]:
        is_template = href.startswith("{")  # any other address has its braces percent-encoded
        return f'<a href="{href if is_template else escape(href)}">', "</a>"

    def escape(self, text: str) -> str:
        return escape(text)

    def paragraph(self, content: str, source: str, offset: int, newline: str) -> str:
        return f"{newline}<p>{content}</p>"


def _attributes(tag: str) -> dict[str, str]:
    return {name.lower(): unescape("".join(values)) for name, *values in reversed(_ATTRIBUTE.findall(tag)[1:])}


def href_of(tag: str) -> str:
    return _attributes(tag).get("href", "")


def _without_templates(source: str, hidden: bytearray) -> str:
    """Blank out template actions, whose quotes and brackets would end a tag early. Whole tags inside them stay."""
    pieces, at = [], 0
    for run in re.finditer(b"\1+", hidden):
        blanked = _TAG_OR_CHARACTER.sub(lambda found: found[1] or " ", source[run.start() : run.end()])
        pieces += [source[at : run.start()], blanked]
        at = run.end()
    return "".join([*pieces, source[at:]])


class _OpenElements:
    """The open elements of some kind. Each tag is counted apart, since pages close them in any order."""

    def __init__(self) -> None:
        self.depths: dict[str, int] = {}

    def update(self, name: str, closing: bool, is_of_kind: bool) -> None:
        name = "h1" if name in HEADING_TAGS else name
        for ended in [tag for tag in _ENDED_BY if tag in self.depths and name in _ENDED_BY[tag]]:
            del self.depths[ended]
        if name in self.depths or (is_of_kind and not closing):
            depth = self.depths.get(name, 0) + (-1 if closing else 1)
            self.depths[name] = min(depth, 1) if name in ("a", "h1") else depth  # links and headings don't nest
            if not self.depths[name]:
                del self.depths[name]


class HtmlProse(Prose):
    def __init__(self, source: str) -> None:
        super().__init__()
        at = front_matter(source).end
        regions = list(template_regions(source, at))
        self.protect(len(source), [region._replace(container="") for region in regions])
        links = TemplateLinks(source)
        shown = template_regions(links.masked, at)
        hidden = covered(len(source), (region for region in shown if region.hidden))
        self._source = source = _without_templates(links.masked, hidden)
        self._skipped, self._locked = _OpenElements(), _OpenElements()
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
        self.hrefs = list(map(links.href, self.hrefs))
        self.links = [WrittenLink(at, links.href(it), links.href(it) != it) for at, it, _ in self.links]
        self.finish()
        self.lock(MATHS)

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
        """Read a tag, and return the offset to continue from."""
        start, end = markup.span()
        if name in RAW_TAGS and not closing and not ("svg" in self._skipped.depths and markup[0].endswith("/>")):
            closer = re.compile(f"</{name}(?=[\\s/>])", re.IGNORECASE).search(self._source, end)
            return closer.start() if closer and name != "plaintext" else len(self._source)
        attributes = _attributes(markup[0])
        can_self_close = name in ("svg", "math") or (name == "a" and "href" not in attributes)
        if name not in _VOID_TAGS and not (can_self_close and markup[0].endswith("/>")):
            skipped = (
                name in _SKIPPED_TAGS
                or attributes.get("role") in BOILERPLATE_ROLES
                or _SKIPPED_CLASS.search(attributes.get("class", ""))
            )
            self._skipped.update(name, closing, bool(skipped) and name not in ("html", "body"))
            self._locked.update(name, closing, name in LOCKING_TAGS)
        if name == "base":
            self.base = self.base or attributes.get("href", "")
        if name == "a" and "href" in attributes:
            self.links.append(WrittenLink(start, attributes["href"]))
        if name == "a" and "href" in attributes and not self._skipped.depths:
            self.hrefs.append(attributes["href"])
            self.links_in_text += 0 if self._in_further_reading else 1
        if name in ("table", "tr", "td", "th", "caption"):  # browsers move stray text out of a table, in pieces
            self._between_cells = not closing if name == "table" else closing or name == "tr"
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
        self._heading_start = self.length
        self._in_further_reading = False
