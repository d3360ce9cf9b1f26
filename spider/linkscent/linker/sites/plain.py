"""Plain files that link by relative paths, as on GitHub. Every other kind of site overrides what it does otherwise."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar, NamedTuple
from urllib.parse import quote, unquote

from linkscent.core.urls import url_of_absolute
from linkscent.linker.sites.files import YES, Fields, exists, list_of, read_front_matter, text_of, word_of
from linkscent.parse.markdown import MarkdownHeading
from linkscent.text.slugs import github_slug, unique_ids

# A file's network share or drive, if it has one, and its path there.
_FILE_URL = re.compile(r"file://(?P<drive>[^/]+/[^/]+|/[a-z](?::|%3A)(?=/)|)(?P<path>/.*)", re.IGNORECASE)
_IPV6_HOST = re.compile(r"(?<=://)%5B([\da-fA-F:.]+)%5D")
_PARTIAL = re.compile(r"_(?!index\.).*\.(?:mdx?|markdown)", re.IGNORECASE)
FILE_LINK = r"(?!\w+:|[{@\[])[^#]*\.(?:mdx?|markdown)(?:#|$)"
WIKI_LINK = r"\[\["


class PublishStatus(Enum):
    DRAFT = auto()
    HIDDEN = auto()  # readers may see its text, now or later, but it has no page to send them to
    UNMARKED = auto()
    MARKED = auto()  # as published, where notes are private by default


class Section(NamedTuple):
    id: str = ""  # empty for the whole page
    heading: str = ""
    parents: tuple[str, ...] = ()  # the headings above it, if an earlier section has the same heading


WHOLE_PAGE = Section()


class PlainSite:
    name: ClassVar[str] = "plain"  # what `--site` calls it
    markers: ClassVar[tuple[str, ...]] = ()  # any of these files or folders marks a site's top folder
    own_link: ClassVar[str] = FILE_LINK  # matches the addresses that show this kind of site when no marker does
    # The ways to write a link, each with a pattern for its addresses. Without links to go by, the first is used.
    styles: Mapping[str, str] = {"file": FILE_LINK}
    is_generated: ClassVar[bool] = False  # whether its pages are built into a website
    finds_by_name: ClassVar[bool] = False  # whether a link may name a file without its folder and suffix

    def __init__(self, root: Path) -> None:
        self.root = root
        self.settings: Fields = {}
        self.is_vault = False  # whether a note app keeps it
        self.url = ""  # where it is published, if that is known

    @classmethod
    def is_root(cls, folder: Path) -> bool:
        return any(exists(folder / name) for name in cls.markers)

    def contains(self, path: Path) -> bool:
        return True

    def fields(self, path: Path) -> Fields:
        """A page's front matter, with what it inherits."""
        inherited: dict[str, object] = {"date": path.name} if "_posts" in path.parts else {}
        for folder in reversed(path.parents):
            inherited |= self._section_fields(folder)
        return inherited | read_front_matter(path).fields

    def _section_fields(self, folder: Path) -> dict[str, object]:
        """What a section of Hugo or Zola passes down. It counts anywhere, since such a site may go unrecognised."""
        fields = read_front_matter(folder / "_index.md").fields
        inherited: dict[str, object] = {"draft": "true"} if word_of(fields, "draft") in YES else {}
        cascade = fields.get("cascade")
        for table in cascade if isinstance(cascade, list) else [cascade]:
            inherited = (table if isinstance(table, dict) else {}) | inherited
        return inherited

    def status(self, path: Path) -> PublishStatus:
        """As far as the file's place and the site's settings decide it."""
        if "_drafts" in path.parts:
            return PublishStatus.DRAFT
        is_partial = _PARTIAL.fullmatch(path.name) or {"_includes", "_layouts"} & set(path.parts)
        return PublishStatus.HIDDEN if is_partial else PublishStatus.UNMARKED

    def edition(self, path: Path) -> str:
        """The language or version of the site that a page is in. Links stay within one."""
        return ""

    def address(self, path: Path) -> str | None:
        """The path at which a page is published, from the top of the site. None if it can't be told."""
        return f"/{permalink.lstrip('/')}" if (permalink := text_of(self.fields(path), "permalink")) else None

    def redirects(self, path: Path) -> list[str]:
        """The other addresses that lead to a page."""
        return []

    def names(self, path: Path) -> list[str]:
        """What a wiki link may call a page, other than its file's name."""
        fields = read_front_matter(path).fields
        return list_of(fields, "aliases") + list_of(fields, "alias")

    def holds_prose(self, container: str) -> bool:
        """Whether the body of a container that opens like this is rendered as Markdown."""
        return container.startswith("<")

    def section_ids(self, headings: Sequence[MarkdownHeading]) -> Iterator[str]:
        """One for each heading. It is empty if the heading has none, or if that can't be told."""
        return (heading.fragment for heading in headings)

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        """A page's address as the source writes it, or None if this style has none for it."""
        return relative_href(url_of_absolute(source), url_of_absolute(target), section.id)

    def wiki_name(self, target: Path, section: Section, anchor: str, is_unique: bool) -> str:
        """What a wiki link calls the target. Empty if it can't name it."""
        if target.suffix != ".md" or not target.is_relative_to(self.root) or (section.id and not section.heading):
            return ""
        note = target.stem if is_unique else target.relative_to(self.root).with_suffix("").as_posix()
        parts = [note, *section.parents, section.heading] if section.id else [note]
        return "" if any("#" in part for part in parts) else "#".join(parts)


class GitHubSite(PlainSite):
    """Where `{#id}` is text. Nothing shows that files are read on GitHub alone, so this is only ever chosen."""

    name = "github"
    own_link = "(?!)"

    def section_ids(self, headings: Sequence[MarkdownHeading]) -> Iterator[str]:
        shown = (f"{it.text} {it.attributes}" if it.attributes.startswith("{") else it.text for it in headings)
        return unique_ids(map(github_slug, shown))


def relative_href(base: str, url: str, fragment: str) -> str:
    """A relative path between files on one drive or share, else the URL."""
    source, target = _FILE_URL.match(base), _FILE_URL.match(url)
    if source and target and unquote(source["drive"]).casefold() == unquote(target["drive"]).casefold():
        url = posixpath.relpath(target["path"], posixpath.dirname(source["path"])).replace(":", "%3A")
    return safe_href(url, fragment)


def safe_href(url: str, fragment: str) -> str:
    """In ASCII, and safe in Markdown and HTML."""
    quoted = quote(f"{url}#{fragment}" if fragment else url, safe="%/:?#&=+,;@!~")
    return _IPV6_HOST.sub(r"[\1]", quoted, count=1)
