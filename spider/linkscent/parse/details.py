"""A page's date, author, language and description: what it declares for programs, or else what it shows to readers."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from html import unescape
from itertools import chain
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from linkscent.core.records import HTML, MARKDOWN, PDF, RawPage
from linkscent.parse.bylines import Bylines, Sign, without_by
from linkscent.parse.dates import find_date
from linkscent.parse.document import kind_of, page_source
from linkscent.parse.language import language_of
from linkscent.parse.metadata import front_matter
from linkscent.text.control_characters import one_line

MAX_LENGTH = 1000  # of any one value
DAY = timedelta(1)

# The names under which each detail is declared, best first, in lower case and without punctuation.
_NAMES = {
    "published": """datepublished articlepublishedtime ogarticlepublishedtime ogpublishedtime citationpublicationdate
        citationdate dctermsissued dcdateissued date dcdate dctermsdate pubdate publishdate publisheddate published
        publicationdate parselypubdate sailthrudate dateposted datecreated dctermscreated dcdatecreated created""",
    "changed": "datemodified articlemodifiedtime ogupdatedtime dctermsmodified lastmodified lastmod modified updated",
    "author": "author authors citationauthor articleauthor dccreator dctermscreator parselyauthor sailthruauthor byl",
    "language": "language lang contentlanguage dclanguage inlanguage oglocale",
    "description": "description ogdescription twitterdescription dcdescription summary",
    "fetched": "fetched",
    "site": "ogsitename publisher applicationname",
    "url": "ogurl canonical",
}
_NOT_THE_PAGE = re.compile("WebSite|Organization|Person|Object|Comment|Breadcrumb|Event|Book|Movie|Product")
_URL_DATE = re.compile(r"[/_-]((?:19|20)\d\d)([/-])(\d\d?)\2(\d\d?)(?![^\W_])")
_SCRIPT_DATE = re.compile(r"""ublish(?:ed)?_?(?:[Aa]t|[Dd]ate|[Tt]ime)?\\?["'] ?: ?\\?["'](\d{4}-\d\d-\d\d)""")
_ADDRESS = re.compile(r"://|^www\.|^@")
_DOMAIN = re.compile(r"\w\.[a-z]{2,3}\b")


class _Declared:
    """The values that some sources give. Each source has pairs of name and value, and the best source is first."""

    def __init__(self, *sources: Iterable[tuple[str, object]]) -> None:
        self._sources = [defaultdict[str, list[str]](list) for _ in sources]
        for values, pairs in zip(self._sources, sources, strict=True):
            for name, value in pairs:
                values[re.sub(r"[\W_]", "", name.lower())] += _strings(value)

    def lists(self, detail: str) -> Iterator[list[str]]:
        return (found for values in self._sources for name in _NAMES[detail].split() if (found := values.get(name)))

    def __getitem__(self, detail: str) -> Iterator[str]:
        return chain.from_iterable(self.lists(detail))


def read_details(page: RawPage, text: str, stored: datetime) -> dict[str, str | None]:
    """The values of GIVEN_FIELDS. `text` is the page's main text, and `stored` is when it was fetched or indexed."""
    front, tree = _front_matter_and_tree(page)
    headers = (header for header in page.headers if header[0] == "content-language")
    given = _Declared(page.given, front)  # by the user, or by an earlier export
    declared = _Declared(page.given, front, _pdf_info(page), _json_ld(tree), _tags(tree), headers)
    tag = next(declared["language"], "").replace("_", "-").lower()
    language = language_of(text, tag)
    locales = list(filter(None, [tag] if tag.startswith(f"{language}-") else [language, tag]))
    scripts = [script.text() for script in tree.css("script")]
    bylines = Bylines(tree, text, locales)
    day = next(_dates(page.url, declared, bylines, scripts, locales, stored.date()), None)
    return {
        "date": day.isoformat() if day else None,
        "author": next(chain(map(_joined, given.lists("author")), _authors(declared, bylines)), None),
        "language": language,
        "description": next(declared["description"], None),
        "fetched": f"{_moment(next(given['fetched'], '')) or stored:%Y-%m-%dT%H:%M:%SZ}",
    }


def _dates(
    url: str, declared: _Declared, bylines: Bylines, scripts: list[str], locales: Sequence[str], today: date
) -> Iterator[date]:
    """The most trustworthy first."""
    last = today + DAY  # any later is the date of an event

    def parsed(values: Iterable[str]) -> Iterator[date]:
        return (found.day for value in values if (found := find_date(value, locales)) and found.day <= last)

    parts = _URL_DATE.findall(" ".join([url, *declared["url"]]))
    in_urls = list(parsed(f"{year}-{month}-{day}" for year, _, month, day in parts))
    for day in parsed(declared["published"]):
        yield next((it for it in in_urls if abs(it - day) <= DAY), day)  # a timestamp is often in UTC, and a URL isn't
    yield from in_urls
    shown = sorted((it for it in bylines.dates(today) if it[1] <= last), key=lambda it: it[0])
    yield from (day for sign, day in shown if sign < Sign.CHANGED)
    yield from parsed(day for script in scripts for day in _SCRIPT_DATE.findall(script))
    yield from parsed(declared["changed"])
    yield from (day for _, day in shown)


def _authors(declared: _Declared, bylines: Bylines) -> Iterator[str]:
    """Templates often declare the site itself, while the byline names the writer."""
    lists = ([without_by(name) for name in names if not _ADDRESS.search(name)] for names in declared.lists("author"))
    authors, site = list(filter(None, map(_joined, lists))), set(map(str.casefold, declared["site"]))
    yield from (name for name in authors if name.casefold() not in site and not _DOMAIN.search(name))
    yield from bylines.authors()
    yield from authors


def _joined(names: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, names)))[:MAX_LENGTH]


