"""Loads sources into a store, and removes the pages that they no longer have."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.records import MAX_PAGE_BYTES, Document, OnProgress, RawPage
from linkscent.core.urls import file_url, path_of, url_of_absolute
from linkscent.corpus.renames import MissingFiles, PublishedUrls, moved_path, renamed_folders
from linkscent.parse.document import parse
from linkscent.parse.sources import SourceReader, summary
from linkscent.parse.warc import Revisit, payload_digests
from linkscent.store import Store
from linkscent.store.pages import Provenance, digest

if TYPE_CHECKING:
    from linkscent.parse.sandbox import SandboxedParser

MAX_BATCH, MAX_BATCH_BYTES = 64, 500_000  # of the pages that are parsed while those before them are stored


@dataclass
class IndexReport:
    """What `index` or `train` did. The first five fields count pages."""

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    repeated: int = 0  # URLs that came more than once; the last page is kept
    skipped: dict[str, str] = field(default_factory=dict)  # pages that can't be read: the reason for each URL
    passed_over: dict[str, int] = field(default_factory=dict)  # files and records that are no pages, by kind
    renamed: dict[Path, Path] = field(default_factory=dict)  # the new name of each folder that was taken for renamed
    model: Mapping[str, object] = field(default_factory=dict)  # the facts on its card
    kept_model: bool = False  # whether so little had changed that it wasn't fitted again
    learned_links: bool = False  # whether there were enough links to learn from; otherwise a prior stands in


async def load_sources(
    store: Store,
    paths: Sequence[Path],
    base_url: str | None,
    progress: OnProgress,
    forget: Sequence[Path] = (),
    moved: Mapping[Path, Path] = {},
) -> IndexReport:
    """Store the sources' pages. Without `base_url` files keep their URLs, and an empty one restores `file:` URLs.

    `moved` has the new place of sources that are known to have moved. Without it, renamed folders are looked for.
    """
    # Only here, since `has_changes` usually spares `link` this call.
    from linkscent.corpus.result_log import log_results
    from linkscent.parse.sandbox import SandboxedParser

    if not paths and not forget:
        return IndexReport()
    names = {path: _source_name(path) for path in paths}
    forgotten = {_source_name(path): path for path in forget}
    folders = [name for path, name in names.items() if path.is_dir()]
    reader = SourceReader(base_url)
    missing_files = await MissingFiles.load(store)
    with SandboxedParser() as parser:
        loader = _PageLoader(store, parser, await store.pages.provenance(), missing_files)
        report = loader.report
        report.skipped = reader.skipped
        renamed = {url_of_absolute(old): _source_name(new) for old, new in moved.items()}
        renamed = renamed or await renamed_folders(store, loader.stored, folders, forgotten)
        await loader.follow_renames(renamed)
        for name, path in forgotten.items():
            if name not in renamed:
                await loader.forget(path)
        if base_url is not None:
            missing_files.forget_urls({*names.values()})
        back = await missing_files.returning(loader.stored, {*names.values()})
        urls = PublishedUrls(loader.stored, back) if base_url is None else PublishedUrls({}, {})
        with_pages = set()

        async def add(found: _IncomingPage, parsed: _Parsed | None = None) -> None:
            with_pages.add(found.path)
            await loader.add(found, parsed)
            progress("Reading pages", len(loader.seen), None)

        pages = (_IncomingPage.of(urls.apply(page), path, names[path]) for path, page in reader.read_all(paths))
        async for found, parsed in loader.parse_ahead(pages):
            await add(found, parsed)
        async for path, page in _revisits(store, reader):
            await add(_IncomingPage.of(urls.apply(page), path, names[path]))
    report.passed_over = dict(reader.passed_over)
    # An empty folder may be a drive that isn't mounted. An archive may rightly add nothing to the others.
    for path in (path for path in paths if path not in with_pages):
        if names[path] in folders or not (report.skipped or (with_pages and report.passed_over)):
            raise _no_pages(path, report.passed_over if len(paths) == 1 else {}, bool(loader.pages_of(names[path])))
    # A folder shows what no longer exists. A file of rows may be just the latest batch, so it only adds.
    await loader.remove_unseen(folders)
    await missing_files.restore(back, loader.url_of, loader.stored)
    if report.skipped and not loader.stored:
        url, reason = next(iter(report.skipped.items()))
        raise SourceError(f"No page could be read. {url}: {reason}.")
    if not loader.stored:
        await store.models.clear()
    await missing_files.save()
    await log_results(store)
    return report


def has_changes(stored: Mapping[str, Provenance], paths: Sequence[Path]) -> bool:
    """Whether these folders and documents differ from their stored pages. It parses nothing and needs no lock."""
    names, urls = {path: _source_name(path) for path in paths}, PublishedUrls(stored, {})
    pages = ((urls.apply(page), names[path]) for path, page in SourceReader().read_all(paths))
    now = {page.url: Provenance(source, page.file, digest(page)) for page, source in pages}
    sources = set(names.values())
    return now != {url: page for url, page in stored.items() if page.source in sources}


def _no_pages(path: Path, passed_over: Mapping[str, int], had_pages: bool) -> SourceError:
    others = f" Passed over: {summary(passed_over)}." if passed_over else ""
    advice = " --forget removes those that it had." if had_pages else ""
    return SourceError(f"There are no HTML, Markdown, text or PDF pages in {path}.{others}{advice}")


async def _revisits(store: Store, reader: SourceReader) -> AsyncIterator[tuple[Path, RawPage]]:
    """The revisits whose payload only the database has, once all the sources have been read."""
    by_digest: dict[str, list[Revisit]] = defaultdict(list)
    for revisit in reader.revisits.values():
        # The digest of a compressed payload can't be checked, since pages are stored decoded.
        received = await store.pages.received(revisit.original_url)
        if received and (not revisit.is_verbatim or revisit.digest in payload_digests(received[0].body)):
            yield revisit.source, revisit.page(received[0])
        else:
            by_digest[revisit.digest].append(revisit)
    for url in await store.pages.urls() if any(by_digest) else ():
        if by_digest and (received := await store.pages.received(url)):
            for revisit in (it for key in payload_digests(received[0].body) for it in by_digest.pop(key, ())):
                yield revisit.source, revisit.page(received[0])
    for revisit in (it for revisits in by_digest.values() for it in revisits):
        of = "" if revisit.original_url == revisit.url else f" of {revisit.original_url}"
        reader.skipped[revisit.url] = f"it is a revisit{of}; add the WARC that has its content"


def _source_name(path: Path) -> str:
    return file_url(path.resolve())


_Parsed = Document | UnreadablePageError


class _IncomingPage(NamedTuple):
    raw: RawPage
    path: Path  # of its source
    provenance: Provenance

    @classmethod
    def of(cls, raw: RawPage, path: Path, source: str) -> "_IncomingPage":
        return cls(raw, path, Provenance(source, raw.file, digest(raw)))


def _batches(pages: Iterable[_IncomingPage]) -> Iterator[list[_IncomingPage]]:
    batch, size = [], 0
    for page in pages:
        batch.append(page)
        size += len(page.raw.body)
        if len(batch) == MAX_BATCH or size >= MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _PageLoader:
    def __init__(
        self, store: Store, parser: "SandboxedParser", stored: dict[str, Provenance], missing_files: "MissingFiles"
    ) -> None:
        self.report = IndexReport()
        self.stored = stored
        self.seen: set[str] = set()
        self.url_of: dict[str, str] = {}  # for each file that has just been read
        self._store, self._parser, self._absences = store, parser, missing_files

    async def parse_ahead(self, pages: Iterable[_IncomingPage]) -> AsyncIterator[tuple[_IncomingPage, _Parsed | None]]:
        """Each page in order, parsed if it looks new. The sandbox works on one batch while the last is stored."""
        loop = asyncio.get_running_loop()
        parsing: asyncio.Future[list[tuple[_IncomingPage, _Parsed | None]]] | None = None
        for batch in _batches(pages):
            ready = await parsing if parsing else []
            parsing = loop.run_in_executor(None, self._parse_batch, batch, list(map(self._looks_new, batch)))
            for found in ready:
                yield found
        for found in await parsing if parsing else []:
            yield found

    def _parse_batch(
        self, batch: list[_IncomingPage], wanted: list[bool]
    ) -> list[tuple[_IncomingPage, _Parsed | None]]:
        jobs = [(parse, page.raw) for page in compress(batch, wanted)]
        results = iter(self._parser.run_all(jobs) if jobs else ())
        return [(page, next(results) if is_wanted else None) for page, is_wanted in zip(batch, wanted, strict=True)]

    def _looks_new(self, page: _IncomingPage) -> bool:
        """A page before it at the same URL may yet change the answer."""
        old = self.stored.get(page.raw.url)
        return old != page.provenance and not (old and old.source is None) and len(page.raw.body) <= MAX_PAGE_BYTES

    async def add(self, found: _IncomingPage, parsed: _Parsed | None) -> None:
        page, new = found.raw, found.provenance
        old = self.stored.get(page.url)
        if old and old.source is None:
            self.report.skipped[page.url] = "the crawled copy is kept"
            return
        repeated = page.url in self.seen
        self.seen.add(page.url)
        if page.file:
            self.url_of[page.file] = page.url
        if old != new:
            try:
                if isinstance(document := parsed or self._parser.parse(page), UnreadablePageError):
                    raise document
                if wall := document.directives.wall:
                    raise UnreadablePageError(f"it is {wall}")
                await self._store.pages.put(page, document, new.source)
            except UnreadablePageError as error:
                self.report.skipped[page.url] = f"{error}; its earlier text is kept" if old else str(error)
                return
            self.stored[page.url] = new
            if old and page.file:
                self._absences.note_replacement(page.url, old, page.file)
        if repeated:
            self.report.repeated += 1
        elif not old:
            self.report.added += 1
        elif old.digest == new.digest:
            self.report.unchanged += 1
        else:
            self.report.changed += 1

    def pages_of(self, source: str) -> list[str]:
        return [url for url, page in self.stored.items() if page.source == source]

    async def follow_renames(self, renamed: Mapping[str, str]) -> None:
        """Take a renamed source's pages to be from where it is now."""
        files = {}
        self._absences.note_renames(self.stored, renamed)
        for url, page in self.stored.items():
            if page.source and page.source in renamed:
                files[page.file] = moved_path(page.file, page.source, renamed[page.source])
                self.stored[url] = Provenance(renamed[page.source], files[page.file], page.digest)
        await self._store.rejections.move(files=files)
        self._absences.follow(files=files)
        self.report.renamed = {path_of(old): path_of(new) for old, new in renamed.items()}

    async def forget(self, path: Path) -> None:
        if not (urls := self.pages_of(_source_name(path))):
            raise SettingsError(f"No page in {self._store.location} was indexed from {path}.")
        await self._remove(urls)

    async def remove_unseen(self, folders: Sequence[str]) -> None:
        """Remove the pages that these folders no longer have. Feedback follows a file to its new URL."""
        unseen = {url: page for url, page in self.stored.items() if url not in self.seen}
        moves = {url: self.url_of[page.file] for url, page in unseen.items() if page.file in self.url_of}
        await self._store.feedback.move(moves)
        await self._store.rejections.move(targets=moves)
        self._absences.follow(urls=moves)
        missing = {url: page for url, page in unseen.items() if url not in moves and page.source in folders}
        await self._absences.note_missing(missing)
        await self._remove([*moves, *missing])

    async def _remove(self, urls: Sequence[str]) -> None:
        await self._store.pages.remove(urls)
        self.report.removed += len(urls)
        for url in urls:
            del self.stored[url]
