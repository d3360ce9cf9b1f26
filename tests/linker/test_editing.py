"""Adding links changes nothing else."""

import errno
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from linkscent.api import Draft, DraftError, Suggestion, add_links, diff
from linkscent.linker.edits import href_between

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


@settings(max_examples=300)
@given(documents(MARKDOWN))
def test_markdown_renders_as_before_but_for_the_new_links(link, text):
    linked = link(text, threshold=0.05)
    assert is_within(text, linked)
    rendered = RENDERER.render(linked)
    assert without_new_links(rendered) == RENDERER.render(text)
    assert len(re.findall(r'<a href="[^"]*\.md', rendered)) == linked.count(".md")


@settings(max_examples=300)
@given(documents(HTML))
def test_html_reads_as_before_and_links_stay_out_of_protected_elements(link, text):
    linked = link(text, html=True, threshold=0.05)
    assert without_new_links(linked) == text
    before, after = LexborHTMLParser(text), LexborHTMLParser(linked)
    assert after.text() == before.text()
    assert len(after.css('a[href*=".md"]')) == linked.count(".md")
    assert not after.css(':is(a, code, pre, h2, button, nav) a[href*=".md"]')


@settings(max_examples=300)
@given(st.data(), st.booleans(), st.booleans(), st.sampled_from([{}, {"density": 5}, {"further_reading": True}]))
def test_a_second_run_adds_nothing(link, data, html, wiki_links, options):
    text = data.draw(documents(HTML if html else MARKDOWN))
    once = link(text, html, wiki_links, threshold=0.3, **options)
    assert is_within(text, once)
    assert link(once, html, wiki_links, threshold=0.3, **options) == once


@pytest.mark.parametrize(
    "template",
    [
        "`a {} b`", "```\n{}\n```", "    {}", "$a {} b$", "$$\n\n{}\n\n$$", "\\( {} \\)", "# A {}", "A {}\n===",
        "---\ntitle: A {}\n---\nText", "+++\ntitle = 'A {}'\n+++\nText", "[a {}](x)", "![a {}](x)", "[[x|a {}]]",
        "![[a {} b]]", '[a](x "a {}")', "[r]: x 'a {}'", "https://a.example/{}", "a-{}@a.example", "#{}",
        "<kbd>a {}</kbd>", "<div>\na {}\n</div>", "<!-- {} -->", "%% {} %%", "[^{}]",
        "{{{{ {} }}}}", "| {} |\n|---|\n| x |", "!{}",
        "%%\na\n\nb {} c\n%%", "a %% 5% of {} %%", "a\n$$\nb\n\nc {} d\n$$", "- a\n  $$\n  b\n  + c {} d\n  $$",
        "a <!-- b\n\nc {} d -->", "{{% highlight c %}}\n\na {} b\n\n{{% endhighlight %}}", "<%* a\n\nb {} c %>",
        "a <pre>b {} c</pre>", "a <script>b {} c</script>", "<code>\n\n{}\n\n</code>", '<a href="x">\n\n{}\n\n</a>',
        "---\n- a {}\n---", "+++\n[p]\na = 'b {} c'\n+++", '{{\n"a": "b {} c",\n\n"d": 1\n}}',
        "|a|b|\n|-|-|\n|c||{}", "Title: A {}\nDate: 2020", "\\[\na\n\nb {} c\n\\]",
        '=== "A {} b"', "a\n:::note A {} b\nc\n:::", "export const a = 'b {} c'", "[[a [b] c|d {} e]]",
    ],
)  # fmt: skip
def test_what_markdown_leaves_alone(link, template):
    text = template.format("Bread")
    assert link(f"{text}\n\nFresh Bread.", threshold=0) == f"{text}\n\nFresh [Bread](bread.md)."


@pytest.mark.parametrize(
    ("text", "linked"),
    [
        ("A **barn owl**.", "A **[barn owl](Barn%20owl.md)**."),
        ("A _barn owl_, $5 and $6.", "A _[barn owl](Barn%20owl.md)_, $5 and $6."),
        ("> - A barn\r\n>   owl  \r\n", "> - A [barn\r\n>   owl](Barn%20owl.md)  \r\n"),
        ("A ==barn owl==.", "A ==[barn owl](Barn%20owl.md)==."),
        ("Type `%%`, a barn owl, `%%`.", "Type `%%`, a [barn owl](Barn%20owl.md), `%%`."),
        ("```\n%%\n```\nA barn owl %% a %%", "```\n%%\n```\nA [barn owl](Barn%20owl.md) %% a %%"),
        ("Use %% here\n\nA barn owl\n\nand %%", "Use %% here\n\nA [barn owl](Barn%20owl.md)\n\nand %%"),
        ("Dear, $$\n\nA barn owl\n\n$$a$$", "Dear, $$\n\nA [barn owl](Barn%20owl.md)\n\n$$a$$"),
        ("- " * 12 + "a\n\nA barn owl", "- " * 12 + "a\n\nA [barn owl](Barn%20owl.md)"),
        ("$```$ a barn owl ```", "$```$ a barn owl ```"),
        ("At Café Zebulon", "At [Café Zebulon](odd/Q&A%20%5Bold%5D%20%7C%2050%25%20%28v2%29.md)"),
    ],
)
def test_where_markdown_is_linked(link, text, linked):
    assert link(text) == linked


