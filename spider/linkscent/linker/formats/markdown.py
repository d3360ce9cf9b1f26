"""Markdown and plain text. markdown-it finds the blocks, and its own rules recognise links and code."""

import re
from html import unescape

from markdown_it import MarkdownIt
from markdown_it.common.html_re import HTML_TAG_RE
from markdown_it.rules_inline import StateInline, autolink, backtick, image, link
from markdown_it.token import Token
from mdit_py_plugins.amsmath import amsmath_plugin

from linkscent.core.errors import DraftError
from linkscent.core.records import HTML, MARKDOWN, media_kind
from linkscent.linker.formats.html import ENTITY, TAG_NAME, href_of
from linkscent.linker.formats.prose import FURTHER_READING, MATHS, Prose, WrittenLink
from linkscent.linker.formats.protected_syntax import LOCKING_TAGS, Region, can_add_paragraph, covered, markdown_regions
from linkscent.parse.html import HEADING_TAGS
from linkscent.parse.markdown import MDX_LACKS, WIKI_LINK, container_plugin, wiki_href
from linkscent.parse.metadata import front_matter
from linkscent.parse.sources import DOCUMENT_TYPES
from linkscent.parse.template_links import TemplateLinks

# Looking for the end of a bracket or tag can read the rest of its paragraph, unless it plainly ends soon or is none.
MAX_BRACKETS_TIMES_LENGTH = 10**9
_PLAINLY_CLOSED = re.compile(
    r"""\[\[[^\[\]<]{0,500}\]\] | \[[^\[\]<&\\`]{0,500}\] | </?[a-zA-Z][^<>]{0,500}> | <(?![a-zA-Z/!?])""", re.VERBOSE
)

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_QUOTE_MARKS = re.compile(r"(?<=[\r\n])[ \t]*>[ \t>]*")
_CELL = re.compile(r"((?:\\\||[^|\r\n])*+)\|?")
_SPECIAL = re.compile(r"[\\`\[<&$\0]|!\[")
_HTML_TAG = re.compile(HTML_TAG_RE.pattern.removeprefix("^"))
_LINK_OR_COMMENT = re.compile(r"(<a\s[^<>]*>)|<!--.*?(?:-->|\Z)", re.IGNORECASE | re.DOTALL)
_ESCAPE = re.compile(r"\\[!-/:-@\[-`{-~]")
# Citations, footnotes, call-outs, and links that are broken: a new link inside could change what they are.
_BRACKETED = re.compile(
    r"\[[^\[\]\n]{0,500}\](?:\([^()\n]{0,500}\)?)?|\]\([^()\n]{0,500}|<[^<>\s][^<>\n]{0,500}>|[\[\]<>|\\`]"
)
_EMPHASIS = re.compile(
    r"(?<![\w*~])(\*{1,3}|~~|==|_{1,2})(?![\s*~_=])((?:[^*~_=\n]|=(?!=)|(?<=\w)_(?=[^\W_])){1,500}+)(?<!\s)\1(?![\w*~])"
)
_OPEN_ENDED = HEADING_TAGS | {"div"}  # a heading's section goes on, and a tab may be followed by another
_DELIMITERS = "*~_"
# Python-Markdown and kramdown read `[a] [b]` as one link. Typographers curl a quote by the characters beside it.
_UNSAFE_BEFORE = re.compile(r"""(?:(?<!\[[ xX])(?<!\])\]\s+|[^\w\s]["'])\Z""")
_UNSAFE_AFTER = re.compile(r"""(?!'s\b)["'][^\s.,;:!?)*_]""")
_PARAGRAPH_BREAK = re.compile(r"\n[ \t\r]*\n")
_INDENT = re.compile(r"^(?: {4}|\t)", re.MULTILINE)
_SENTENCE_END = re.compile(r"""[\w)][.!?\u3002]["'\u201d\u2019)]?\s*\Z""")
_MARKUP_LINE = re.compile(r"^[ \t]*+(?:[-*+#`~!?=:<>{|/]|\d+[.)] )", re.MULTILINE)
_BLANK_LINE_FOLLOWS = re.compile(r"[ \t]*(?:\r\n?|\n)?+[ \t]*(?:[\r\n]|\Z)")


