"""`link_report`: the links among a site's files, those that are broken, and the pages that have none to them."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from linkscent.core.errors import DraftError, SettingsError, SourceError
from linkscent.core.records import OnProgress, silent
from linkscent.core.urls import file_url, path_of, quote_path, typed_url
from linkscent.corpus.page_names import PageNames
from linkscent.linker.draft import Draft, EmptyDraftError, draft_paths
from linkscent.linker.link_checker import LinkChecker, PageLink
from linkscent.linker.sites.files import text_of
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sites.plain import PublishStatus
from linkscent.linker.sites.publication import PublicationFilter
from linkscent.linker.sites.recognition import SiteFinder
from linkscent.parse.metadata import front_matter
from linkscent.parse.sources import Sources, documents_in, source_paths

_HOME = re.compile(r"_?index|readme|home", re.IGNORECASE)


@dataclass
class LinkReport:
    """The state of the links in some files.

    Attributes:
        pages: The title of each file that was asked about.
        links: The links between different pages that have one of these files at either end.
        broken: The links in these files that lead to no page, or to no section of it.
        orphans: Those that are published, and that no other page links to.
        unchecked: The links that lead to none of the site's files, but may lead to a page that is generated.
        errors: Why each file that couldn't be read was left out.
    """

    pages: dict[Path, str] = field(default_factory=dict)
    links: list[PageLink] = field(default_factory=list)
    broken: list[PageLink] = field(default_factory=list)
    orphans: list[Path] = field(default_factory=list)
    unchecked: list[PageLink] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def backlinks(self, page: str | Path) -> list[PageLink]:
        """Return the links to one of the pages, by its file or its title. Raises `SettingsError` for any other."""
        titles = {file_url(path): title for path, title in self.pages.items()}
        folders = {folder for path in self.pages for folder in path.parents}
        if not (url := PageNames(titles, {}, list(folders)).find(str(page))):
            raise SettingsError(f"'{page}' is not the file or the title of exactly one of these pages.")
        return [link for link in self.links if link.target == path_of(url)]


def link_report(
    paths: Sources, *, site: str | None = None, base_url: str | None = None, progress: OnProgress = silent
) -> LinkReport:
    """Read the links of these folders and files, and of the rest of their site. It uses no database and no network.

    `site` names the kind of site, if it isn't to be recognised. With `base_url`, where the one folder is published,
    links that start with it count as internal. `progress` is called as in `index`.
    """
    named = [path.resolve() if path.is_dir() else path_of(file_url(path)) for path in source_paths(paths)]
    if base_url and not (len(named) == 1 and named[0].is_dir()):
        raise SettingsError("--base-url goes with one folder.")
    try:
        wanted = set(draft_paths(named))
        folders = [path if path.is_dir() else path.parent for path in named]
        files = sorted(wanted | _other_pages(wanted, folders, site))
    except OSError as error:
        raise SourceError(f"Can't read {error.filename}: {error.strerror}.") from None
    base = typed_url(base_url).rstrip("/") + "/" if base_url else ""
    published = {base + quote_path(it.relative_to(named[0]).as_posix()): file_url(it) for it in wanted if base}
    lookup = PageLookup(list(map(file_url, files)), published, list(map(file_url, folders)), site)
    checker, publication, report = LinkChecker(lookup, folders, base), PublicationFilter(lookup), LinkReport()
    homes = {path for page, path in lookup.paths.items() if lookup.sites[page].address(path) == "/"}
    for done, file in enumerate(files, 1):
        try:
            draft = _read(file)
            links = list(checker.links_of(draft))
        except DraftError as error:
            report.errors += [str(error)] if file in wanted else []
            continue
        report.links += [it for it in links if it.target not in (None, file) and {file, it.target} & wanted]
        if file in wanted:
            report.pages[file] = _title(draft, file)
            report.broken += [it for it in links if it.problem]
            report.unchecked += [it for it in links if not (it.problem or it.target)]
            is_public = publication.status_of(draft).status in (PublishStatus.UNMARKED, PublishStatus.MARKED)
            is_home = _HOME.fullmatch(file.stem) and file.parent in folders
            report.orphans += [file] if is_public and not is_home and file not in homes else []
        progress("Reading links", done, len(files))
    linked = {link.target for link in report.links}
    report.orphans = [file for file in report.orphans if file not in linked]
    return report


def _other_pages(files: set[Path], folders: list[Path], name: str | None) -> set[Path]:
    """The pages that these files can link to: those in the named folders, and in the rest of each one's site."""
    finder = SiteFinder(sorted(files), folders, name)
    sites = {site for site in map(finder.site_of, files) if site.is_root(site.root)}
    pages = {path for site in sites for path in documents_in(site.root) if site.contains(path)}
    return pages.union(*map(documents_in, set(folders)))


def _read(file: Path) -> Draft:
    with suppress(EmptyDraftError):
        return Draft.read(file)
    return Draft("", path=file)  # a stub that is yet to be written can still be an orphan


def _title(draft: Draft, file: Path) -> str:
    heading = next((draft.prose.text[start:end].strip() for start, end in draft.prose.headings if start == 0), "")
    return text_of(front_matter(draft.text).fields, "title") or heading or file.stem
