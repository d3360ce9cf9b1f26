import pytest
from selectolax.lexbor import LexborHTMLParser

from linkscent.core.records import RawPage
from linkscent.parse.document import parse
from linkscent.parse.formulas import TEX, rewrite_notation
from linkscent.parse.html_to_markdown import as_markdown

SQUARE = "<msup><mi>x</mi><mn>2</mn></msup>"
ANNOTATED = f"<math><semantics>{SQUARE}<annotation encoding=application/x-tex>x^2</annotation></semantics></math>"
KATEX = f"<span class=katex><span class=katex-mathml>{ANNOTATED}</span><span class=katex-html>x2</span></span>"
SVG = """<mjx-container><svg><g data-mml-node=math><g data-mml-node=msubsup><g data-mml-node=mi><use data-c=1D465 /></g>
<g data-mml-node=mn transform="translate(6,4)"><use data-c=32 /></g><g data-mml-node=mn transform="translate(6,-2)"><use
data-c=31 /></g></g></g></svg></mjx-container>"""


def both(html):
    page = RawPage("https://a.example/", f"<p>So {html} it is.".encode())
    return [text.removeprefix("So ").removesuffix(" it is.") for text in (parse(page).text, as_markdown(page))]


@pytest.mark.parametrize(
    ("html", "tex"),
    [
        (KATEX, "$x^2$"),
        (f"<span class=katex-display>{KATEX}</span>", "$$x^2$$"),
        (
            f"<span class=MathJax_Preview>x2</span><span class=MathJax>x2<math>{SQUARE}</math></span>"
            "<script type='math/tex; mode=display'>% <![CDATA[\nx^2 %]]></script>",
            "$$x^2$$",
        ),
        (f"<script type=math/mml><math>{SQUARE}</math></script>", "$x^{2}$"),
        (f"<mjx-container><svg></svg><mjx-assistive-mml><math>{SQUARE}</math></mjx-container>", "$x^{2}$"),
        ("<mjx-container display=true><mjx-math data-latex=x^2>x2</mjx-math></mjx-container>", "$$x^2$$"),
        (SVG, "$x_{1}^{2}$"),
        (
            "<mjx-container><mjx-math><mjx-msqrt><mjx-surd><mjx-mo class=mjx-c221A></mjx-surd>"
            "<mjx-mi><mjx-c class=mjx-c1D6FC></mjx-container>",
            r"$\sqrt{\alpha}$",
        ),
        (r"<span class=mwe-math-element><math alttext='{\displaystyle x^2}'></math><img alt=x^2></span>", "$x^2$"),
        ("<img class=latex src=/a alt='x^2'>", "$x^2$"),
        ("<img class=math src=/a alt='$x^2$'>", "$x^2$"),
        ("<span class='math inline'>x^2</span>", "$x^2$"),
        (r"<span class='math inline'>\(x^2\)</span>", r"\(x^2\)"),
        (
            "<math><munder><mo>∑</mo><mi>k</mi></munder><mfrac><mover><mi>θ</mi><mo>^</mo></mover><mroot><mi>sin</mi>"
            "<mn>3</mn></mroot></mfrac><mfenced><mi mathvariant=bold>v</mi><mtext>5% off</mtext></mfenced></math>",
            r"$\sum_{k}\frac{\hat{\theta}}{\sqrt[3]{\sin}}(\mathbf{v},\text{5\% off})$",
        ),
        ("<math>" + "<mrow>" * 2000 + "x</math>", "$x$"),
        ("10<sup>2</sup>, 2<sup>n + 1</sup>, x<sub>i</sub>, CO<sub>2</sub>", "10^2, 2^(n + 1), x_i, CO2"),
        ("the 2<sup>nd</sup> Owl<sup>®</sup>, 2<sup>e</sup>", "the 2nd Owl®, 2e"),
        ("<ruby>漢<rp>(<rt>kan<rp>)</ruby>字", "漢字"),
        ("<span aria-hidden=true>3 km</span> <span class=sr-only>three kilometres</span>", "3 km"),
        ("owl<span class=sr-only>owl</span>, 4<span class=sr-only>stars</span>", "owl, 4 stars"),
        ("owl<span class=tooltiptext>a bird</span>s<span class=sidenote>Not all.</span>", "owls (Not all.)"),
        ("<span role=tooltip aria-label='a bird'>owl</span><span role=tooltip>a bird</span>", "owl"),
        ("<del>10</del><ins>8</ins>", "~~10~~ 8"),
    ],
    ids=lambda value: value[:20],
)
def test_text_and_markdown_have_it_once(html, tex):
    assert both(html) == [tex, tex]
    rewrite_notation(tree := LexborHTMLParser(f"<p>{html}"))
    rewrite_notation(again := LexborHTMLParser(tree.html))
    assert again.body.text() == tree.body.text()


@pytest.mark.parametrize(
    "html",
    [
        "10<sup><a href=#n>2</a></sup>",
        "10<a href=#n class=footnote-ref><sup>2</sup></a>",
        "10<a href=#n role=doc-noteref>2</a>",
    ],
)
def test_a_footnote_marker_is_no_exponent(html):
    text, markdown = both(html)
    assert (text, markdown.replace("(https://a.example/#n)", "")) == ("10[2]", "10[[2]]")


def test_a_picture_that_is_only_named_after_latex_is_no_formula():
    assert both("<img src=/learn-latex.png alt=Logo>")[1] == "![Logo](https://a.example/learn-latex.png)"


@pytest.mark.parametrize("opening", [r"\(", r"\[", r"\begin{align}", "$1 ", "$ "])
def test_a_long_text_of_unclosed_formulas_is_read(opening):
    assert not TEX.search(opening * 30_000)
