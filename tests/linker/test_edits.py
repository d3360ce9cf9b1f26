"""Adding links changes nothing else."""

import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from linkscent.api import Draft, Suggestion, add_links, diff

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PHRASES = ["barn owl", "Tyto alba", "bread", "Project Falcon", "steam engines", "Café Zebulon", "barn\nowl", "Mercury"]
MARKDOWN = [
    *" " * 12,
    *"\n\n\n*_`[]()!\\|<>#&$.,:-x\t",
    "\r\n",
    "\n\n",
    "**",
    "~~",
    "```",
    "\n> ",
    "\n- ",
    "\n1. ",
    "\n    ",
    "\n# ",
    "\n---\n",
    "%%",
    "$$",
    "==",
]
MARKDOWN += [
    "[a](b)",
    "![a](b)",
    "](c)",
    "[[",
    "]]",
    "<b>",
    "<code>",
    "</code>",
    "&amp;",
    "http://a.example/",
    "\n|a|b|\n|-|-|\n|",
    "\n\n[r]: u\n\n",
    "[r]",
]
TAGS = ["p", "b", "a href=x", "code", "pre", "h2", "div", "li", "td", "script", "textarea", "button", "nav"]
HTML = [*" " * 10, *"\n<>&\"'.", "\r\n", "<!--", "-->", "&eacute;", "<br>", '<img alt="', '">', "<table>"]
HTML += [f"<{tag}>" for tag in TAGS] + [f"</{tag.split()[0]}>" for tag in TAGS]


def documents(pieces):
    phrases = st.sampled_from([*PHRASES, *(f" {phrase} " for phrase in PHRASES)])
    return st.lists(phrases | st.sampled_from(pieces) | st.sampled_from(pieces), min_size=4, max_size=30).map("".join)


def is_within(text, longer):
    rest = iter(longer)
    return all(char in rest for char in text)


def without_new_links(html):
    return re.sub(r'<a href="[^"]*\.md(?:#[^"]*)?">(.*?)</a>', r"\1", html, flags=re.DOTALL)


@given(documents(MARKDOWN))
def test_markdown_renders_as_before_but_for_the_new_links(link, text):
    linked = link(text, threshold=0.05)
    assert is_within(text, linked)
    rendered = RENDERER.render(linked)
    assert without_new_links(rendered) == RENDERER.render(text)
    assert len(re.findall(r'<a href="[^"]*\.md', rendered)) == linked.count(".md")


@given(documents(HTML))
def test_html_reads_as_before_and_links_stay_out_of_protected_elements(link, text):
    linked = link(text, html=True, threshold=0.05)
    assert without_new_links(linked) == text
    before, after = LexborHTMLParser(text), LexborHTMLParser(linked)
    assert after.text() == before.text()
    assert len(after.css('a[href*=".md"]')) == linked.count(".md")
    assert not after.css(':is(a, code, pre, h2, button, nav) a[href*=".md"]')


@given(st.data(), st.booleans(), st.booleans(), st.sampled_from([{}, {"density": 5}, {"further_reading": True}]))
def test_a_second_run_adds_nothing(link, data, html, wiki_links, options):
    text = data.draw(documents(HTML if html else MARKDOWN))
    once = link(text, html, wiki_links, threshold=0.3, **options)
    assert is_within(text, once)
    assert link(once, html, wiki_links, threshold=0.3, **options) == once


@pytest.mark.parametrize("html", [False, True])
def test_a_crawled_title_stays_text(html):
    title = "<script>](x) *a* `b` {{ c }} é"
    draft = Draft("x", html)
    draft.encoding = "ascii"
    linked = add_links(draft, [Suggestion(1, 1, "", "u", 1, title, "u")])
    tree = LexborHTMLParser(linked if html else RENDERER.render(linked))
    assert [(node.text(), node.attributes["href"]) for node in tree.css("a")] == [(title, "u")]
    assert linked.isascii()
    assert "{{" not in linked


@pytest.mark.skipif(not shutil.which("patch"), reason="needs the patch program")
@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_patch_applies_the_diff(linker, tmp_path, monkeypatch, start, newline):
    monkeypatch.chdir(tmp_path)
    lines = [
        "A barn owl.",
        *["", "Old locomotives pull freight trains on the railway."] * 6,
        "",
        "Bread for Project Falcon",
    ]
    (tmp_path / "a b.md").write_bytes((start + newline.join(lines)).encode())
    draft = Draft.read("a b.md")
    links = linker.suggest(draft, further_reading=True)
    assert len(links) == 4
    subprocess.run(["patch", "-p0", "--binary", "--fuzz=0"], input=diff(draft, links), check=True)
    assert (tmp_path / "a b.md").read_bytes() == draft.encode(add_links(draft, links))
