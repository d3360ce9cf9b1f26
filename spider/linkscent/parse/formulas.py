"""Formulas as TeX: finding it in text, and getting it back from what KaTeX, MathJax and others make of it."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.parse.annotations import rewrite_annotations
from linkscent.parse.mathml import mathjax_as_tex, mathml_as_tex

# No branch reads past another opening of its own kind, or past a few nested environments, so the time is linear.
TEX = re.compile(
    r"""(?=[$\\])(?<!\\)(?:
        \$\$ (?:[^$\\]|\\.|\$(?!\$))++ \$\$
      | (?<![0-9A-Za-z$]) \$ (?!\s) (?:[^$\\]|\\.)++ (?<!\s) \$ (?!\d)  # as in Pandoc, which rules out prices
      | \$ (?!\s?\d) (?=[^$]*[\\^_=]) (?:[^$\\]|\\.)++ \$ (?!\d)  # spaced otherwise, but plainly TeX
      | \\\( (?:[^\\]|\\[^()])++ \\\)
      | \\\[ (?:[^\\]|\\[^][])++ \\\]
      | \\begin\{([A-Za-z]+\*?)\} (?:(?:(?!\\begin|\\end\{\1\}).)++ | \\begin(?!\{\1\})){1,60}+ \\end\{\1\}
    )""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT = re.compile(r"(\\.)|%[^\n]*(\n?)")
_STYLE = re.compile(r"^\{\\(?:display|text)style (.*)\}$")  # which MediaWiki puts around every formula
_RENDERED = """math, mjx-container, script[type^="math/"], div.math > p > img,
span:is(.katex-display, .katex, .mwe-math-element, .MathJax, .MathJax_CHTML, .MathJax_SVG, .math.inline, .math.display),
img:is(.math, .latex, .tex, [class*="mwe-math"], [src*="latex.php?"], [src*=".latex?"])"""
_DISPLAYED = """.katex-display, [display=block], [display=true], [type*="mode=display"], .math.display, div.math img,
.mwe-math-fallback-image-display"""


def rewrite_notation(tree: LexborHTMLParser) -> None:
    """Rewrite formulas and annotations so that the tree's text reads right.

    A formula becomes a `<span data-formula>` that holds its TeX, with delimiters. A second call changes nothing.
    """
    if tree.css_first(_RENDERED):
        _rewrite_formulas(tree)
    rewrite_annotations(tree)


def on_one_line(tex: str) -> str:
    """A comment is dropped, since it would swallow the lines after it."""
    return " ".join(_COMMENT.sub(lambda found: "" if found[2] else found[0], tex).split())


def _rewrite_formulas(tree: LexborHTMLParser) -> None:
    for script in tree.css('script[type^="math/"]'):
        _drop_rendering_before(script)
    done: set[int] = set()
    for node in tree.css(_RENDERED):
        if node.mem_id not in done and (tex := on_one_line(_source(node))):
            done.update(inner.mem_id for inner in node.css(_RENDERED))
            if node.css_first('[class*="mwe-math"]'):
                tex = _STYLE.sub(r"\1", tex).strip() or tex
            tex += "{}" if (len(tex) - len(tex.rstrip("\\"))) % 2 else ""  # or it would escape the delimiter
            delimiter = "" if TEX.fullmatch(tex) and tex[1] != "b" else "$$" if node.css_first(_DISPLAYED) else "$"
            formula = tree.create_node("span")
            formula.attrs["data-formula"] = ""
            formula.insert_child(f"{delimiter}{tex}{delimiter}")
            node.insert_before(formula)
            node.decompose(recursive=False)


def _drop_rendering_before(script: LexborNode) -> None:
    """MathJax 2 keeps the source in a script, after a preview and the rendered formula."""
    while (node := script.prev) and node.is_element_node:
        if node.tag != "noscript" and not (node.attributes.get("class") or "").startswith(("MathJax", "MJX", "mjx-")):
            break
        node.decompose(recursive=False)


def _source(node: LexborNode) -> str:
    """The formula's TeX, or nothing if the page doesn't have it."""
    if node.tag == "script":
        if "mml" not in (node.attributes["type"] or ""):
            return re.sub(r"%\s*<!\[CDATA\[|%\s*\]\]>", "", node.text())
        node = LexborHTMLParser(node.text()).body or node
    for selector, attribute in (
        ('annotation[encoding*="tex" i]:not([encoding^=text])', ""),
        ("math[alttext]", "alttext"),
        (":is(mjx-math, [data-mml-node=math])[data-latex]", "data-latex"),
    ):
        if (found := node.css_first(selector)) and (tex := found.attributes[attribute] if attribute else found.text()):
            return tex
    if math := node.css_first("math"):
        return mathml_as_tex(math)
    if drawn := node.css_first("mjx-math, [data-mml-node=math]"):
        return mathjax_as_tex(drawn)
    if image := node.css_first("img[alt]"):
        return image.attributes["alt"] or ""
    is_bare_tex = node.css_first("span.math") == node and not any(node.iter())  # as Pandoc leaves it for KaTeX
    return node.text() if is_bare_tex else ""
