"""A page's date, author, language and description."""

import json
from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import BIRDS, BREAD, TRAINS, pdf
from linkscent.core.records import MARKDOWN, PDF, PLAIN, RawPage
from linkscent.parse.dates import find_date
from linkscent.parse.details import read_details
from linkscent.parse.document import parse
from linkscent.parse.language import language_of

NOW = datetime(2025, 6, 1, 12, tzinfo=UTC)
PROSE = f"<p>{BIRDS} {TRAINS}</p>" + f"<p>{BREAD} {TRAINS}</p>" * 10
GERMAN = (
    "Eulen jagen in der Nacht, und ihre weichen Federn machen dabei kaum ein Geräusch, sodass die Maus nichts hört."
)


def details(body, url="https://a.example/owls", content_type="text/html; charset=utf-8", **fields):
    page = RawPage(url, body if isinstance(body, bytes) else body.encode(), content_type, **fields)
    return read_details(page, parse(page).text, NOW)


def article(head="", byline="", end=""):
    return f"<title>Owls at night | Zoo</title>{head}<h1>Owls at night</h1><div>{byline}</div>{PROSE}{end}"


def json_ld(*items):
    return f'<script type="application/ld+json">{json.dumps({"@graph": items})}</script>'


def meta(name, content):
    return f'<meta property="{name}" content="{content}">'


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("2024-02-01T23:30:00-05:00", "", "2024-02-01"),
        ("Mon, 1.2.2024, 14:00", "de", "2024-02-01"),
        ("2024年2月1日", "ja", "2024-02-01"),
        ("Feb. 1st, 2024", "xx", "2024-02-01"),
        ("1 de febrero de 2024", "es", "2024-02-01"),
        ("01/02/2024", "fr", "2024-02-01"),
        ("01/02/2024", "en-gb", "2024-02-01"),
        ("01/02/2024", "en-us", "2024-01-02"),
        ("01/22/2024", "en", "2024-01-22"),
        ("01/02/2024", "en", None),
        ("2023-02-30", "", None),
        ("February 2024", "en", None),
        ("12 pages 2024", "en", None),
        ("Linux 5.10.12 at 10.10.10.10", "en", None),
    ],
)
def test_a_date_is_whole_and_unambiguous(text, locale, expected):
    found = find_date(text, [locale])
    assert (found and found.day.isoformat()) == expected


@settings(max_examples=30)
@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)), st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%Y/%m/%d"]))
def test_a_numeric_date_is_read_back(day, form):
    assert find_date(f"am {day:{form}}, um 9", ["de"]).day == day


@pytest.mark.parametrize(
    "page",
    [
        article(json_ld({"@type": "WebSite", "datePublished": "2001-01-01"}, {"datePublished": "2024-02-01"})),
        article(meta("article:modified_time", "2025-01-01") + meta("article:published_time", "2024-02-01")),
        article(meta("article:published_time", "2024-02-02T03:00:00Z"), "1 February 2024, 10 pm"),
        article(meta("article:published_time", "2030-01-01") + meta("dc.date", "2024-02-01")),
        article(meta("article:modified_time", "2024-02-01")),
        article('<link rel=canonical href="https://a.example/2024/02/01/owls">'),
        article('<script>start({"publishedAt":"2024-02-01T10:00"})</script>'),
        article(byline='<time datetime="2024-02-01">last winter</time>'),
        article(byline="<p>Updated 2025-03-03<p>Ann Lee | 2024-02-01"),
        article(byline=f"Oslo, 1 February 2024 - {BIRDS} {BREAD}"),
        article(end="<p class=post-date>2024-02-01<div class=comments><p class=date>2024-03-03</div>"),
    ],
    ids=lambda _: "",
)
def test_the_date_is_that_of_publication(page):
    assert details(page)["date"] == "2024-02-01"


