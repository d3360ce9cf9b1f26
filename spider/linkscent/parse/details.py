"""A page's date, author, language and description: what it declares for programs, or else what it shows to readers."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from html import unescape
from itertools import chain, islice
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
        citationdate dctermsissued dcdateissued pubdate publishdate publisheddate published publicationdate
        parselypubdate sailthrudate dateposted""",
    "dated": "date dcdate dctermsdate datecreated dctermscreated dcdatecreated created",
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
_IN_UTC = re.compile(r"(?:Z|\+00:?00|GMT|UTC)$")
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
    sources = _Sources(page, text, stored.date())
    fetched = _moment(next(sources.given["fetched"], "")) or stored
    return {
        "date": next(map(date.isoformat, sources.dates()), None),
        "author": next(sources.authors(), None),
        "language": sources.language,
        "description": next(sources.declared["description"], None),
        "fetched": f"{fetched.year:04}-{fetched:%m-%dT%H:%M:%SZ}",
    }


class _Sources:
    """All that tells of one page. Each method gives the most trustworthy value first, and does no more than it must."""

    def __init__(self, page: RawPage, text: str, today: date) -> None:
        front, tree = _front_matter_and_tree(page)
        headers = (header for header in page.headers if header[0] == "content-language")
        self.given = _Declared(page.given, front)  # by the user, or by an earlier export
        self.declared = _Declared(page.given, front, _pdf_info(page), _json_ld(tree), _tags(tree), headers)
        tag = next(self.declared["language"], "").replace("_", "-").lower()
        self.language = language_of(text, tag)
        self._locales = list(filter(None, [tag] if tag.startswith(f"{self.language}-") else [self.language, tag]))
        self._scripts = [script.text() for script in tree.css("script")]
        self._url, self._last_day = page.url, today + DAY  # any later is the date of an event
        self._bylines = Bylines(tree, text, self._locales, today)

    def dates(self) -> Iterator[date]:
        yield from self._parsed(chain(self.given["dated"], self.given["published"]))
        parts = _URL_DATE.findall(" ".join([self._url, *self.declared["url"]]))
        in_urls = list(self._parsed(f"{year}-{month}-{day}" for year, _, month, day in parts))
        for value in self.declared["published"]:
            for day in self._parsed([value]):
                # Where the page was published, it may have been another day than in UTC.
                local = chain(in_urls, islice(self._shown(*Sign), 1)) if _IN_UTC.search(value) else ()
                yield next((other for other in local if abs(other - day) <= DAY), day)
        yield from in_urls
        yield from self._shown(Sign.PUBLISHED)
        yield from self._parsed(self.declared["dated"])
        yield from self._shown(Sign.PLACED)
        yield from self._parsed(day for script in self._scripts for day in _SCRIPT_DATE.findall(script))
        yield from self._parsed(self.declared["changed"])
        yield from self._shown(Sign.CHANGED)

    def authors(self) -> Iterator[str]:
        yield from map(_joined, self.given.lists("author"))
        lists = ([without_by(it) for it in names if not _ADDRESS.search(it)] for names in self.declared.lists("author"))
        authors, site = list(filter(None, map(_joined, lists))), set(map(str.casefold, self.declared["site"]))
        # Templates often declare the site itself, while the byline names the writer.
        yield from (name for name in authors if name.casefold() not in site and not _DOMAIN.search(name))
        yield from self._bylines.authors()
        yield from authors

    def _parsed(self, values: Iterable[str]) -> Iterator[date]:
        found = filter(None, (find_date(value, self._locales) for value in values))
        return (it.day for it in found if it.day <= self._last_day)

    def _shown(self, *signs: Sign) -> Iterator[date]:
        return (day for sign, day in self._bylines.dates if sign in signs and day <= self._last_day)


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
    own.sort(key=lambda item: "headline" not in item)
    for name, value in {name: value for item in reversed(own) for name, value in item.items() if value}.items():
        named = [names.get(str(it.get("@id")), it) if isinstance(it, dict) else it for it in _listed(value)]
        yield name, list(map(unescape, _strings(named)))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _strings(value: object) -> list[str]:
    """A value may be a list, an object with a name, or a date of TOML's. YAML's null comes as a word."""
    values = (it.get("name") if isinstance(it, dict) else it for it in _listed(value))
    texts = (str(it)[:MAX_LENGTH].encode(errors="replace").decode() for it in values if isinstance(it, str | date))
    return [line for line in map(one_line, texts) if line not in ("", "null", "~")]
