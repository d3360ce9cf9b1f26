"""Writes one paragraph of Markdown. Text is escaped only where a viewer would take it for markup."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from linkscent.parse.formulas import TEX, on_one_line

# A style is one of these, or else the URL of a link.
BOLD, ITALIC, STRUCK, CODE, FORMULA, IMAGE = "**", "*", "~~", "`", "$", "!"
# Control characters, which a run's text doesn't have otherwise.
LINE_BREAK, _PLAIN_DOLLAR, _TEX_DOLLAR = "\x01", "\x02", "\x03"

_SYNTAX = re.compile(r"[\\`*~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(:])|(?<=\[)[\[^]|&(?=#?\w+;)")
_LINE_START = re.compile(r"^([ \t]*(?:\d+(?=[.)](?:\s|$))|(?=[#>]|[-+:](?:\s|$)|[-=|:][-=|: \t]*$)))", re.MULTILINE)
# A viewer takes it for a block, and would read on to the next line that ends in dollar signs.
_DISPLAY_FIRST = re.compile(f"^([ {LINE_BREAK}]*{_TEX_DOLLAR * 2}.*?{_TEX_DOLLAR * 2})")
_TAG_START = re.compile("<(?![ =])")
_LONE_BRACKET = re.compile(r"(\\.|\[[^][\\]*\])|[][]")  # when its group doesn't match
# In a viewer without TeX, these would start a tag, a link or a link's definition. To TeX, a space means nothing.
_ACTIVE_IN_TEX = re.compile(r"<(?=[/!?]|[A-Za-z][A-Za-z0-9.+-]*+(?![$\\_^{}(),<|=]))|\](?=:|\((?![\w ,+^-]*\)))")


class Run(NamedTuple):
    styles: tuple[str, ...]  # outermost first
    text: str  # for an image, its URL, a space and its description


def paragraph(runs: Sequence[Run]) -> str:
    """Its dollar signs are left for `with_dollars`."""
    lines = _DISPLAY_FIRST.sub(rf"\1{LINE_BREAK}", _styled(runs, 0)).split(LINE_BREAK)
    return _LINE_START.sub(r"\1\\", "  \n".join(filter(None, map(str.strip, lines))))


def plain_paragraph(text: str) -> str:
    """Its lines and spaces are kept."""
    return _LINE_START.sub(r"\1\\", with_dollars(_with_formulas(text, _escaped)))


def backticks(code: str, at_least: int) -> str:
    """A delimiter that the code doesn't hold."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", code))])


def with_dollars(markdown: str) -> str:
    """Write the dollar signs of prose and formulas, escaped where one could pair with another in its paragraph."""
    return "\n".join(map(_with_dollars, re.split("(?<!  )\n", markdown)))


def _with_dollars(text: str) -> str:
    in_code = "$" in text and "`" in text
    opens_code = in_code and re.search("[]<]", text)  # a viewer would then show the rest of the code as markup
    text = text.replace(_PLAIN_DOLLAR, r"\$" if in_code or _TEX_DOLLAR in text else "$")
    return text.replace(_TEX_DOLLAR, r"\$" if opens_code else "$")


def _styled(runs: Sequence[Run], depth: int) -> str:
    groups = [(style, list(group)) for style, group in groupby(runs, lambda run: "".join(run.styles[depth:][:1]))]
    pieces: list[str] = []
    for number, (style, group) in enumerate(groups):
        text = "".join(run.text for run in group)
        if not style:
            piece = _with_formulas(text, _link_text if any(map(is_link, group[0].styles)) else _prose)
        elif style == IMAGE:
            piece = " ".join(_image(run.text) for run in group)
        elif style == FORMULA:
            piece = " ".join(_formula(run.text) for run in group)
        else:
            inner = _one_space(text.replace(LINE_BREAK, " ")) if style == CODE else _styled(group, depth + 1)
            before = pieces[-1][-1] if pieces else ""
            after = groups[number + 1][1][0].text[0] if number + 1 < len(groups) else ""
            piece = _wrapped(inner, style, before, after)
        _append(pieces, piece)
    return "".join(pieces)


def _wrapped(inner: str, style: str, before: str, after: str) -> str:
    """Spaces at the edges go outside the delimiters."""
    if not (core := inner.strip(f" {LINE_BREAK}")):
        return inner
    left, _, right = inner.partition(core)
    if style == CODE:
        fence, pad = backticks(core, 1), " " if "`" in core else ""
        core = f"{fence}{pad}{core}{pad}{fence}"
    elif is_link(style):
        core = f"[{core}]({style})"
    elif (left or core[0].isalnum() or not before.isalnum()) and (right or core[-1].isalnum() or not after.isalnum()):
        core = f"{style}{core}{style}"  # between a letter and punctuation, Markdown would show the delimiter itself
    return left + core + right


def _append(pieces: list[str], piece: str) -> None:
    """Add a piece so that it makes no new markup with the one before."""
    seam = pieces[-1][-1] + piece[:1] if pieces else ""
    if seam == "![":
        pieces[-1] = pieces[-1][:-1] + r"\!"
    elif seam in ("](", "]:"):
        piece = f"&#{ord(piece[0])};{piece[1:]}"
    elif seam == "``":
        piece = f" {piece}"
    elif seam == "  ":
        piece = piece[1:]
    if piece:
        pieces.append(piece)


def _with_formulas(text: str, escape: Callable[[str], str]) -> str:
    pieces, end = [], 0
    for found in TEX.finditer(text):
        pieces += [text[end : found.start()], found[0]]
        end = found.end()
    pieces.append(text[end:])
    pieces[::2] = map(escape, pieces[::2])
    pieces[1::2] = map(_formula, pieces[1::2])
    return "".join(pieces)


def _escaped(text: str) -> str:
    return _TAG_START.sub("&lt;", _SYNTAX.sub(r"\\\g<0>", text)).replace("$", _PLAIN_DOLLAR)


def _prose(text: str) -> str:
    return _escaped(_one_space(text))


def _link_text(text: str) -> str:
    return _LONE_BRACKET.sub(lambda found: found[1] or f"\\{found[0]}", _prose(text))


def _formula(tex: str) -> str:
    tex = _ACTIVE_IN_TEX.sub(r"\g<0> ", on_one_line(tex.replace(LINE_BREAK, "\n")))
    signs = {"$": _TEX_DOLLAR, "`": r"{\lq}"}  # a backtick would pair with that of some code
    return re.sub(r"\\.|[$`]", lambda found: signs.get(found[0], found[0]), tex)


def _image(text: str) -> str:
    url, _, description = text.partition(" ")
    return f"![{_link_text(description).strip()}]({url})"


def _one_space(text: str) -> str:
    return re.sub(r"\s+", " ", text)


def is_link(style: str) -> bool:
    return ":" in style
