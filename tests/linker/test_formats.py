import re

import pytest

from helpers import indexed, invoke, write_notes
from linkscent.api import Draft, DraftError
from linkscent.linker.formats import FORMATS
from linkscent.linker.formats.prose import Prose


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


class OrgFormat:
    suffixes, media_type = [".org"], "text/plain"

    def recognises(self, source):
        return source.startswith("#+")

    def read_prose(self, source):
        prose = Prose()
        for line in re.finditer(r"^[^#\n].*", source, re.MULTILINE):
            prose.add(line[0], *line.span(), linkable=True)
            prose.end_block(line.end())
            prose.block_ends.append((prose.length, line.end()))
        prose.finish()
        return prose

    def link_markup(self, href):
        return f"[[file:{href}][", "]]"

    def escape(self, text):
        return text.replace("]", ")")

    def paragraph(self, content, source, offset, newline):
        return f"{newline}- {content}"


def test_another_format_needs_only_an_entry_in_the_table(tmp_path, db, monkeypatch):
    monkeypatch.setitem(FORMATS, "org", OrgFormat())
    monkeypatch.chdir(notes := write_notes(tmp_path / "notes"))
    indexed(notes, db)
    text, linked = "#+TITLE: Bread\nA barn owl.", "#+TITLE: Bread\nA [[file:Barn%20owl.md][barn owl]]."
    assert invoke("link", "--db", str(db), input=text).stdout == linked
    assert invoke("link", "--db", str(db), "--type", "ORG", input="A barn owl.").stdout == linked.partition("\n")[2]
    trip = "Old locomotives pull freight trains on the railway."
    write_notes(notes, {"org/a.org": trip})
    invoke("link", "org", "--db", str(db), "--further-reading", "--in-place")
    related = "[[file:../Steam%20engines.md][Steam engines]]"
    assert (notes / "org" / "a.org").read_text() == f"{trip}\n- Further reading: {related}"
