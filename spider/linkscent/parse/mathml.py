"""Presentation MathML to TeX."""

import re
import unicodedata
from html import escape

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_DEPTH = 100

_LAYOUTS = {
    "mfrac": r"\frac{#1}{#2}",
    "mroot": r"\sqrt[#2]{#1}",
    "msub": "#1_{#2}",
    "msup": "#1^{#2}",
    "msubsup": "#1_{#2}^{#3}",
    "munder": r"\underset{#2}{#1}",
    "mover": r"\overset{#2}{#1}",
    "munderover": "#1_{#2}^{#3}",
}
_ACCENTS = {"^": "hat", "ˆ": "hat", "~": "tilde", "˜": "tilde", "˙": "dot", "¨": "ddot", "→": "vec", "\u20d7": "vec"}  # noqa: RUF001
_ACCENTS |= dict.fromkeys("¯‾―ˉ", "overline") | {"⏞": "overbrace"}
_FONTS = {"bold": "mathbf", "double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}
_FUNCTIONS = re.compile("(?:arc)?(?:sin|cos|tan)h?|cot|sec|csc|exp|log|ln|lim|max|min|sup|inf|det|dim|gcd|arg")
_TAKES_LIMITS = re.compile(r"\\(?:sum|prod|int|lim|max|min|sup|inf) ")
_NAMES = """αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho
σsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega
∑sum ∏prod ∫int ∮oint ∞infty ∂partial ∇nabla ±pm ∓mp ×times ÷div ⋅cdot ·cdot ∘circ ⊗otimes ⊕oplus ≤leq ≥geq ≠neq
≈approx ≡equiv ∼sim ∝propto ∈in ∉notin ⊂subset ⊆subseteq ∪cup ∩cap ∅emptyset ∀forall ∃exists ¬neg ∧wedge ∨vee →to
←leftarrow ⇒Rightarrow ⇔Leftrightarrow ↦mapsto …ldots ⋯cdots ⟨langle ⟩rangle ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil ‖Vert
ℓell ℏhbar \\backslash"""  # noqa: RUF001
_ESCAPES = {sign: f"\\{sign}" for sign in "{}$%#&_"}
_SYMBOLS = str.maketrans(
    {name[0]: f"\\{name[1:]} " for name in _NAMES.split()}
    | _ESCAPES
    | {"\N{MINUS SIGN}": "-", "\N{DIVIDES}": "|", "\N{PRIME}": "'"}
    | dict.fromkeys("\u2061\u2062\u2063\u2064", "")  # invisible operators
)
_TEXT = str.maketrans(_ESCAPES | {"\\": r"\textbackslash "})
_TOKENS = ("mi", "mn", "mo", "mtext", "ms")
_GROUPS = ("math", "mrow", "texatom", "mstyle", "msqrt", "mtable", "mtr", "mtd", *_LAYOUTS)
_HTML_ORDER = {"mroot": (2, 0), "mover": (1, 0), "munderover": (1, 2, 0)}
_GLYPH = re.compile(r'(?:data-c="|mjx-c)((?!D[89A-F]..\b)[0-9A-F]{2,5})\b')


def mathml_as_tex(math: LexborNode) -> str:
    return re.sub(r"(\\[A-Za-z]+) (?=[_^}])|\^\{('+)\}", r"\1\2", _tex(math, 0))


def mathjax_as_tex(math: LexborNode) -> str:
    """MathJax 3 may leave no text at all, but its SVG and its HTML name each MathML element and each glyph."""
    return mathml_as_tex(LexborHTMLParser(f"<math>{''.join(_drawn_elements(math, 0))}").css("math")[0])


def _drawn_elements(node: LexborNode, depth: int) -> list[str]:
    in_svg = node.attributes.get("data-mml-node")
    tag = (in_svg or node.tag or "").removeprefix("mjx-").lower()
    if tag in _TOKENS or depth > MAX_DEPTH:
        glyphs = "".join(chr(int(code, 16)) for code in _GLYPH.findall(node.html or "")) or node.text()
        text = re.sub("[\U0001d400-\U0001d7ff\u210e]", lambda styled: unicodedata.normalize("NFKC", styled[0]), glyphs)
        return [f"<{tag}>{escape(text)}</{tag}>"]
    parts = [part for child in node.iter() for part in _drawn_elements(child, depth + 1)]
    if tag == "munder" and node.parent and node.parent.tag == "mjx-box":  # the lower part of an munderover
        return parts
    if tag == "msqrt":
        parts = parts[:-1] if in_svg else parts[1:]  # less the root's sign
    elif (order := _order(node, tag, bool(in_svg))) and len(parts) > max(order):
        parts = [parts[at] for at in order]
    no_bar = tag == "mfrac" and (last := node.last_child) and (last.tag == "g" or "atop" in last.attributes)
    return [f"<{tag}{' linethickness=0' * bool(no_bar)}>{''.join(parts)}</{tag}>"] if tag in _GROUPS else parts


def _order(node: LexborNode, tag: str, in_svg: bool) -> tuple[int, ...]:
    """Where MathJax drew each of an element's children, if not in MathML's order."""
    if not in_svg:
        beside = node.attributes.get("limits") == "false"
        return (0, 2, 1) if tag == "msubsup" or beside else _HTML_ORDER.get(tag, ())
    last = node.last_child.attributes.get("transform") or "" if node.last_child else ""
    lower_is_last = tag in ("msubsup", "munderover") and re.search(r",\s*-", last)
    return (0, 2, 1) if lower_is_last else (0, 1) if tag == "mroot" else ()


def _tex(node: LexborNode, depth: int) -> str:
    tag = node.tag or ""
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    children = [child for child in node.iter() if child.is_element_node]
    if tag in _TOKENS or not children or depth > MAX_DEPTH:
        return _token(node)
    parts = [_tex(child, depth + 1) for child in children]
    if tag in _LAYOUTS and len(parts) == _LAYOUTS[tag].count("#"):
        return _layout(node, parts, children[1])
    if tag == "mfenced":
        left, right = (node.attributes.get(name, usual) or "" for name, usual in (("open", "("), ("close", ")")))
        return left.translate(_SYMBOLS) + ",".join(parts) + right.translate(_SYMBOLS)
    if tag == "mtable":
        return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
    row = (" & " if tag in ("mtr", "mlabeledtr") else "").join(parts)
    return rf"\sqrt{{{row}}}" if tag == "msqrt" else row


def _layout(node: LexborNode, parts: list[str], second: LexborNode) -> str:
    layout = _LAYOUTS[node.tag or ""]
    if node.tag == "mover" and second.tag == "mo" and (accent := _ACCENTS.get(second.text().strip())):
        layout = rf"\{accent}{{#1}}"
    elif node.tag == "munder" and _TAKES_LIMITS.fullmatch(parts[0]):
        layout = _LAYOUTS["msub"]
    elif re.fullmatch("0[a-z]*", node.attributes.get("linethickness") or ""):
        layout = r"{#1 \atop #2}"
    elif layout.startswith("#1") and not re.fullmatch(r".|\d+|\\\w+(?: |\{\w+\})", parts[0]):
        layout = "{#1}" + layout[2:]
    return re.sub(r"#(\d)", lambda place: parts[int(place[1]) - 1], layout)


def _token(node: LexborNode) -> str:
    text = node.text().strip()
    if node.tag == "mspace" or (node.tag == "mtext" and not text):
        return r"\,"
    if node.tag in ("mtext", "ms"):
        return rf"\text{{{node.text().translate(_TEXT)}}}"
    if _FUNCTIONS.fullmatch(text):
        return f"\\{text} "
    font = _FONTS.get(node.attributes.get("mathvariant") or "", "mathrm" if len(text) > 1 and text.isalpha() else "")
    return rf"\{font}{{{text.translate(_SYMBOLS)}}}" if font else text.translate(_SYMBOLS)
