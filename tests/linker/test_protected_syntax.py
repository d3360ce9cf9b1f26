"""What site generators and note apps add to Markdown and HTML is left alone. `§` stands for a phrase to link."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkscent.api import Draft
from linkscent.core.records import HTML, RawPage
from linkscent.linker.formats import FORMATS
from linkscent.parse.document import parse
from linkscent.parse.html_to_markdown import as_markdown

FRONT_MATTER = [
    "---\ntitle: A § b\n---", "---\ntitle: A: § b\n...", "+++\ntitle = 'A § b'\n+++", '{\n"title": "A § b"\n}',
    '{"title": "A § b"}', "\n---\n\n- a § b\n---", "\ufeff---\na: b § c\n---", ';;;\n{"a": "b § c"}\n;;;',
]  # fmt: skip
TEMPLATES = [
    '{{< figure\n  caption="a § b"\n\n  alt="c § d" >}}', '{{< a b="c }} § d" >}}', "{{< a b=`c\n\n}} § d` >}}",
    "{{< highlight sh >}}\na § b\n\nc § d\n{{< /highlight >}}", "{{% a %}}\n\nb § c\n\n{{% /a %}}",
    "{{<a/b>}}{{<a/b>}}c{{</a/b>}} d § e {{</a/b>}}", "{{< a >}}{{< a />}} b § c {{< /a >}}",
    "{{/* it's a }} § b */}}", "{{ f({'a': {'b': 1}}, § ) }}", '{% include a b="c %} § d"\n\n e="f § g" %}',
    "{% capture a %}\n\nb § c\n\n{% endcapture %}", "{%- raw -%} a § b {%- endraw -%}", "{# a\n\nb § c #}",
    '{% mermaid(a="b") %}\n\nc § d\n\n{% end %}', "{% block title %}A § b{% endblock %}", "{% a %} b § c {% /a %}",
    '{{ define "title" }}{{ if a }}b{{ end }} c § d{{ end }}', "<% a\n\nb § c %>", "{{query (and a § b)}}",
    '<img {% if a > b %}alt="c § d"{% endif %}>', '<img alt="{{ i18n "a > b" }} c § d">',
    "{% raw %}<pre>{% endraw %} a § b </pre>", '<div class="mermaid">\n\na § b\n\n</div>',
]  # fmt: skip
OBSIDIAN = [
    "a\n§:: b", "a\n**The § key**:: b", "- [ ] a:: b § c", "a\nb::c § d", "A (b:: c [[d]] § e) f", "A [b:: [[c]] § d]",
    "A line ^§", "> [!note]- A § b\n> c", "- [ ] a 🔁 every § day", "- [ ] a ⛔ §",
]  # fmt: skip
LOGSEQ = [
    "- a\n  b:: c § d", "- #+BEGIN_SRC sh\n  a § b\n\n  c § d\n  #+END_SRC", "#+begin_query\na § b\n#+end_query",
    "- a\n  :LOGBOOK:\n  b § c\n  :END:", "- a\n  SCHEDULED: <2030-01-01> §", "- a ((b § c))", "#+TITLE: A § b",
    '- [:p "a [b] § c"]', "- a @@html: b § c@@",
]  # fmt: skip
MKDOCS = [
    "*[A]: b § c", "a\n*[B]:\nc § d", "[^1]: A § b\n    c § d", "/// tab | A § b\n    title: c § d\n\ne\n///",
    "/// html | pre\n\na § b\n\n///", '--8<-- "a § b.md"', "--8<--\na § b.md\n\nc § d.md\n--8<--", "Press ++ctrl+§++.",
    'Press ++alt+"a § b"++.', "A {++b\n\nc § d++}", "A {~~b ~> § c~~}", 'A *b*{: title="c\n§ d" }', "A §{.b}",
    "::: a.b\n  options:\n    heading: A § b", 'a\n!!! note "A § b"\n    c § d', '???+ a "B § c"', '===! "A § b"',
    "Author: A § b\nDate: 2020", "Bird: A § b\nSize: 2", "A\n:   ~~~\n    b § c\n    ~~~",
    "A [b]\n§ c", "<div markdown>\n```\na\n\nb § c\n\nd\n```\n```\n</div>",
]  # fmt: skip
JEKYLL = ["{::comment}\n\na § b\n\n{:/comment}", "{::nomarkdown} a § b {:/}", '[a]: {{ b }}/c "A § d"', "{{ a }}/§"]
MDX = [
    "import {\n  a,\n\n  §,\n} from 'b'", "import § from './a'", "export function A() {\n  a(')')\n\n  return §\n}",
    "export const a = [\n\n  'b § c',\n\n]", "export const a = `\n\nb § c\n\n`", "{/* it's\n\na } § b */}",
    "A {b ? '}' : § } c", "{a.map(b => (\n\n<i>it's § c</i>\n\n))}", '<A\n  b={() => c > d}\n\n  e="f § g"\n/>',
    '<Tabs values={[\n\n{label: "A § b"}]} c="d § e">', "<CodeBlock>\n\na § b\n\n</CodeBlock>", "A <B.C>d § e</B.C>",
    ":::tip[A § b]", "::video a § b", ":::mermaid\n\na § b\n\n:::", "A :§[b]",
]  # fmt: skip


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("markup", FRONT_MATTER + TEMPLATES + OBSIDIAN + LOGSEQ + MKDOCS + JEKYLL + MDX)
def test_markdown_markup_is_left_alone(link, markup, newline):
    text = f"{markup}\n\nFresh ".replace("§", "Bread").replace("\n", newline)
    assert link(f"{text}Bread.", threshold=0) == f"{text}[Bread](bread.md)."


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("markup", FRONT_MATTER + TEMPLATES)
def test_html_markup_is_left_alone(link, markup, newline):
    text = f"{markup}\n<p>Fresh ".replace("§", "Bread").replace("\n", newline)
    assert link(f"{text}Bread.", html=True, threshold=0) == f'{text}<a href="bread.md">Bread</a>.'


@pytest.mark.parametrize(
    "prose",
    [
        "Note: a § b", "{{< a >}} b § c {{< a >}}", "{{< a >}}b{{< /a >}} c § d {{< a >}}e{{< /a >}}",
        "{% if a %}\n\nb § c\n\n{% endif %}", "{{ with a }} b § c {{ end }}", "{% block content %}a § b{% endblock %}",
        "/// tab | A\nb § c\n///", "> [!note] A\n> b § c", "- TODO a § b\n  c:: d", "A § b (c:: d)", "A § b ^c",
        "- [ ] a § b 📅 2030-01-01", '<TabItem value="a">\n\nb § c\n\n</TabItem>', "import duties on § rose",
        "A Vec<T> of § b", "A { b\n\nc § d", "Type `{{`, a § b.", "```\n{\n```\na § b\n```\n}\n```",
        "In C++, a § b and C++.", "import A from 'a'\n\nb § c", ":::note\n\na § b\n\n:::", "a <b and § c.",
        "Call `a::b` for § c",
    ],
)  # fmt: skip
def test_the_prose_around_markup_is_linked(link, prose):
    assert link(prose.replace("§", "Bread"), threshold=0) == prose.replace("§", "[Bread](bread.md)")


@pytest.mark.parametrize("plugin", ["excalidraw-plugin: parsed", "kanban-plugin: board"])
def test_a_plugins_file_is_left_alone(link, plugin):
    text = f"---\n\n{plugin}\n\n---\n\n## Text\n\n- [ ] A barn owl\n"
    assert link(text, threshold=0, further_reading=True) == text


def test_a_task_marker_is_no_anchor():
    prose = Draft("- LATER call").prose
    assert (prose.linkable_span(0, 5), prose.linkable_span(6, 10)) == (None, (8, 12))


def test_a_link_in_a_property_counts_as_there(link):
    text = "A barn owl.\n\nbird:: [[Barn owl]]"
    assert link(text) == text


@pytest.mark.parametrize("shape", ["- §\n\n^id", "§\n\n: a", "§\n\n/// caption", "{{< a >}}\n\n§\n\n{{< /a >}}"])
def test_further_reading_parts_no_block_from_what_belongs_to_it(link, shape):
    text = shape.replace("§", "Old locomotives pull freight trains on the railway.")
    assert link(f"{text}\n\nEnd.", further_reading=True, threshold=0).startswith(f"{text}\n\n")
    assert not [end for _, end in Draft(text).prose.block_ends if end < len(text)]


@pytest.mark.parametrize(
    "text", ["<Tabs\n  a={b}>", "<TabItem a={b}>c\n</TabItem>", "/// tab | A\nb\n///", "!!! a\n\n    b"]
)
def test_further_reading_has_no_place_among_tabs(text):
    assert Draft(text).prose.block_ends == []


@settings(max_examples=200)
@given(st.lists(st.sampled_from(TEMPLATES + OBSIDIAN + LOGSEQ + MDX), max_size=5))
def test_one_kind_of_markup_does_not_expose_another(link, pieces):
    text = "\n\n".join(["A.", *pieces]).replace("§", "Bread")
    assert link(text, threshold=0) == text


@pytest.mark.parametrize("html", [False, True])
@pytest.mark.parametrize("piece", ["{{ a ", '{% "a ', "{ a ", "{# a ", "<A b={ ", "{{< a >}} ", "(a:: ", "#+BEGIN_A "])
def test_long_documents_of_unclosed_markup_are_read(piece, html):
    assert Draft("The start.\n\n" + f"{piece}\n\n" * 3000, html).prose.text.startswith("The start.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("front", ["---\ntitle: Owls\n---", "+++\ntitle = 'Owls'\n+++", '{\n"title": "Owls"\n}'])
def test_front_matter_gives_an_html_page_its_title_and_is_not_its_text(front, encoding):
    body = f"{front}\n<body><h1>Night</h1><p>Text".replace("\n", "\r\n").encode(encoding)
    page = RawPage("https://a.example/", body, HTML)
    assert (parse(page).title, parse(page).text) == ("Owls", "Night\n\nText")
    assert "Owls" not in as_markdown(page)
    assert Draft.decode(body).format is FORMATS["html"]