@pytest.mark.parametrize(
    "page",
    [
        article('<meta itemprop=copyrightYear content="2020">', end="<footer>© 2020 Zoo. Last updated on 2024-02-01"),
        article(byline=f"The zoo opened on 1 February 2004. {BIRDS} {BREAD}"),
        article(byline="It opened on 2004-02-01 and closed."),
        article(byline="<pre>2024-02-01 10:00 started</pre><table><td>Born<td>25 October 1881</table>"),
        article(byline='<a href="/hawks">Hawks at noon, 2024-02-01</a>'),
        article(byline="<p class=date>2025-06-01"),
        article(end="<div class=related><time datetime=2024-02-01>Hawks</time></div>"),
    ],
    ids=lambda _: "",
)
def test_no_date_is_invented(page):
    assert details(page, headers=(("last-modified", "Thu, 01 Feb 2024 10:00:00 GMT"),))["date"] is None


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (article(json_ld({"author": {"@id": "#a"}}, {"@id": "#a", "@type": "Person", "name": "Zo&euml;"})), "Zoë"),
        (article(json_ld({"author": [{"name": "Ann Lee"}, "Bo Li"]})), "Ann Lee; Bo Li"),
        (article(meta("author", "Institut für Vögel")), "Institut für Vögel"),
        (article(meta("author", "Zoo") + meta("og:site_name", "Zoo"), "By Ann Lee on 2024-02-01"), "Ann Lee"),
        (article(meta("article:author", "https://b.example/ann"), "<a rel=author>ann</a> in Birds"), "ann"),
        (article(byline="By day they sleep", end="<ol class=comments><b class=author>Bo Li</b></ol>"), None),
    ],
    ids=lambda _: "",
)
def test_the_author_is_the_writer(page, expected):
    assert details(page)["author"] == expected


@pytest.mark.parametrize(
    ("text", "declared", "expected"),
    [
        (BIRDS, "", "en"),
        (f"{GERMAN}\n\n{GERMAN}", "en-US", "de"),
        (f"{GERMAN}\n\n{GERMAN}\n\n{BIRDS}\n\n" + "if (a[i] != b[j]) { return -1; }\n" * 9, "", "de"),
        (f"{GERMAN}\n\n{GERMAN}", "gsw", "gsw"),
        ("猫头鹰在夜间捕食。它们的羽毛非常柔软。飞行时几乎没有声音。", "", "zh"),
        ("Hello world", "pt-BR", "pt"),
        ("Hello world", "{{ lang }}", None),
    ],
    ids=lambda _: "",
)
def test_enough_text_overrules_the_declared_language(text, declared, expected):
    assert language_of(text, declared) == expected


def test_shorter_paragraphs_together_outvote_the_longest():
    assert language_of("\n\n".join([GERMAN * 2, GERMAN]), "") == "de"
    assert language_of("\n\n".join([(BIRDS * 9)[:200], GERMAN, GERMAN]), "") == "de"
    assert language_of("\n\n".join([(BIRDS * 9)[:300], GERMAN, GERMAN]), "") == "en"


def test_a_header_gives_the_language_of_plain_text():
    assert details("Hei", content_type=PLAIN, headers=(("content-language", "fi"),))["language"] == "fi"


@pytest.mark.parametrize(
    "front",
    [
        "---\ndate: 2024-02-01 10:00\nauthors: [Ann Lee, Bo Li]\nlang: fi\ndescription: null\nsummary: Owls\n---\n",
        '+++\ndate = 2024-02-01T10:00:00Z\nauthor = "Ann Lee; Bo Li"\nlanguage = "fi"\ndescription = "Owls"\n+++\n',
    ],
)
def test_front_matter_is_believed(front):
    assert details(f"{front}Hei", content_type=MARKDOWN) == {
        "date": "2024-02-01",
        "author": "Ann Lee; Bo Li",
        "language": "fi",
        "description": "Owls",
        "fetched": "2025-06-01T12:00:00Z",
    }


def test_a_pdf_has_its_own_information():
    body = pdf([BIRDS]).replace(b"/Title ()", b"/Author (Ann Lee) /Subject (Owls) /CreationDate (D:20240201100000Z)")
    assert list(details(body, content_type=PDF).values())[:4] == ["2024-02-01", "Ann Lee", "en", "Owls"]


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "2024-02-01", "\ud83d\x1b[0m\n\x00", "x" * 5000]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["@id", "@graph", "name", "author", "description", "datePublished"]), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=30)
@given(JSON)
def test_any_json_ld_gives_short_printable_lines(value):
    for found in filter(None, details(json_ld(value)).values()):
        assert found.isprintable()
        assert len(found) <= 1000