def _moment(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    return None


def _front_matter_and_tree(page: RawPage) -> tuple[list[tuple[str, object]], LexborHTMLParser]:
    """The tree is empty unless the page is HTML."""
    if (kind := kind_of(page)) not in (HTML, MARKDOWN):
        return [], LexborHTMLParser("")
    source, _, front = page_source(page)
    if kind == MARKDOWN:
        source, front = "", front_matter(source)
    return list(front.fields.items()), LexborHTMLParser(source)


def _pdf_info(page: RawPage) -> Iterator[tuple[str, str]]:
    if kind_of(page) == PDF:
        import pypdfium2  # it loads slowly

        with pypdfium2.PdfDocument(page.body) as pdf, suppress(UnicodeError):
            created = pdf.get_metadata_value("CreationDate")
            yield "created", re.sub(r"^(?:D:)?(\d{4})(\d\d)(\d\d).*", r"\1-\2-\3", created)
            yield "author", pdf.get_metadata_value("Author")
            yield "description", pdf.get_metadata_value("Subject")


def _tags(tree: LexborHTMLParser) -> Iterator[tuple[str, str | None]]:
    for node in tree.css("html, meta[content], link[rel=canonical]"):
        attributes = node.attributes
        if node.tag == "html":
            yield "language", attributes.get("lang") or attributes.get("xml:lang")
        for name in filter(None, map(attributes.get, ("name", "property", "itemprop", "http-equiv", "rel"))):
            yield name, attributes.get("content") or attributes.get("href")


def _json_ld(tree: LexborHTMLParser) -> Iterator[tuple[str, object]]:
    """The properties of the items that describe the page. An article's take the place of any other's."""
    items: list[dict[str, Any]] = []
    for script in tree.css('script[type="application/ld+json"]'):
        with suppress(ValueError, RecursionError):
            for item in _listed(json.loads(script.text(), strict=False)):
                inner = [item.get("@graph"), item.get("mainEntity")] if isinstance(item, dict) else []
                items += [it for it in chain([item], *map(_listed, inner)) if isinstance(it, dict)]
    names = {str(item["@id"]): item["name"] for item in items if "@id" in item and "name" in item}
    own = [item for item in items if not _NOT_THE_PAGE.search(str(item.get("@type")))]
    worst_first = sorted(reversed(own), key=lambda item: "headline" in item)
    for name, value in {name: value for item in worst_first for name, value in item.items() if value}.items():
        named = [names.get(str(it.get("@id")), it) if isinstance(it, dict) else it for it in _listed(value)]
        yield name, list(map(unescape, _strings(named)))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _strings(value: object) -> list[str]:
    """A value may be a list, an object with a name, or a date of TOML's. YAML's null comes as a word."""
    values = (it.get("name") if isinstance(it, dict) else it for it in _listed(value))
    texts = (str(it)[:MAX_LENGTH].encode(errors="replace").decode() for it in values if isinstance(it, str | date))
    return [line for line in map(one_line, texts) if line not in ("", "null", "~")]
