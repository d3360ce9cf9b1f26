"""What the site generators share: a folder of content, and an address for each page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from linkscent.linker.sites.files import exists, read_text
from linkscent.linker.sites.plain import WIKI_LINK, PlainSite, PublishStatus, Section, safe_href
from linkscent.parse.markdown import MarkdownHeading

ADDRESS_STYLES = {"path": r"/(?![^#]*\.(?:mdx?|markdown)(?:#|$))", "url": r"https?://", "wiki": WIKI_LINK}
# A heading with one of these is changed by a template or a plugin before its id is made.
_COMPUTED = re.compile(r"\{[{%]|(?<![\w:]):[a-z][\w+-]*:(?![\w:])|\[\^|\$[^$]+\$")
_TAB_GROUPS = {"tabs", "tabpane"}
_CALLOUTS = {"note", "notice", "tip", "hint", "info", "important", "warning", "caution", "danger", "alert", "callout"}
_CALLOUTS |= {"admonition", "details", "tab"}
_SHOWS_CODE = re.compile(r"<(?:pre|code|script|a)\b[^<>]*>\s*\{\{|[ (|][hH]ighlight |\.Highlight")


class GeneratedSite(PlainSite):
    is_generated = True
    suffixes: ClassVar[tuple[str, ...]] = (".md",)  # of the files that become pages

    def content_folder(self, name: str) -> Path:
        """A site that has no settings file may be just its content."""
        return (self.root / name).resolve() if exists(self.root / name) or self.is_root(self.root) else self.root

    def status(self, path: Path) -> PublishStatus:
        if "_drafts" in path.parts:
            return PublishStatus.DRAFT
        return PublishStatus.HIDDEN if self.leaves_out(path) else PublishStatus.UNMARKED

    def leaves_out(self, path: Path) -> bool:
        return False

    def names(self, path: Path) -> list[str]:
        return []

    def section_ids(self, headings: Sequence[MarkdownHeading]) -> Iterator[str]:
        for heading, made in zip(headings, self.heading_ids(headings), strict=True):
            is_computed = _COMPUTED.search(re.sub(r"`[^`{]*`", "", heading.source))
            # Generators and their versions differ on what a heading gets when its slug is next to nothing.
            is_unsure = is_computed or re.fullmatch(r"-[-\d]*", made)
            yield "" if is_unsure and made != heading.own_id else made

    def heading_ids(self, headings: Sequence[MarkdownHeading]) -> Iterable[str]:
        return super().section_ids(headings)

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        if style == "file":
            return super().href(style, source, target, section)
        if style not in ("path", "url") or (address := self.address(target)) is None:
            return None
        if style == "url" and "://" not in self.url:
            return None
        start = self.url if style == "url" else urlsplit(self.url).path
        return safe_href(start.rstrip("/") + address, section.id)

    def wiki_name(self, target: Path, section: Section, anchor: str, is_unique: bool) -> str:
        """A plugin reads these, and plugins differ on where a path starts."""
        return super().wiki_name(target, section, anchor, is_unique) if is_unique else ""


def shortcode_holds_prose(name: str, templates: Iterable[Path] = (), renders: str = "") -> bool:
    """By whether its template matches `renders`. A theme or plugin may keep that elsewhere, and then its name tells."""
    if name in _TAB_GROUPS:  # each tab decides for itself
        return True
    if not (template := next(filter(None, map(read_text, templates)), "")):
        return name in _CALLOUTS
    return bool(re.search(renders, template)) and not _SHOWS_CODE.search(template)


def is_ignored(parts: tuple[str, ...], patterns: Iterable[str]) -> bool:
    """The patterns are as in .gitignore, where the last one that matches decides."""
    ignored = False
    for line in patterns:
        if (pattern := line.partition(" #")[0].strip()) and not pattern.startswith("#"):
            glob = pattern.removeprefix("!")
            names = [*([] if "/" in glob.rstrip("/") else ["**"]), *glob.strip("/").split("/")]
            if _starts_with(parts[:-1] if glob.endswith("/") else parts, names):
                ignored = glob == pattern
    return ignored


def _starts_with(parts: tuple[str, ...], globs: list[str]) -> bool:
    if globs[:1] == ["**"]:
        return any(_starts_with(parts[skipped:], globs[1:]) for skipped in range(len(parts)))
    return not globs or (bool(parts) and fnmatchcase(parts[0], globs[0]) and _starts_with(parts[1:], globs[1:]))


def matches(pattern: str, text: str) -> bool:
    """For a regular expression from a site's settings, which may be in a dialect that Python doesn't read."""
    try:
        return bool(re.search(pattern, text))
    except re.error:
        return False


def valid_url(text: str) -> str:
    try:
        return urlsplit(text).geturl()
    except ValueError:
        return ""


def as_folder(*parts: str) -> str:
    """An address that starts and ends with a slash."""
    return re.sub("//+", "/", f"/{'/'.join(parts)}/")
