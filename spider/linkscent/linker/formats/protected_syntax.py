"""What site generators and note apps add to Markdown and HTML, and a standard parser would take for prose.

Every rule applies to every file, and in doubt it protects too much. A site may open the containers that it knows.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from linkscent.parse.html import HEADING_TAGS
from linkscent.parse.metadata import FrontMatter

Span = tuple[int, int]

# The words in these elements are read but never linked.
LOCKING_TAGS = HEADING_TAGS | {"a", "code", "kbd", "samp", "var", "tt", "button", "label", "summary", "th", "math"}
RAW_TAGS = {"script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes", "plaintext"}
CODE_CLASSES = "math|katex|mathjax|highlight|sourcecode|mermaid"
# Front matter with one of these keys marks a file that a plugin writes and parses.
_PLUGIN_FILES = {"excalidraw-plugin", "kanban-plugin"}

_MARGIN = r"^[ \t>]*+(?:(?:[-*+:]|\d{1,9}[.)])[ \t][ \t>]*+(?:\[.\][ ])?)*+"  # of quotes, lists and tasks
_INDENTED_LINES = r"(?:\n(?:[ ]{4}|\t).*)*+"
_ADMONITIONS = "note|tip|info|important|warning|caution|danger|success|secondary|details"
# Each starts a line, after its margin.
_LINES = (
    r"[^\n:`\[(]{1,100}+::(?!\S).* | (?:[\w*/-]++[ ]?){1,3}::.*",  # Logseq's and Dataview's key:: value
    r"(?:SCHEDULED|DEADLINE|CLOCK):.* | \#\+\w.* | \[:\w.*",  # Logseq's dates, Org keywords and Hiccup
    r"(?:TODO|DOING|DONE|LATER|NOW|WAIT|WAITING|CANCELL?ED|IN-PROGRESS)\b",  # Logseq's task markers
    r"\[![\w-].*",  # a callout's title
    r"\*\[[^\]\n]++\][ ]?:[ \t]*+\n?.*",  # an abbreviation's definition
    rf"\[[^\]\n]++\]:.*{_INDENTED_LINES}",  # a footnote's, or that of a link whose address is a template
    r"""(?:!!!|\?\?\?|===[!+]*+[ ]++").*""",  # the header of a MkDocs admonition or tab
    rf"///.*{_INDENTED_LINES}",  # a PyMdown block's header and options
    rf":::++[ ]?(?:{_ADMONITIONS})(?![\w.-]).*",  # an admonition's header
    r":::++[ \t]*+\S.*(?:\n[ \t]*+\S.*)*+ | ::.*",  # directives and mkdocstrings, with their options
    r";?-++8<-.*",  # a snippet's file
)
_INLINE = (
    r"[\[(][^\[\]()\n:`]{1,100}+::(?:[^\[\]()\n]|\[\[?[^\[\]\n]*+\]\]?|\([^()\n]*+\))*+",  # Dataview's (key:: value)
    r"(?<!\S)\^[\w-]++[ \t]*+$",  # Obsidian's block id
    r"[🔁🆔⛔🏁📅⏳🛫].*",  # the fields of Obsidian Tasks
    r"\(\([^()\n]++\)\) | @@\w++:[^@\n]*+",  # Logseq's block references and inline HTML
    r"""(?<![\w+])\+\+(?:[\w-]++|"[^"\n]*+")(?:\+(?:[\w-]++|"[^"\n]*+"))*+\+\+""",  # ++ctrl+home++
    r"(?<![\w:]):[a-z][\w-]*+(?=[\[{])",  # a text directive's name
    r"(?<=\}\})/\S++",  # a path that a template begins
    r"\[\[[^\n\[\]]*+\[(?:[^\n\]]|\](?!\]))*+",  # a wiki link to a name that has brackets of its own
)
_RAW_ELEMENTS = "|".join(sorted((LOCKING_TAGS | RAW_TAGS | {"pre", "svg", "select"}) - {"a", "th"}))
_CODE_DIRECTIVES = r"html|raw|code(?:-block|-cell)?|math|latex|mermaid|plantuml|graphviz|csv-table|toctree|eval-rst"
# Each opener, with its closer. In a closer, NAME stands for what the opener's one group matched.
_ENCLOSURES = (
    (r"<!--", "-->"),
    (r"%%", "%%"),
    (r"\$\$", r"\$\$"),
    (r"\\\[(?=[ ]?\n)", r"\\\]"),
    (rf"<({_RAW_ELEMENTS})(?=[\s>])", r"</NAME\s*>"),
    (r"<a(?=\s[^<>]{0,500}href)", r"</a\s*>"),
    (r"\#\+BEGIN_(?=[a-z])(SRC|QUERY|EXPORT|EXAMPLE|COMMENT|)", r"\#\+END_NAME.*"),  # Logseq's blocks
    (r":(?:LOGBOOK|PROPERTIES):", ":END:"),  # and its drawers
    (r"\{::(?:comment|nomarkdown)\b(?![^{}\n]*/\})", r"\{:/\w*\}"),  # kramdown
    (r"^[ \t]*+-++8<-++[ \t]*+$", r"-8<-+[ \t]*$"),  # a list of snippets
    (rf"^[ \t]*+(/{{3,9}}+|:{{3,9}}+)[ ]*+\{{?(?:{_CODE_DIRECTIVES})(?![\w.-])", r"^[ \t]*+NAME[ \t]*$"),
)
# The body of any other template block or JSX component may be code or data.
_PROSE_BLOCKS = re.compile(r"""(?:if|unless|for|case|with|range)\b|(?:block|define)\s+"?(?:content|main|body)\b""")
_PROSE_COMPONENTS = {"Tabs", "TabItem", "Tab", "Admonition", "Callout", "Details", "Note", "Tip", "Warning", "Steps"}
_PROSE_COMPONENTS |= {"Step", "Info", "Aside", "Alert", "Accordion"}
_HTML_CONTAINERS = {"div", "details", "section", "aside", "article", "figure", "blockquote", "center", "table"}
_CODE_BLOCKS = {"raw", "highlight", "comment"}  # certainly not prose
_GO_BLOCKS = {"if", "range", "with", "define", "block"}  # those that {{ end }} closes
# What belongs to the block before it: an indented body, a block id, an attribute list, a definition or a caption.
_ATTACHED = re.compile(r"\s*?[\r\n](?:(?:[ ]{4}|\t)[ \t]*+\S|\^[\w-]|\{:|[ ]{0,3}:[ \t]|///+[ ]*+(?:\w+-)?caption)")
# What may be followed only by a tab: a tag with JSX props, a component's tag, or the end of a PyMdown block.
_BEFORE_TAB = re.compile(r"(?:[}\"\s]>|</?[A-Z]\w*+>|///)\Z")

