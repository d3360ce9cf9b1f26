"""Markdown to a document, by way of HTML."""

import re
from typing import NamedTuple
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

from linkscent.core.records import Document
from linkscent.parse.formulas import TEX
from linkscent.parse.html import parse_html
from linkscent.parse.metadata import front_matter
from linkscent.parse.template_links import TemplateLinks
from linkscent.text.slugs import github_slug, unique_ids

WIKI_LINK = re.compile(r"\[\[([^\[\]|#\n]*?)(?:#([^\[\]|\n]*?))?(?:\\?\|([^\[\]\n]*))?\]\]")
# A note that merely mentions one of these must not lose the rest of its text to it.
_SWALLOWING_TAG = re.compile(
    r"<(?=/?(title|script|style|template|textarea|select|iframe|svg|xmp|plaintext|no\w+)\b)", re.IGNORECASE
)
# It has code or a link, or is only words between escaped brackets.
_NOT_TEX = re.compile(r"`|\]\([^\s()]*[/.#]|\[\[[^][,]*\]\]|^\\[(\[][^\\^_=]*\\[)\]]$")
_CONTAINER_HEADER = re.compile(r"""(?:!!!|\?\?\?\+?)[ ]?[\w-]|===[!+]*+[ ]++["]""")  # of MkDocs's admonitions and tabs
_MODULE = re.compile(r"(?:import|export)\s")
# As in {#id}, {: #id .class}, {/* #id */} and <!-- #id -->.
_ATTRIBUTES = re.compile(r"\\?\{(?::|/\*|(?=\s*+(?:[#.]|[\w-]++=)))[^{}]*+\}$|<!--\s*+#[^<>]*+>$")
_ID = re.compile(r"""(?:(?<![^\s{:*-])#|\bid=["']?)([^\s"'{}\\*>]+)""")


class MarkdownHeading(NamedTuple):
    level: int
    source: str  # without its attributes
    text: str  # as a reader sees it
    attributes: str  # as written after it
    own_id: str  # the id among these, if there is one
    fragment: str  # the id that a stored page gives it, which is its own or else GitHub's


def markdown_as_html(text: str, *, mdx: bool = False) -> str:
    links = TemplateLinks(text[front_matter(text).text_start :])
    html = links.unmask((_mdx if mdx else _markdown).render(links.masked))
    lower = html.lower()
    unclosed = {tag for tag in {tag.lower() for tag in _SWALLOWING_TAG.findall(html)} if f"</{tag}" not in lower}
    return _SWALLOWING_TAG.sub(lambda match: "&lt;" if match[1].lower() in unclosed else "<", html)


def parse_markdown(text: str, url: str, root: str = "") -> Document:
    html = markdown_as_html(text, mdx=url.lower().endswith(".mdx"))
    return front_matter(text).applied_to(parse_html(html, url, root, whole=True, keep_hrefs=bool(root)))


def markdown_headings(text: str, *, mdx: bool = False) -> list[MarkdownHeading]:
    environment: dict[str, list[MarkdownHeading]] = {}
    (_mdx if mdx else _markdown).parse(text[front_matter(text).text_start :], environment)
    return environment["headings"]


def wiki_href(link: re.Match[str]) -> str:
    """The relative URL that a match of WIKI_LINK stands for."""
    name, heading = link[1].strip(), link[2]
    path = quote(name if not name or name.lower().endswith((".md", ".mdx", ".txt", ".html", ".pdf")) else f"{name}.md")
    return f"{path}#{'#'.join(github_slug(part.strip()) for part in heading.split('#'))}" if heading else path


def _wiki_link(state: StateInline, silent: bool) -> bool:
    if not (link := WIKI_LINK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("link_open", "a", 1).attrs = {"href": wiki_href(link)}
        state.push("text", "", 0).content = link[3] or link[1] or link[2] or ""
        state.push("link_close", "a", -1)
    state.pos = link.end()
    return True


def _formula(state: StateInline, silent: bool) -> bool:
    """TeX is text as it stands: its asterisks and backslashes aren't Markdown's."""
    tex = TEX.match(state.src, state.pos, state.posMax)
    if not tex or _NOT_TEX.search(tex[0]):
        return False
    if not silent:
        state.pending += tex[0]
    state.pos = tex.end()
    return True


def container_plugin(parser: MarkdownIt) -> None:
    """Reads the indented body of an admonition or a tab as blocks, where CommonMark sees code."""
    parser.block.ruler.before("fence", "container", _container, {"alt": ["paragraph", "reference"]})


def _container(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    start = state.bMarks[first] + state.tShift[first]
    if state.is_code_block(first) or not _CONTAINER_HEADER.match(state.src, start, state.eMarks[first]):
        return False
    if silent:
        return True
    outer, end = (state.blkIndent, state.lineMax), first + 1
    state.blkIndent = state.sCount[first] + 4
    while end < limit and (state.isEmpty(end) or state.sCount[end] >= state.blkIndent):
        end += 1
    opener = state.push("container_open", "div", 1)
    opener.markup, opener.map = state.src[start : start + 3], [first, end]
    state.lineMax = end
    state.md.block.tokenize(state, first + 1, end)
    state.push("container_close", "div", -1)
    (state.blkIndent, state.lineMax), state.line = outer, end
    return True


def _module(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """MDX's `import` and `export` show nothing."""
    if state.level or not _MODULE.match(state.src, state.bMarks[first]):
        return False
    state.line = next((line for line in range(first, limit) if state.isEmpty(line)), limit)
    return True


def _heading_ids(state: StateCore) -> None:
    """It runs before the inline rules, so that a heading's attributes never become its text."""
    tokens, headings = state.tokens, []
    places = [at for at, token in enumerate(tokens) if token.type == "heading_open"]
    for at in places:
        source, attributes = tokens[at + 1].content, ""
        if found := _ATTRIBUTES.search(source):
            source, attributes = source[: found.start()].rstrip(), found[0]
        elif at + 4 < len(tokens) and (found := re.match(r"\{:[^{}]*\}", tokens[at + 4].content)):
            attributes = f"\n{found[0]}"  # kramdown takes them from the next line
        tokens[at + 1].content = source
        parts = state.md.inline.parse(source, state.md, state.env, [])
        text = "".join(it.content for it in parts if it.type in ("text", "text_special", "code_inline"))
        own_id = found[1] if (found := _ID.search(attributes)) else ""
        headings.append(MarkdownHeading(int(tokens[at].tag[1]), source, text, attributes, own_id, own_id))
    made = unique_ids(github_slug(heading.text) for heading in headings if not heading.own_id)
    state.env["headings"] = [heading._replace(fragment=heading.own_id or next(made)) for heading in headings]
    for at, heading in zip(places, state.env["headings"], strict=True):
        tokens[at].attrSet("id", heading.fragment)


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 200}).enable(["table", "strikethrough"]).use(container_plugin)
    parser.core.ruler.before("inline", "heading_ids", _heading_ids)
    parser.inline.ruler.after("link", "wiki_link", _wiki_link)
    parser.inline.ruler.before("escape", "formula", _formula)
    return parser


MDX_LACKS = ("code", "html_block")  # in MDX, indented text and the text between tags are Markdown
_markdown, _mdx = _parser(), _parser().disable(MDX_LACKS)
_mdx.block.ruler.before("table", "module", _module)