class MarkdownFormat:
    suffixes: tuple[str, ...] = tuple(
        suffix for suffix, media_type in DOCUMENT_TYPES.items() if media_kind(media_type) != HTML
    )
    media_type = MARKDOWN

    def recognises(self, source: str) -> bool:
        return False  # any text is valid Markdown, so it is the fallback

    def read_prose(self, source: str) -> Prose:
        return MarkdownProse(source)

    def link_markup(self, href: str) -> tuple[str, str]:
        return "[", f"]({re.sub(r'&(?=#?[A-Za-z0-9]+;)', '&amp;', href)})"

    def escape(self, text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>&$|~!%]", r"\\\g<0>", text)

    def paragraph(self, content: str, source: str, offset: int, newline: str) -> str:
        return newline * 2 + content + ("" if _BLANK_LINE_FOLLOWS.match(source, offset) else newline)


class IndentedFormat(MarkdownFormat):
    """Plain text whose paragraphs are indented. In Markdown they would be code."""

    def recognises(self, source: str) -> bool:
        """Whether most of it is indented sentences, and the rest has no markup."""
        paragraphs = _PARAGRAPH_BREAK.split(source.rstrip())
        prose = sum(len(it) for it in paragraphs if _INDENT.search(it) and _SENTENCE_END.search(it[-4:]))
        return 2 * prose > len(source) and not _MARKUP_LINE.search(source)

    def read_prose(self, source: str) -> Prose:
        return MarkdownProse(source, indented_code=False)


class MdxFormat(MarkdownFormat):
    suffixes: tuple[str, ...] = (".mdx",)

    def read_prose(self, source: str) -> Prose:
        return MarkdownProse(source, mdx=True)

    def escape(self, text: str) -> str:
        return super().escape(text).replace("}", "&#125;")