_STRING = r"""\\. | "(?:[^"\\\n]|\\.)*+" | (?<!\w)'(?:[^'\\\n]|\\.)*+' | `[^`]*+`"""
# Go templates, Hugo shortcodes, Liquid, Jinja, Tera and Logseq macros; then Jinja comments, Templater and ERB.
_ACTION = re.compile(
    rf"""\{{\{{-?\s*+/\*(?:(?!\*/|\{{\{{\s*/\*).)*+(?:\*/\s*+-?\}}\}})
    | \{{\{{(?!`[\s,.])(?:{_STRING} | \{{(?!%)(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}} | (?!\}}\}}|\{{[{{%]).)*+(?:\}}\}})?
    | \{{%(?!`)(?:{_STRING} | (?!%\}}|\{{%).)*+(?:%\}})?
    | \{{\#(?:(?!\#\}}|\{{\#).)*+\#\}} | <%(?!`)(?:(?!%>|<%).)*+%>""",
    re.VERBOSE | re.DOTALL,
)
_ACTION_NAME = re.compile(r"(\{\{\s*+[<%]|\{\{|\{%)[-+~]?\s*+([/#]?)\s*+(\w[\w./-]*+)(?<![/-])(\s*+\()?")
_ACTION_ENDS = ("}}", "%}", "#}", "%>")

_FLAGS = re.VERBOSE | re.MULTILINE
_MARKUP = [re.compile(f"{_MARGIN}(?:{'|'.join(_LINES)})", _FLAGS), re.compile("|".join(_INLINE), _FLAGS)]
_OPENER = re.compile(
    "|".join(f"(?P<enclosure{number}>(?i:{opener}))" for number, (opener, _) in enumerate(_ENCLOSURES))
    + r"""| \\[\\`$%<{] | (?P<ticks>`++) | (?P<brace>\{) | (?P<tag></?[A-Za-z][\w.:-]*+(?=[\s/>]))
    | ^(?P<module>import\s++(?:type\s++)?(?:[{*"']|[\w$]++\s*+(?:,\s*+[{*]|from\s++["']))
      | export\s++(?:(?:const|let|var|default|function|async|class)\b|[{*]))""",
    _FLAGS,
)
_FENCE = re.compile(rf"({_MARGIN})(`{{3,}}+(?!.*`)|~{{3,}}+)(.*)", re.MULTILINE)
_SCRIPT_TOKEN = re.compile(
    rf"{_STRING} | /(?<=[\s{{]/)\*.*?(?:\*/|\Z) | /(?<=\s/)/[^\n]*+ | [{{}}()\[\]] | \n(?=[ \t]*+\n)",
    re.VERBOSE | re.DOTALL,
)
_PROPS = re.compile(
    r"""(?:[\s\w:.@-]++ | =\s*+(?:"(?:\{[{%][^{}]*+\}|[^"])*+"|'(?:\{[{%][^{}]*+\}|[^'])*+')?)*+(/?>|\{)?""", re.VERBOSE
)
_CODE_CLASS = re.compile(rf"""class(?:Name)?=["'](?:[^"']*\s)?(?:{CODE_CLASSES})\b""")
_MARKDOWN_ATTRIBUTE = re.compile(r"""\smarkdown(?:=["']?(?:1|block)\b|[\s>])""")
_BLANK_LINE = r"\n[ \t>]*+\n"
_LINE_START = re.compile(r"\n[ \t>*+\-\d.)]*+\Z")
_MAX_UNCLOSED_SCANS = 20  # each reads to the end of the file


