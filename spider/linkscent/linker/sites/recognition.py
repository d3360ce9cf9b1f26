"""Finds the site that a file belongs to, by the settings files in the folders above it or else by its links."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from linkscent.core.errors import SettingsError
from linkscent.linker import sites
from linkscent.linker.sites.files import MARKDOWN_SUFFIXES, cached_until_changed, read_text
from linkscent.linker.sites.plain import PlainSite
from linkscent.parse.markdown import WIKI_LINK
from linkscent.parse.template_links import TEMPLATE_ADDRESS

SAMPLED_FILES = 300
# A glance at fewer files settles the kind of site, if their links are at least this many and agree by this share.
GLANCED_FILES, CLEAR_LINKS, CLEAR_SHARE = 25, 50, 0.8
_CODE = re.compile(r"^[ \t>]*+(`{3,}+|~{3,}+).*?(?:^[ \t>]*+\1|\Z)|`[^`\n]*+`", re.MULTILINE | re.DOTALL)
_ADDRESS = re.compile(
    rf"""(?<=\])(\(\[\[[^\[\]\n]++\]\]) | (?<!!)(\[\[[^\[\]\n]++\]\])
    | (?:\]\(|^[ \t]*+\[[^\[\]\n]++\]:)[ ]*+<?({TEMPLATE_ADDRESS}|[^\s()<>]++)""",
    re.MULTILINE | re.VERBOSE,
)
_CONTENT_FOLDERS = ("content", "_posts")


class SiteFinder:
    def __init__(self, files: Sequence[Path], folders: Sequence[Path] = (), name: str | None = None) -> None:
        """`files` are a corpus's, `folders` those that they were indexed from, and `name` is the kind of every site."""
        kinds = {kind.name: kind for kind in sites.SITES}
        if name and name.lower() not in kinds:
            raise SettingsError(f"There is no kind of site {name!r}. Choose from {', '.join(sorted(kinds))}.")
        self._chosen = kinds[name.lower()] if name else None
        self._files = [file for file in files if file.suffix.lower() in MARKDOWN_SUFFIXES]
        self._folders = set(folders) or _common_folder(files)
        self._marked, self._guessed = cache(self._marked_sites), cache(self._guessed_site)
        self._plain = cache(PlainSite)

    def site_of(self, path: Path) -> PlainSite:
        """A generator comes before a vault in which its pages are written, since it decides which links work."""
        around = self._marked(path.parent)
        if claims := [site for site in around if site.contains(path)]:
            return max(claims, key=lambda site: site.is_generated)
        folder = next((it for it in reversed(path.parents) if it in self._folders), None)
        if folder and not (self._chosen and around) and (site := self._guessed(folder)).contains(path):
            return site
        return self._plain(Path(path.anchor))

    def _marked_sites(self, folder: Path) -> list[PlainSite]:
        """Those whose markers are in this folder or above, the nearest first."""
        above = self._marked(folder.parent) if folder.parent != folder else []
        kinds = [self._chosen] if self._chosen else sites.SITES
        return [kind(folder) for kind in kinds if kind.is_root(folder)] + above

    def _guessed_site(self, folder: Path) -> PlainSite:
        kind = self._chosen
        if not kind:
            inside = (file for file in self._files if file.is_relative_to(folder))
            files = [file for file in inside if not any(site.contains(file) for site in self._marked(file.parent))]
            kind = _most_linked_kind(files)
        content = next((it for it in (folder, *folder.parents[:2]) if it.name in _CONTENT_FOLDERS), None)
        return kind(content.parent if content and kind.is_generated else folder)


def _most_linked_kind(files: Sequence[Path]) -> type[PlainSite]:
    """The kind whose own links most of the files' links are. A tie is plain."""
    notes = {file.stem.casefold() for file in files}
    for sample in GLANCED_FILES, SAMPLED_FILES:
        votes = Counter[type[PlainSite] | None]()
        for address, uses in Counter(address for _, address in written_addresses(files, sample)).items():
            votes[_owner(address, notes)] += uses
        kind = max(reversed(sites.SITES), key=votes.__getitem__)
        if votes[kind] >= max(CLEAR_LINKS, CLEAR_SHARE * (votes.total() - votes[None])):
            break
    return kind


def _owner(address: str, notes: set[str]) -> type[PlainSite] | None:
    """Double brackets that name no note may be anything, such as [[TOC]] or a citation."""
    if (wiki := WIKI_LINK.match(address)) and wiki[1].rpartition("/")[2].strip().casefold() not in notes:
        return None
    return next((kind for kind in sites.SITES if re.match(kind.own_link, address)), None)


def _common_folder(files: Iterable[Path]) -> set[Path]:
    try:
        return {Path(os.path.commonpath([file.parent for file in files]))}
    except ValueError:  # there are none, or they are on several drives
        return set()


def written_addresses(files: Sequence[Path], sample: int = SAMPLED_FILES) -> Iterator[tuple[Path, str]]:
    """Where the links in an even sample of the files lead, as that is written. A wiki link keeps its brackets."""
    for file in files[:: len(files) // sample + 1]:
        yield from ((file, address) for address in _addresses_in(file))


@cached_until_changed
def _addresses_in(file: Path) -> list[str]:
    lines = (line for line in _CODE.sub("", read_text(file)).split("\n") if "]" in line)
    return ["".join(found) for found in _ADDRESS.findall("\n".join(lines))]