class _AnySchemeMarkdownIt(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802 - markdown-it's name
        """A link to any scheme is a link to leave alone."""
        return True


def _block_parser() -> MarkdownIt:
    # The parser drops the rest of a document at its limit, which by default is a list ten deep.
    parser = _AnySchemeMarkdownIt("commonmark", {"maxNesting": 200})
    return parser.enable("table").use(amsmath_plugin).use(container_plugin).disable("inline")


_inline = _AnySchemeMarkdownIt("commonmark")
_blocks, _mdx_blocks = _block_parser(), _block_parser().disable(MDX_LACKS)
_indented_blocks = _block_parser().disable("code")


class MarkdownProse(Prose):
    def __init__(self, source: str, *, mdx: bool = False, indented_code: bool = True) -> None:
        super().__init__()
        links = TemplateLinks(source)
        self._source = source = links.masked
        self._environment: dict[str, object] = {}
        self._emphasis_closers: set[int] = set()
        self._locking_tag = ""  # the open element whose words can't be linked
        self._maths_end = 0
        front = front_matter(source)
        body = front.text_start
        self._lines = [line.start() for line in _LINE.finditer(source, body)] + [len(source)]
        parser = _mdx_blocks if mdx else _blocks if indented_code else _indented_blocks
        tokens = parser.parse(source[body:], self._environment)
        code = [self._span(token) for token in tokens if token.type in ("fence", "code_block")]
        regions = list(markdown_regions(source, front, code))
        regions += [Region(*self._span(it), container=it.markup) for it in tokens if it.type == "container_open"]
        self.protect(len(source), [Region(0, front.end), *regions])
        self._hidden = covered(len(source), (region for region in regions if region.hidden))
        self._read_blocks(tokens)
        self.hrefs = [links.href(link.href) for link in self.links]
        written = (link for link in self.links if source[link.start] == "<" or not self._hidden[link.start])
        self.links = [WrittenLink(at, links.href(href), links.href(href) != href) for at, href, _ in written]
        self.finish()
        self.lock(_BRACKETED)
        self.text = re.sub(r"[*~]+", self._blank, _EMPHASIS.sub(self._blank_emphasis, self.text))

    def linkable_span(self, start: int, end: int) -> tuple[int, int] | None:
        """Brackets must not join their neighbours into other markup, nor change where emphasis opens and closes."""
        if not (span := super().linkable_span(start, end)):
            return None
        first, last = span
        before = self._source[max(0, first - 8) : first].rjust(8)
        after = self._source[last : last + 8].ljust(8)
        if (
            before[-1] in "!\\]#@&^$<"
            or after[0] in "([{"
            or _UNSAFE_BEFORE.search(before)
            or _UNSAFE_AFTER.match(after)
        ):
            return None
        opens_safely = before[-1] not in _DELIMITERS or before.rstrip(before[-1])[-1:].isspace()
        closes_safely = (
            after[0] not in _DELIMITERS or after.lstrip(after[0])[:1].isspace() or end in self._emphasis_closers
        )
        return span if opens_safely and closes_safely else None

    def _blank(self, match: re.Match[str]) -> str:
        self.lock_span(*match.span())
        return " " * len(match[0])

    def _blank_emphasis(self, match: re.Match[str]) -> str:
        if match[1] == "__" and match[2].isidentifier():  # a name such as __init__
            return match[0]
        self.lock_span(match.start(), match.start(2))
        self.lock_span(match.end(2), match.end())
        if not self.text[max(0, match.start() - 1) : match.start()].strip():
            self._emphasis_closers.add(match.end(2))
        return match[2].center(len(match[0]))

    def _span(self, token: Token) -> tuple[int, int]:
        first, end = token.map or (0, 0)
        return self._lines[first], self._lines[end]

    def _read_blocks(self, tokens: list[Token]) -> None:
        top_end = 0
        for number, token in enumerate(tokens):
            start, end = self._span(token)
            if token.level == 0 and token.map:
                top_end = start + len(self._source[start:end].rstrip())
            if token.type == "table_open":
                self.tables.append((start, end))
            elif token.type == "tr_open":
                closed = next(at for at in range(number, len(tokens)) if tokens[at].type == "tr_close")
                self._read_row(start, end, (closed - number) // 3, is_header=tokens[number + 1].type == "th_open")
            elif token.type in ("paragraph_open", "heading_open"):
                self._read_paragraph(start, end, tokens[number + 1].content, token.type == "heading_open")
            elif token.type == "html_block":
                tags = (tag for tag in _LINK_OR_COMMENT.finditer(self._source, start, end) if tag[1])
                self.links += [WrittenLink(tag.start(), href) for tag in tags if (href := href_of(tag[0]))]
            ends_block = token.level == 0 and token.nesting == -1 and token.tag not in _OPEN_ENDED
            if ends_block and not self._protected[top_end] and can_add_paragraph(self._source, top_end):
                self.block_ends.append((self.length, top_end))

    def _read_row(self, start: int, end: int, columns: int, is_header: bool) -> None:
        cells = list(_CELL.finditer(self._source, start, end))
        margin = 0 if cells[0][1].strip("> \t") else 1
        for cell in cells[margin : margin + columns]:  # those past the header's count aren't shown
            self._read_inline(cell[1], cell.start(), linkable=not is_header)

    def _read_paragraph(self, start: int, end: int, content: str, is_heading: bool) -> None:
        # The content lacks the marks of the lists and quotes around it; its first line shows where they end.
        first_line = content.partition("\n")[0].strip()
        opening = _LINE.match(self._source, start)
        start += max(0, opening[0].rfind(first_line)) if opening else 0
        unquoted = _QUOTE_MARKS.sub(lambda marks: " " * len(marks[0]), self._source[start:end].rstrip())
        text = first_line if is_heading else unquoted
        if self._hidden.find(0, start, start + len(text)) < 0 and not text.startswith("<"):
            return  # all maths or comment, so not even words to read
        if text.startswith(FURTHER_READING):
            self.has_further_reading = True
            listed = MarkdownProse(text.replace(FURTHER_READING, "x" * len(FURTHER_READING))).links
            self.links += [WrittenLink(start + at, href) for at, href, _ in listed]
            return
        begun = self.length
        self._read_inline(text, start, linkable=not is_heading)
        if is_heading:
            self.headings.append((begun, self.length))

    def _read_inline(self, text: str, offset: int, linkable: bool) -> None:
        if len(text) ** 2 > MAX_BRACKETS_TIMES_LENGTH:
            rest = _PLAINLY_CLOSED.sub("", text)
            if (rest.count("[") + rest.count("<")) * len(text) > MAX_BRACKETS_TIMES_LENGTH:
                line = self._source.count("\n", 0, offset) + 1
                raise DraftError(
                    f"has too many unclosed [ and < in the long paragraph at line {line}. Break it up with blank lines"
                )
        self._locking_tag, self._maths_end = "", 0
        self._scan(StateInline(text, _inline, self._environment, []), offset, 0, len(text), linkable)
        self.end_block(offset + len(text))

    def _scan(self, state: StateInline, offset: int, at: int, end: int, linkable: bool) -> None:
        while at < end:
            special = _SPECIAL.search(state.src, at, end)
            stop = special.start() if special else end
            open_here = linkable and not self._locking_tag
            free = min(max(at, self._maths_end), stop)
            self.add(state.src[at:free], offset + at, offset + free, False)
            self.add(state.src[free:stop], offset + free, offset + stop, open_here)
            at = self._markup(state, offset, stop, end, open_here and stop >= self._maths_end) if special else end

    def _markup(self, state: StateInline, offset: int, at: int, end: int, linkable: bool) -> int:
        """Read what starts with a special character, and return where it ends."""
        text, char = state.src, state.src[at]
        state.pos, state.posMax, state.tokens = at, end, []
        if char in "[!" and (stop := self._link(state, offset, at, end)):
            return stop
        # Not every renderer knows maths, so the scan goes on inside it and only locks what it finds.
        if at >= self._maths_end and (maths := MATHS.match(text, at, end)):
            self._maths_end = maths.end()
        if tag := self._tag(text, offset, at, end):
            return tag.end()
        if char == "<" and autolink(state, False):
            self.links.append(WrittenLink(offset + at, str(state.tokens[0].attrs["href"])))
            return state.pos
        if char == "`" and backtick(state, True):
            code = text[at : state.pos]
            self.add_code(code.strip("`") or code, offset + at, offset + state.pos, linkable)
            return state.pos
        if coded := _ESCAPE.match(text, at, end) or ENTITY.match(text, at, end):
            self.add(unescape(coded[0]) if char == "&" else coded[0][1], offset + at, offset + coded.end(), False)
            return coded.end()
        self.add(char, offset + at, offset + at + 1, linkable and char == "&")
        return at + 1

    def _link(self, state: StateInline, offset: int, at: int, end: int) -> int | None:
        embedded = state.src[at] == "!"
        if wiki := WIKI_LINK.match(state.src, at + 1 if embedded else at, end):
            self.links.append(WrittenLink(offset + at, wiki_href(wiki)))
            self.links_in_text += 0 if embedded else 1
            self.add("" if embedded else wiki[3] or wiki[1], offset + at, offset + wiki.end(), False)
            return wiki.end()
        if embedded:
            return state.pos if image(state, True) else None
        if not link(state, False):
            return None
        stop = state.pos
        href = next(token for token in state.tokens if token.type == "link_open").attrs["href"]
        self.links.append(WrittenLink(offset + at, str(href)))
        self.links_in_text += 1
        self._scan(state, offset, at + 1, _inline.helpers.parseLinkLabel(state, at), False)
        return stop

    def _tag(self, text: str, offset: int, at: int, end: int) -> re.Match[str] | None:
        if text.startswith("<!--", at) and text.find("-->", at, end) < 0:  # far quicker to rule out than by pattern
            return None
        tag = _HTML_TAG.match(text, at, end)
        if tag and (named := TAG_NAME.match(tag[0])):
            closing, name = named[1], named[2].lower()
            if closing and name == self._locking_tag:
                self._locking_tag = ""
            elif not closing and name in LOCKING_TAGS:
                self._locking_tag = self._locking_tag or name
            if name == "a" and (href := href_of(tag[0])):
                self.links.append(WrittenLink(offset + at, href))
        return tag