class Region(NamedTuple):
    """A part of the source that must not be edited."""

    start: int
    end: int
    hidden: bool = False  # its words aren't prose either, as in a comment
    container: str = ""  # if some sites render its body as Markdown, how it opens: "!!!", "{{< tab", "{% note", "<div>"


def covered(length: int, regions: Iterable[Region]) -> bytearray:
    """1 for each offset up to `length` that is in a region. However they nest, each offset is set once."""
    flags, done = bytearray(length + 1), 0
    for start, end, *_ in sorted(regions):
        if end > (start := max(start, done)):
            flags[start:end] = b"\1" * (end - start)
            done = end
    return flags


def template_regions(source: str, start: int) -> Iterator[Region]:
    """Actions, which are hidden, and the blocks between a pair of them. Generators run them inside code blocks too."""
    opened: defaultdict[str, list[re.Match[str]]] = defaultdict(list)
    for action in _ACTION.finditer(source, start):
        if not action[0].endswith(_ACTION_ENDS):  # either it is no action, or a stray quote hid its end
            if (last := max(action[0].rfind(end) for end in _ACTION_ENDS[:2])) >= 0:
                yield Region(action.start(), action.start() + last + 2)
            continue
        yield Region(*action.span(), hidden=True)
        if not (named := _ACTION_NAME.match(source, *action.span())) or action[0].endswith(("/>}}", "/%}}")):
            continue
        key, closes = _pairing(named)
        if not closes:
            opened[key].append(named)
        elif opened[key]:
            opener = opened[key].pop()
            if opener[1][-1] == "<" or opener[1] == "{{%" or not _PROSE_BLOCKS.match(source, opener.start(3)):
                is_code = opener[3] in _CODE_BLOCKS
                container = "" if is_code else f"{''.join(opener[1].split())} {opener[3]}"
                yield Region(opener.start(), action.end(), is_code, container)


def _pairing(named: re.Match[str]) -> tuple[str, bool]:
    """What an action has in common with its partner, and whether it is the closing one."""
    kind, mark, name, call = named.groups()
    if kind == "{%" and (name == "end" or (call and not _PROSE_BLOCKS.match(name))):
        return "Zola shortcode", name == "end"
    if kind == "{%":
        return f"tag {name.removeprefix('end').lstrip('_')}", mark == "/" or name.startswith("end")
    if kind == "{{" and not mark:
        return "Go block" if name in _GO_BLOCKS or name == "end" else "value", name == "end"
    return f"shortcode {name}", mark == "/"


def markdown_regions(source: str, front: FrontMatter, code_blocks: Iterable[Span]) -> Iterator[Region]:
    """`code_blocks` are those that a CommonMark parser found."""
    if front.fields.keys() & _PLUGIN_FILES:
        yield Region(0, len(source))
    source = source.replace("\r\n", " \n").replace("\r", "\n")
    fences = list(_fences(source, front.end))
    yield from (Region(*fence, hidden=True) for fence in fences)
    yield from template_regions(source, front.end)
    yield from (Region(*found.span()) for pattern in _MARKUP for found in pattern.finditer(source, front.end))
    yield from _EnclosureScanner(source).regions(front.end, sorted([*code_blocks, *fences]))


def can_add_paragraph(source: str, end: int) -> bool:
    """Whether a paragraph may be added after the Markdown block that ends here."""
    return not (_ATTACHED.match(source, end) or _BEFORE_TAB.search(source, max(0, end - 40), end))


def _fences(source: str, start: int) -> Iterator[Span]:
    """CommonMark misses those right after a tag, and those in an admonition, a definition or a footnote."""
    opener = None
    for line in _FENCE.finditer(source, start):
        if not opener:
            opener = line
        elif line[2].startswith(opener[2]) and not line[3].strip() and len(line[1]) < len(opener[1]) + 4:
            yield opener.start(), line.end()
            opener = None