@pytest.mark.parametrize("piece", ["$$ a\n\n", "a <!-- b\n\n", "a word [1] or <i>two</i> < [[three]]\n"])
def test_long_documents_of_awkward_markup_are_read(piece):
    assert Draft(piece * 4000 + "\nThe end.").prose.text.endswith("The end.\n\n")


def test_a_paragraph_that_would_take_quadratic_time_is_refused(link):
    with pytest.raises(DraftError, match=r"The input has too many unclosed .* at line 3"):
        link("a\n\n" + "[" * 40_000)


def test_wiki_links_keep_tables_whole_and_fall_back_for_names_they_cannot_hold(link):
    table = "| a | b |\n|---|---|\n| {} | x |\n\n{} at {}."
    linked = link(table.format("barn owls", "Project Falcon", "Café Zebulon"), wiki_links=True)
    assert linked.startswith(
        table.format("[[Barn owl\\|barn owls]]", "[[Project Falcon]]", "[Café Zebulon](odd/Q&A%20%5B")[:-1]
    )
    assert (
        link("The bird has a facial disc.", wiki_links=True) == "The bird has a [[Barn owl#Facial disc|facial disc]]."
    )


def test_html_links_span_entities_and_skip_furniture_and_maths(link):
    page = '<title>Bread</title><nav>Bread <a href="bread.md">x</a></nav><span class=math>Bread</span> \\(Bread\\)'
    page += "<table> Bread </table><code><h2></code> Bread </h3><p>{}, {}"
    linked = link(page.format("Bread", "Caf&eacute; Zebulon"), html=True)
    href = "odd/Q&amp;A%20%5Bold%5D%20%7C%2050%25%20%28v2%29.md"
    assert linked == page.format('<a href="bread.md">Bread</a>', f'<a href="{href}">Caf&eacute; Zebulon</a>')


@pytest.mark.parametrize(
    "before",
    ['<p class="math">Bread', "<ul><li class=highlight>Bread<li>a</ul>", '<main class="has-math no-highlight">'],
)
def test_html_is_linked_after_an_element_that_ends_unclosed_and_inside_one_that_only_mentions_maths(link, before):
    assert link(f"{before}<p>Fresh Bread", html=True) == f'{before}<p>Fresh <a href="bread.md">Bread</a>'


def test_html_links_start_from_the_declared_base(link):
    linked = link('<base href="sci/"><p>A barn owl', html=True)
    assert linked == '<base href="sci/"><p>A <a href="../Barn%20owl.md">barn owl</a>'
    assert link(linked, html=True) == linked


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_html_with_no_name_is_recognised(encoding):
    assert Draft.decode("<!-- saved -->\n<!DOCTYPE html><p>a".encode(encoding)).html
    assert not Draft.decode("<!-- saved -->\n<header>a</header>\n\n# b".encode(encoding)).html


@pytest.mark.parametrize("html", [False, True])
def test_a_crawled_title_stays_text(html):
    title = "<script>](x) *a* `b` {{ c }} é"
    draft = replace(Draft("x", html), encoding="ascii")
    linked = add_links(draft, [Suggestion(1, 1, "", "u", 1, title, "u")])
    tree = LexborHTMLParser(linked if html else RENDERER.render(linked))
    assert [(node.text(), node.attributes["href"]) for node in tree.css("a")] == [(title, "u")]
    assert linked.isascii()
    assert "{{" not in linked


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_saving_keeps_the_encoding_the_line_ends_and_the_mode(linker, tmp_path, encoding, newline):
    path = tmp_path / "a.md"
    template = "The naïve “waiter” in the café  \n\n\tcode\n\nsaw a {}".replace("\n", newline)
    path.write_bytes(template.format("barn owl").encode(encoding))
    path.chmod(0o640)
    (tmp_path / "alias.md").symlink_to(path)
    draft = Draft.read(tmp_path / "alias.md")
    [owl] = linker.suggest(draft)
    draft.save(add_links(draft, [owl]))
    assert path.read_bytes() == template.format(f"[barn owl]({owl.href})").encode(encoding)
    assert (path.stat().st_mode & 0o777, sorted(entry.name for entry in tmp_path.iterdir())) == (
        0o640,
        ["a.md", "alias.md"],
    )


