import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import BIRDS
from linkscent.core.records import MARKDOWN, PLAIN, RawPage
from linkscent.parse.document import decode_text, parse

URL = "https://a.example/dir/page"


def parsed(text, content_type="text/html", **fields):
    return parse(RawPage(URL, text.encode(), content_type, **fields))


def test_boilerplate_is_set_aside_and_its_links_kept():
    document = parsed(
        """<title> An  owl </title><header><a href="/">Site</a></header><nav><a href="n">Menu</a></nav>
        <div class="with-sidebar"><h1 id="top">Owls</h1><p>They <a href="hunt#night">hunt <b>mi</b>ce</a>.
        <script>let x</script><div class="sidebar"><a href="s">Shop</a></div><p>Fin</div><footer>Copyright</footer>"""
    )
    assert (document.title, document.text) == ("An owl", "Owls\n\nThey hunt mice.\n\nFin")
    starts = [(link.anchor, link.start) for link in document.links]
    assert starts == [("Site", None), ("Menu", None), ("hunt mice", 11), ("Shop", None)]
    assert document.links[2][:2] == ("https://a.example/dir/hunt", "night")
    assert document.headings == ((1, "Owls", "top", 0),)


def test_main_marks_the_content_and_keeps_its_own_header():
    assert parsed("<p>Banner<main><header>Owls</header><p>Hoot</main><p>Legal").text == "Owls\n\nHoot"


def test_a_page_of_nothing_but_boilerplate_keeps_it():
    assert parsed("<nav>Only this</nav><main></main>").text == "Only this"


@pytest.mark.parametrize(
    "layout",
    [
        "<main><h1>Title</h1></main><article>{}</article>",
        "<main hidden>Not found</main><div>{}</div>",
        "<main>Loading</main><noscript>{}</noscript>",
        '<a href="#c">Skip</a><nav><a href="/">Home</a><article>{}</article>',
        "<header><div><p>{}</p></div></header><div>Contact us</div>",
        "<div><header><h1>{}</h1></header><p>" + "The body. " * 50,
        '<p>Site</p><div class="content has-sidebar"><a href="x">{}</a></div>',
    ],
)
def test_misleading_tags_lose_no_content(layout):
    assert BIRDS in parsed(layout.format(BIRDS)).text


def test_hidden_text_is_not_content():
    assert (
        parsed(f"<p>{BIRDS}</p><div hidden>No</div><dialog>Cookies</dialog><noscript>Enable</noscript>").text == BIRDS
    )


def test_refreshes_frames_and_xhtml_give_their_links():
    page = parsed("<meta http-equiv=Refresh content=\"0; URL='/en/'\"><frameset><frame src=left></frameset>")
    assert [link.url for link in page.links] == ["https://a.example/en/", "https://a.example/dir/left"]
    assert parsed('<head><script src="a.js"/></head><p>Kept</p>', "application/xhtml+xml").text == "Kept"


@pytest.mark.parametrize("tag", ["main", "title", "script", "template", "nav"])
def test_a_note_that_mentions_a_tag_keeps_its_text(tag):
    document = parsed(f"# Notes\n\nFirst.\n\nUse a <{tag}> here.\n\nLast.", MARKDOWN)
    assert (document.title, document.text[:13], document.text[-5:]) == ("Notes", "Notes\n\nFirst.", "Last.")


@pytest.mark.parametrize("front", ["---\ntitle: Owls: a guide\n---\n", '+++\ntitle = "Owls: a guide"\n+++\n'])
def test_loose_and_toml_front_matter(front):
    document = parsed(f"{front}Text", MARKDOWN)
    assert (document.title, document.text) == ("Owls: a guide", "Text")


def test_wiki_links_are_links():
    document = parsed("See [[Barn owl#Night life|owls]] and [[Mice]].", MARKDOWN)
    assert document.text == "See owls and Mice."
    assert document.links[0][:2] == ("https://a.example/dir/Barn%20owl.md", "night-life")


def test_base_image_labels_and_broken_links():
    document = parsed('<base href="/b/"><a href="http://[">x</a><a href="c"><img alt="A crow"></a>')
    assert [(link.url, link.anchor) for link in document.links] == [("https://a.example/b/c", "A crow")]


TAGS = [
    "p",
    "a href=x",
    "/a",
    "nav",
    "/nav",
    "main",
    "/main",
    "pre",
    "/pre",
    "h2",
    "/h2",
    "br",
    "td",
    "b",
    "div",
    "/div",
]