class _EnclosureScanner:
    """Finds what opens outside code and may run over blank lines: enclosures, braces, JSX and MDX's modules."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._next: dict[str, re.Match[str] | None] = {}
        self._unclosed: set[int] = set()
        self._unclosed_scans = 0
        self._containers: list[Region] = []
        self._elements: defaultdict[str, list[tuple[int, bool, str]]] = defaultdict(list)

    def regions(self, at: int, code_blocks: list[Span]) -> Iterator[Region]:
        for stop, resume in [*code_blocks, (len(self._source), len(self._source))]:
            while opener := _OPENER.search(self._source, min(at, stop), stop):
                region = self._region(opener)
                if region and not opener["ticks"]:
                    yield region
                at = region.end if region else opener.end()
            at = max(at, resume)
        yield from self._containers

    def _region(self, opener: re.Match[str]) -> Region | None:
        kind, start = opener.lastgroup, opener.start()
        if kind == "tag":
            return self._element(opener)
        if kind == "module":
            return Region(start, self._statement_end(start), hidden=True)
        if kind == "brace":
            return Region(start, end) if (end := self._brace_end(start)) else None
        if kind == "ticks":
            return self._enclosure(opener, f"(?<!`)`{{{len(opener[0])}}}(?!`)")
        if not kind:
            return None
        closer = _ENCLOSURES[int(kind.removeprefix("enclosure"))][1]
        name = opener[_OPENER.groupindex[kind] + 1] if "NAME" in closer else ""
        return self._enclosure(opener, closer.replace("NAME", name.lower()))

    def _enclosure(self, opener: re.Match[str], pattern: str) -> Region | None:
        mark, start = opener[0], opener.start()
        if not (closer := self._find(pattern, opener.end())):
            return None
        # A code span ends within its paragraph, and so does what opens amid a line, where $$ or %% may be a word.
        before = f"\n{self._source[:start]}" if start < 40 else self._source[start - 40 : start]
        if opener["ticks"] or (mark in ("$$", "%%") and not _LINE_START.search(before)):
            blank = self._find(_BLANK_LINE, start)
            if blank and blank.start() < closer.start():
                return None
        return Region(start, closer.end(), hidden=True)

    def _find(self, pattern: str, at: int) -> re.Match[str] | None:
        """Remembers each pattern's next match, so that many unclosed openers don't each read to the end."""
        known = self._next.get(pattern)
        if pattern not in self._next or (known and known.start() < at):
            self._next[pattern] = re.compile(pattern, re.IGNORECASE | re.MULTILINE).search(self._source, at)
        return self._next[pattern]

    def _brace_end(self, start: int) -> int | None:
        """The end of an MDX expression or comment, an attribute list or a CriticMarkup change."""
        if start in self._unclosed:
            return None
        if self._unclosed_scans == _MAX_UNCLOSED_SCANS:
            return len(self._source)
        opened = []
        for token in _SCRIPT_TOKEN.finditer(self._source, start):
            if token[0] == "{":
                opened.append(token.start())
            elif token[0] == "}":
                opened.pop()
                if not opened:
                    return token.end()
        self._unclosed.update(opened)
        self._unclosed_scans += 1
        return None

    def _statement_end(self, start: int) -> int:
        depth = 0
        for token in _SCRIPT_TOKEN.finditer(self._source, start):
            if token[0] in "{([":
                depth += 1
            elif token[0] in "})]":
                depth -= 1
            elif token[0] == "\n" and depth <= 0:
                return token.start()
        return len(self._source)

    def _element(self, opener: re.Match[str]) -> Region | None:
        """The tag; or for the end tag of an element that may hold code, the whole element."""
        name, start, end = opener[0].lstrip("</"), opener.start(), opener.end()
        while (props := _PROPS.match(self._source, end)) and props[1] == "{":
            if not (brace_end := self._brace_end(props.start(1))):
                return None
            end = brace_end
        if not props or not props[1]:
            return Region(start, end) if end > opener.end() else None
        if opener[0][1] == "/" and self._elements[name]:
            opened, may_be_code, container = self._elements[name].pop()
            if name in _HTML_CONTAINERS:
                self._containers.append(Region(opened, props.end(), container=container))
            start = opened if may_be_code else start
        elif opener[0][1] != "/" and props[1] == ">":
            is_component = (name[0].isupper() or "." in name) and name not in _PROSE_COMPONENTS
            container = "<div markdown>" if _MARKDOWN_ATTRIBUTE.search(props[0]) else "<div>"
            self._elements[name].append((start, is_component or bool(_CODE_CLASS.search(props[0])), container))
        return Region(start, props.end())
