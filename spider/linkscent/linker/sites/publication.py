"""Which pages a page may link to: those that are published, on its own site and in its own language.

It is read from the files and not from the database, since a note can become a draft after it was indexed.
"""

import os
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import Sparse
from linkscent.core.urls import is_web
from linkscent.linker.draft import Draft
from linkscent.linker.sites.files import NO, YES, Fields, date_of, exists, word_of
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sites.plain import PlainSite, PublishStatus
from linkscent.parse.metadata import front_matter

# Marks mean nothing once this many marked notes, and half of them all, link to unmarked ones with this share of links.
MIN_CROSSING_NOTES, MIN_CROSSING_SHARE = 10, 0.25

_PUBLISHED = {PublishStatus.UNMARKED, PublishStatus.MARKED}
_MAY_LINK_TO = {
    PublishStatus.DRAFT: set(PublishStatus),
    PublishStatus.HIDDEN: _PUBLISHED,
    PublishStatus.UNMARKED: _PUBLISHED,
    PublishStatus.MARKED: {PublishStatus.MARKED},
}
_NOT_RENDERED = NO | {"never", "link"}
# The first status with a field that has one of these values is the file's.
_MARKS = {
    PublishStatus.DRAFT: {"draft": YES, "status": {"draft"}, "published": NO, "publish": NO, "public": NO},
    PublishStatus.HIDDEN: {
        "unlisted": YES,
        "headless": YES,
        "render": NO,
        "build.render": _NOT_RENDERED,
        "_build.render": _NOT_RENDERED,
    },
    PublishStatus.MARKED: {"publish": YES, "public": YES, "dg-publish": YES},
}
_START_DATES, _END_DATES = ("publishdate", "pubdate", "published", "date"), ("expirydate", "unpublishdate")


class Publication(NamedTuple):
    """How and where a file is published."""

    status: PublishStatus
    site: PlainSite
    edition: str


class PublicationFilter:
    def __init__(self, lookup: PageLookup, links: Sparse | None = None) -> None:
        """`links` is (pages, pages), and has those that the authors made."""
        self._lookup, self._links = lookup, links
        self._ignores_marks = cache(self._links_ignore_marks)
        self._cache: dict[int, tuple[tuple[int, int], Publication]] = {}

    def status_of(self, draft: Draft) -> Publication:
        site = self._lookup.site_of(path := draft.location)
        return _publication(site, path, {**site.fields(path), **front_matter(draft.text).fields})

    def allows(self, source: Publication, page: int) -> bool:
        return self.can_reach(source, page) and self.is_published_for(source, page)

    def can_reach(self, source: Publication, page: int) -> bool:
        """Whether a link to it would work on the source's site, and stay in its language."""
        if not source.site.is_generated or not (target := self._of_page(page)):
            return True
        if target.site is source.site:
            return target.edition == source.edition
        return is_web(self._lookup.urls[page]) or bool(self._lookup.public_url(page))

    def is_published_for(self, source: Publication, page: int) -> bool:
        """A generator's draft will be published one day, and a link from it to another draft would then be broken."""
        if not (target := self._of_page(page)):
            return True
        if (source.status, target.status) == (PublishStatus.MARKED, PublishStatus.UNMARKED):
            return self._ignores_marks(source.site)
        return target.status in _MAY_LINK_TO[source.status] and (
            target.status in _PUBLISHED or not source.site.is_generated
        )

    def _of_page(self, page: int) -> Publication | None:
        """None for a web page, and for a file that is gone, which the linker reports itself."""
        if not (path := self._lookup.paths.get(page)) or not exists(path):
            return None
        stat, site = path.stat(), self._lookup.sites[page]
        version = stat.st_mtime_ns, stat.st_size
        if page not in self._cache or self._cache[page][0] != version:
            fields = site.fields(path) if os.access(path, os.R_OK) else {"unlisted": "true"}
            self._cache[page] = version, _publication(site, path, fields)
        return self._cache[page][1]

    def _links_ignore_marks(self, site: PlainSite) -> bool:
        """Marks tell public from private, unless the authors' own marked notes link freely to unmarked ones."""
        if self._links is None:
            return False
        statuses = {page: it.status for page in self._lookup.members.get(site, ()) if (it := self._of_page(page))}
        marked, unmarked = (
            np.array([page for page, status in statuses.items() if status is wanted], np.int32)
            for wanted in (PublishStatus.MARKED, PublishStatus.UNMARKED)
        )
        links = self._links[marked]
        crossing = links[:, unmarked]
        notes = np.count_nonzero(np.diff(crossing.indptr))
        return bool(
            notes >= max(MIN_CROSSING_NOTES, len(marked) / 2) and crossing.nnz >= MIN_CROSSING_SHARE * links.nnz
        )


def _publication(site: PlainSite, path: Path, fields: Fields) -> Publication:
    marks = (status for status, marks in _MARKS.items() if any(word_of(fields, key) in marks[key] for key in marks))
    marked, placed = next(marks, PublishStatus.UNMARKED), site.status(path)
    if site.is_vault:  # a note's own mark overrides its folder's, and its date means nothing
        status = placed if marked is PublishStatus.UNMARKED else marked
    elif PublishStatus.DRAFT in (marked, placed):
        status = PublishStatus.DRAFT
    else:
        status = PublishStatus.HIDDEN if placed is PublishStatus.HIDDEN or _is_out_of_date(fields) else marked
    return Publication(status, site, site.edition(path))


def _is_out_of_date(fields: Fields) -> bool:
    now = datetime.now(UTC).astimezone()
    start, end = (date_of(fields, *keys) or now for keys in (_START_DATES, _END_DATES))
    return not start.replace(tzinfo=start.tzinfo or now.tzinfo) <= now <= end.replace(tzinfo=end.tzinfo or now.tzinfo)
