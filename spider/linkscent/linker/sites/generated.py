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
            yield "" if is_computed and made != heading.own_id else made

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


def template_renders_markdown(templates: Iterable[Path], pattern: str) -> bool:
    """Whether the first of a shortcode's templates that exists matches the pattern, and doesn't show code."""
    text = next(filter(None, map(read_text, templates)), "")
    return bool(re.search(pattern, text)) and not re.search(r"<(?:pre|code|script|a)\b[^>]*>\s*\{\{|highlight", text)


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


def as_folder(*parts: str) -> str:
    """An address that starts and ends with a slash."""
    return re.sub("//+", "/", f"/{'/'.join(parts)}/")
