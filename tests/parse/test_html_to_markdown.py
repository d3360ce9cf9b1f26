import random

import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from selectolax.lexbor import LexborHTMLParser

from linkscent.core.records import MARKDOWN, PLAIN, RawPage
from linkscent.parse.html_to_markdown import as_markdown

A = "https://a.example"
PLAIN_VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TEX_VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(dollarmath_plugin, double_inline=True)
PLAIN_VIEWER.validateLink = TEX_VIEWER.validateLink = lambda _: True


def markdown(html, **options):
    return as_markdown(RawPage(f"{A}/", html.encode()), **options)


@pytest.mark.parametrize(
    "text",
    [
        r"The count is $\sum_{k=0}^{\infty} r_k$ owls.",
        r"$$a_1 * b_1 * \{c\} \\ [d](e)$$",
        r"So \(x_i^*\) and \[ y_* = \left[ z \right] \] hold.",
        r"\begin{align*} a_1 &= \begin{cases} b \\ c \end{cases} \end{align*}",
        r"If $ a_1 * b $ and $0<x<1$, the $n$th is log$_2$.",
        "It costs $5 and $10, or US$20 [1], if a < b & c | d.",
    ],
)
def test_tex_and_prices_come_out_as_they_went_in(text):
    assert markdown(f"<p>{text.replace('&', '&amp;').replace('<', '&lt;')}") == text
    assert as_markdown(RawPage(f"{A}/", text.encode(), PLAIN)) == text
    assert as_markdown(RawPage(f"{A}/", text.encode(), MARKDOWN)) == text


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("$5 *or* $10", r"$5 \*or\* $10"),
        ("$5 for $x$", r"\$5 for $x$"),
        ("$ a_1 $b <code>$&lt;i&gt;</code>", r"\$ a_1 \$b `$<i>`"),
        ("$$a$$ holds", "$$a$$  \nholds"),
        ("$$a % why\n+ b <br>- 5\\%$$", r"$$a + b - 5\%$$"),
        ("$&lt;img src=x onerror=y&gt;$", "$< img src=x onerror=y>$"),
        ("<b>a </b><b>b<i>c</i></b> <b>(d)</b>e<i></i>", "**a b*c*** (d)e"),
        ("<code>a</code><code>`b</code> <code><a href=/c>c</a></code>", f"`` a`b `` [`c`]({A}/c)"),
        ("Go!<a href='/a(b'>c]</a><img src=/i alt=d>", rf"Go\![c\]]({A}/a\(b)![d]({A}/i)"),
        ("a<br>- b<br><br>c", "a  \n\\- b\n\nc"),
        ("<a href=/a><h2>1. T</h2>b</a><h3>2. C #</h3>", f"## [1. T]({A}/a)\n\n[b]({A}/a)\n\n### 2. C \\#"),
        ("<ol start=9><li>a<ul><li>b</ul><li>c</li><ol><li>d</ol></ol>", "9. a\n   - b\n10. c\n    1. d"),
        ("<dl><div><dt>a<dd>b<dl><dt>c<dd>d</dl></div><dt>e</dl>", "- a\n\n  b\n  - c\n\n    d\n- e"),
        (
            "<table><caption>T</caption><tr><th colspan=2>a<th>b<tr><td rowspan=2>$|x|$<td><p>c<p>d<td>-1<tr><td>e",
            "T\n\n| a |  | b |\n| --- | --- | --- |\n| $\\|x\\|$ | c<br>d | -1 |\n|  | e |",
        ),
        ("<table><tr><th>a<th>b<tr><td>c<td><pre>d\n\n e</pre>", "- a\n\n  b\n- c\n\n  ```\n  d\n\n   e\n  ```"),
        ("<blockquote><b><pre>```\n\n$a</pre>", "> ````\n> ```\n>\n> $a\n> ````"),
        ("<ul><li>" * 200 + "<span>" * 2000 + "a", "- " * 16 + "a"),
    ],
    ids=lambda value: value[:20],
)
def test_structure(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(
    "html",
    [
        "<pre><pre class=playground><code class=language-c><span class=boring>a\n</span>\n  b</code></pre></pre>",
        "<div class=highlight-c><div><pre><span class=linenos>1</span>a\n\n<span class=linenos>3</span>  b</pre>",
        "<table><td class=gutter><pre>1\n2\n3</pre><td><pre data-lang=c>a\n\n  b</pre></table><button>Copy</button>",
        "<table class=lang-c><tr><td class=js-line-number>1<td>a<tr><td><td>\n<tr><td class=lineno>3<td>  b",
        "<pre class='brush: c'><button>Run</button><div>a</div><div><br></div><div>&nbsp; b</div></pre>",
        "<code class=language-c>a<br><br>&nbsp;&nbsp;b</code>",
    ],
)
def test_a_code_block_has_its_code_and_language_and_nothing_else(html):
    assert markdown(html) == "```c\na\n\n  b\n```"


def test_addresses_can_be_left_out():
    assert markdown("<p>See <a href=/a><b>owls</b></a><img src=/i alt=b>.", links=False) == "See **owls**."


TEXTS = r"""&lt;img&#32;src=x&#32;onerror=y&gt; &lt;b&gt; &lt; &gt; &lt;!-- &lt;js:a&gt;
[a](js:b) [a]:&#32;js:b [a] [ ] ( (js:b) : ! ` ``` ~~~ $ $ $$ \( \) \[ \] \ | - 1. # * _ a a
&#32; &#10; &#10;&#10; &amp;lt; &#9; % " \($\) <code>$&lt;b&gt;</code>"""
TAGS = """p pre code code b i del br h2 ul ol li dl dt dd blockquote table tr td th hr sup math"""
PIECES = [*TEXTS.split() * 2, *(f"<{end}{tag}>" for tag in TAGS.split() for end in ("", "", "/"))]
PIECES += ["<a href='/`$(#<b> `'>", "<a href=js:a>", "</a>", "<img src=/i alt='`]<b>$'>", "<span data-formula>"]


@pytest.mark.parametrize("seed", range(2))
def test_no_page_makes_a_tag_or_a_foreign_link_in_a_viewer(seed):
    rng = random.Random(seed)
    for _ in range(150):
        html = "".join(rng.choices(PIECES, k=rng.randint(2, 30)))
        for text in (markdown(html), as_markdown(RawPage(f"{A}/", LexborHTMLParser(html).text().encode(), PLAIN))):
            for viewer in (PLAIN_VIEWER, TEX_VIEWER):
                tokens = [token for block in viewer.parse(text) for token in (block, *(block.children or ()))]
                assert {token.content for token in tokens if token.type.startswith("html_")} <= {"<br>"}, html
                assert not [token for token in tokens if token.attrs.get("href", "").startswith("js:")], html