@given(st.lists(st.sampled_from([*(f"<{tag}>" for tag in TAGS), "owl", " ", "\n", "é", "\x1b[2J", "&#27;", "\x85"])))
def test_offsets_name_the_anchor_and_no_control_character_survives(pieces):
    document = parsed("".join(pieces))
    for link in document.links:
        assert link.start is None or document.text[link.start :].startswith(link.anchor)
    assert (document.text + document.title).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("café “x”".encode("cp1252"), "text/html; charset=latin-1"),
        ("<meta charset=windows-1252>café “x”".encode("cp1252"), "text/html"),
        ("café “x”".encode("utf-8-sig"), "text/html; charset=latin-1"),
        ("café “x”\r\n".encode("utf-16"), PLAIN),
        ("café “x”".encode("utf-8-sig"), MARKDOWN),
        ('<?xml version="1.0" encoding="macintosh"?><p>café “x”'.encode("mac-roman"), "application/xhtml+xml"),
        ("café “x”<meta".encode(), "text/html"),
    ],
)
def test_encodings(body, content_type):
    assert parse(RawPage(URL, body, content_type)).text == "café “x”"


@given(
    st.lists(st.sampled_from(["<", "meta", "a", " ", "=", '"', "/", ">", "<!--", "\n", "é", "\u0a0a"])).map("".join),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["text/html", PLAIN]),
)
def test_decoded_text_is_whole_and_can_be_written_back(text, codec, content_type):
    decoded = decode_text(text.encode(codec), content_type)
    assert (decoded.text, decoded.bom + text.encode(decoded.encoding)) == (text, text.encode(codec))


@pytest.mark.parametrize("codec", ["utf-16le", "utf-16be", "shift_jis", "koi8-r"])
def test_plain_text_is_decoded_as_its_header_says(codec):
    assert decode_text("<филин".encode(codec), f"{PLAIN}; charset={codec}").text == "<филин"


def test_a_charset_example_in_a_note_is_not_a_declaration():
    assert parsed("<meta charset=koi8-r> café", PLAIN).text.endswith("café")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_markdown_front_matter_headings_and_links(newline):
    text = "---\nTitle: Owls\naliases: [Strigiformes]\n---\n## Night life\nSee [mice](../mice.md).\n"
    document = parsed(text.replace("\n", newline), MARKDOWN)
    assert (document.title, document.aliases, document.text) == ("Owls", ("Strigiformes",), "Night life\n\nSee mice.")
    assert (document.headings[0].fragment, document.links[0].url) == ("night-life", "https://a.example/mice.md")


def test_toml_front_matter_may_open_with_a_table():
    assert parsed("+++\n[extra]\nmood = 1\n+++\nText", MARKDOWN).text == "Text"


def test_a_deep_list_keeps_its_last_item():
    assert "level 29" in parsed("".join(f"{'  ' * depth}- level {depth}\n" for depth in range(30)), MARKDOWN).text


def test_text_between_two_rules_is_not_front_matter():
    assert "kept" in parsed("---\nthis is kept\n\n---\nrest", MARKDOWN, title="file").text


HEADS = ["<noscript><style>x{}</style></noscript>", "<noscript><img></noscript>", "<template><a href=t></template>", ""]
BETWEEN = [
    *TAGS,
    "svg",
    "/svg",
    "select",
    "math",
    "style",
    "/style",
    "table",
    "/table",
    "noscript",
    "template",
    "/body",
]


@given(st.sampled_from(HEADS), st.lists(st.sampled_from([*BETWEEN, *[None] * 9])))
def test_every_link_keeps_its_own_anchor(head, pieces):
    body = "".join(f"<{tag}>" if tag else f"<a href=/to{at}>to{at}</a>" for at, tag in enumerate(pieces))
    links = parsed(f"<head>{head}</head><body><a href=/to>to</a>{body}").links
    assert links[0].anchor == "to"
    assert all(link.url.endswith(f"/{link.anchor}") for link in links if "/to" in link.url)


def test_what_is_only_for_old_browsers_is_neither_text_nor_a_redirect():
    page = parsed(
        "<noscript><meta http-equiv=refresh content='0;url=/plain'></noscript>Owls<noembed><b>x</b></noembed>"
    )
    assert (page.text, page.directives.moved_to, page.links[0].url) == ("Owls", "", "https://a.example/plain")


@pytest.mark.parametrize("tag", ["app-page", "td", "span"])
def test_a_role_counts_on_any_element(tag):
    content = (
        "<h2>C#</h2><x-name>Owl</x-name><x-note>Hunts</x-note><span hidden>No</span><div hidden=until-found>mice</div>"
    )
    page = parsed(f"<p>Shop<table><tr>{'<td>' * (tag != 'td')}<{tag} role=main>{content}</{tag}></table>")
    assert (page.text, page.headings[0].text) == ("C#\n\nOwl Hunts\n\nmice", "C#")