@pytest.mark.skipif(os.name != "posix", reason="needs file owners")
def test_saving_keeps_the_owner_and_moves_the_time_on(tmp_path):
    path = tmp_path / "a.md"
    path.write_text("old")
    owner = (1, 1) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    os.chown(path, *owner)
    os.utime(path, (0, 0))
    Draft.read(path).save("new")
    assert (path.stat().st_uid, path.stat().st_gid) == owner
    assert path.stat().st_mtime > 0


@pytest.fixture
def hard_linked(tmp_path):
    (tmp_path / "a.md").write_text("old text")
    (tmp_path / "b.md").hardlink_to(tmp_path / "a.md")
    return Draft.read(tmp_path / "a.md")


def texts_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("text", ["new", "new and longer"])
def test_saving_keeps_hard_links_together(hard_linked, tmp_path, text):
    hard_linked.save(text)
    assert texts_in(tmp_path) == {"a.md": text, "b.md": text}
    assert (tmp_path / "a.md").samefile(tmp_path / "b.md")


@pytest.mark.parametrize("room", [4, 12], ids=["for no copy", "for the copy alone"])
def test_a_hard_linked_file_keeps_its_text_when_there_is_no_room(hard_linked, tmp_path, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(DraftError, match="Can't save"):
            hard_linked.save("new and far longer")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert texts_in(tmp_path) == {"a.md": "old text", "b.md": "old text"}


def test_the_copy_of_a_hard_linked_file_outlasts_a_failing_disk(hard_linked, tmp_path, monkeypatch):
    def fsync(descriptor):
        if os.fstat(descriptor).st_ino == hard_linked.path.stat().st_ino:
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fsync)
    for message in ("Its text is safe in", "once interrupted"):
        with pytest.raises(DraftError, match=message):
            hard_linked.save("new")
        assert texts_in(tmp_path)["a.md.linkscent-backup"] == "old text"


def test_a_hard_linked_file_edited_meanwhile_is_not_overwritten(hard_linked, tmp_path):
    (tmp_path / "b.md").write_text("newer")
    with pytest.raises(DraftError, match="changed while"):
        hard_linked.save("linked")
    assert texts_in(tmp_path) == {"a.md": "newer", "b.md": "newer"}


@pytest.mark.parametrize(
    ("base", "url", "href"),
    [
        ("file:///C:/a/b.md", "file:///D:/a/c%20d.md", "file:///D:/a/c%20d.md"),
        ("file:///C:/a/b.md", "file:///c:/d/e.md", "../d/e.md"),
        ("file:///C:/a/b.md", "file://host/share/c.md", "file://host/share/c.md"),
        ("file://host/share/a.md", "file:///C:/b.md", "file:///C:/b.md"),
        ("file://host/share/a.md", "file://host/other/b.md", "file://host/other/b.md"),
        ("file://host/share/a.md", "file://other/share/b.md", "file://other/share/b.md"),
        ("file://host/share/a/b.md", "file://HOST/Share/c.md", "../c.md"),
        ("file:///a/b.md", "file:///c/d:e.md", "../c/d%3Ae.md"),
        ("file:///a/b.md", "http://[::1]:8000/[a]", "http://[::1]:8000/%5Ba%5D"),
    ],
)
def test_a_path_is_relative_only_within_a_drive_or_share(base, url, href):
    assert href_between(base, url, "") == href


def test_a_file_edited_meanwhile_is_not_overwritten(tmp_path):
    (tmp_path / "a.md").write_text("old")
    draft = Draft.read(tmp_path / "a.md")
    (tmp_path / "a.md").write_text("newer")
    with pytest.raises(DraftError, match="changed while"):
        draft.save("linked")
    assert (tmp_path / "a.md").read_text() == "newer"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"\x89PNG\r\n\x1a\n\0", "binary"),
        (b"\xef\xbb\xbfcaf\xe9", "not valid utf-8"),
        (b"x" * 2**25, "16 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_are_named(body, cause):
    with pytest.raises(DraftError, match=f"a.md is .*{cause}"):
        Draft.decode(body, "a.md")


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
