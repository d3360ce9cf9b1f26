"""Loads sources into a store.

It recognises files that were indexed before: in a renamed folder, after an absence, or under a published URL.
"""

import os
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.records import MAX_PAGE_BYTES, OnProgress, RawPage
from linkscent.core.urls import file_url, is_web, path_of
from linkscent.parse.document import decode_text
from linkscent.parse.sandbox import SandboxedParser
from linkscent.parse.sources import SourceReader, summary
from linkscent.parse.warc import Revisit, payload_digests
from linkscent.store import Store
from linkscent.store.pages import Provenance, digest
from linkscent.text.tokens import words

COMPARED_FILES = 50
KEPT_WORDS = 0.8  # the share of a file's words that it must still have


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
    learned_links: bool = False  # whether there were enough links to learn from; otherwise a prior stands in


async def load_sources(
    store: Store, paths: Sequence[Path], base_url: str | None, progress: OnProgress, forget: Sequence[Path] = ()
) -> IndexReport:
    """Store the sources' pages. Without `base_url` files keep their URLs, and an empty one restores `file:` URLs."""
    if not paths and not forget:
        return IndexReport()
    names = {path: _source_name(path) for path in paths}
    forgotten = {_source_name(path): path for path in forget}
    folders = [name for path, name in names.items() if path.is_dir()]
    reader = SourceReader(base_url)
    absences = await Absences.load(store)
    with SandboxedParser() as parser:
        loader = _PageLoader(store, parser, await store.pages.provenance(), absences)
        report = loader.report
        report.skipped = reader.skipped
        renamed = await loader.follow_renames(folders, forgotten)
        for name, path in forgotten.items():
            if name not in renamed:
                await loader.forget(path)
        if base_url is not None:
            absences.forget_urls({*names.values()})
        back = await absences.returning(loader.stored, {*names.values()})
        urls = PublishedUrls(loader.stored, back) if base_url is None else PublishedUrls({}, {})
        with_pages = set()
        async for path, page in _pages(store, reader, paths):
            with_pages.add(path)
            await loader.add(urls.apply(page), names[path])
            progress("Reading pages", len(loader.seen), None)
    report.passed_over = dict(reader.passed_over)
    # An empty folder may be a drive that isn't mounted. An archive may rightly add nothing to the others.
    for path in (path for path in paths if path not in with_pages):
        if names[path] in folders or not (report.skipped or (with_pages and report.passed_over)):
            raise _no_pages(path, report.passed_over if len(paths) == 1 else {}, bool(loader.pages_of(names[path])))
    # A folder shows what no longer exists. A file of rows may be just the latest batch, so it only adds.
    await loader.remove_unseen(folders)
    await absences.restore(back, loader.url_of, loader.stored)
    if report.skipped and not loader.stored:
        url, reason = next(iter(report.skipped.items()))
        raise SourceError(f"No page could be read. {url}: {reason}.")
    if not loader.stored:
        await store.models.clear()
    await absences.save()
    return report


def _no_pages(path: Path, passed_over: Mapping[str, int], had_pages: bool) -> SourceError:
    others = f" Passed over: {summary(passed_over)}." if passed_over else ""
    advice = " --forget removes those that it had." if had_pages else ""
    return SourceError(f"There are no HTML, Markdown, text or PDF pages in {path}.{others}{advice}")


async def _pages(store: Store, reader: SourceReader, paths: Sequence[Path]) -> AsyncIterator[tuple[Path, RawPage]]:
    """The sources' pages, and then the revisits whose payload only the database has."""
    for found in reader.read_all(paths):
        yield found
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


class _PageLoader:
    def __init__(
        self, store: Store, parser: SandboxedParser, stored: dict[str, Provenance], absences: "Absences"
    ) -> None:
        self.report = IndexReport()
        self.stored = stored
        self.seen: set[str] = set()
        self.url_of: dict[str, str] = {}  # for each file that has just been read
        self._store, self._parser, self._absences = store, parser, absences

    async def add(self, page: RawPage, source: str) -> None:
        old = self.stored.get(page.url)
        new = Provenance(source, page.file, digest(page))
        if old and old.source is None:
            self.report.skipped[page.url] = "the crawled copy is kept"
            return
        repeated = page.url in self.seen
        self.seen.add(page.url)
        if page.file:
            self.url_of[page.file] = page.url
        if old != new:
            try:
                await self._store.pages.put(page, self._parser.parse(page), source)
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

    async def follow_renames(self, folders: Sequence[str], forgotten: Collection[str]) -> dict[str, str]:
        """Take a renamed folder's pages to be from where it is now. Returns each one's old name and new."""
        renamed = await _renamed_folders(self._store, self.stored, folders, forgotten)
        files = {}
        self._absences.note_renames(self.stored, renamed)
        for url, page in self.stored.items():
            if page.source in renamed:
                files[page.file] = _moved(page.file, page.source, renamed[page.source])
                self.stored[url] = Provenance(renamed[page.source], files[page.file], page.digest)
        await self._store.rejections.move(files=files)
        self._absences.follow(files=files)
        self.report.renamed = {path_of(old): path_of(new) for old, new in renamed.items()}
        return renamed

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


class IndexedFile(NamedTuple):
    """A page that was read from a document file. `file` and `source` are `file:` URLs."""

    url: str
    source: str
    file: str

    @property
    def from_folder(self) -> bool:
        """Whether its source was a folder, and not the file itself."""
        return self.file != self.source


def _indexed_files(stored: Mapping[str, Provenance]) -> list[IndexedFile]:
    """The pages that came from document files, and not from a crawl, a WARC or JSONL."""
    return [IndexedFile(url, page.source, page.file) for url, page in stored.items() if page.source and page.file]


async def _renamed_folders(
    store: Store, stored: Mapping[str, Provenance], folders: Sequence[str], forgotten: Collection[str]
) -> dict[str, str]:
    """For each source that has vanished, the one of these folders that has most of its files, much as they were.

    A folder that was indexed beside it is a copy and no new name, unless the user asks to forget the source.
    """
    files = defaultdict(list)
    for page in _indexed_files(stored):
        if page.from_folder:
            files[page.source].append(page)
    renamed = {}
    for source in (source for source in files if not _exists(source)):
        for folder in (folder for folder in folders if folder not in files or source in forgotten):
            if await _mostly_match(store, [(page.url, _moved(page.file, source, folder)) for page in files[source]]):
                renamed[source] = folder
    return renamed


def _moved(file: str, old_folder: str, new_folder: str) -> str:
    return new_folder.rstrip("/") + file.removeprefix(old_folder.rstrip("/"))  # a drive's root ends in a slash


class Absence(NamedTuple):
    """What a missing file had."""

    source: str
    url: str  # that the file had; empty if its folder has had another base URL since
    # Where the user's feedback and rejections are now. Unless it was taken for renamed, that is the file itself.
    successor_file: str
    successor_url: str


class Absences:
    """Files that have left the index, so that they get their URLs and feedback back if they return.

    A drive that is offline looks the same as a rename or a deletion.
    """

    def __init__(self, store: Store, by_file: dict[str, Absence]) -> None:
        self._store, self._by_file = store, by_file

    @classmethod
    async def load(cls, store: Store) -> Self:
        rows = await store.feedback.absences()
        return cls(store, {file: Absence(*row) for file, row in rows.items()})

    async def save(self) -> None:
        await self._store.feedback.save_absences(self._by_file)

    async def returning(self, stored: Mapping[str, Provenance], sources: Collection[str]) -> dict[str, Absence]:
        """The files in these sources that are back. Another folder under a renamed one's name doesn't count."""
        back = {}
        by_renamed_source = defaultdict(list)
        for file, absence in self._by_file.items():
            if absence.successor_file != file:
                by_renamed_source[absence.source].append((file, absence))
            elif _is_within(file, sources) and _exists(file):
                back[file] = absence
        for files in by_renamed_source.values():
            if present := {file: absence for file, absence in files if _is_within(file, sources) and _exists(file)}:
                pairs = [(absence.successor_url, file) for file, absence in files if absence.successor_url in stored]
                if not pairs or await _mostly_match(self._store, pairs):
                    back |= present
        return back

    async def note_missing(self, pages: Mapping[str, Provenance]) -> None:
        """Only a file that has something to lose is noted: a published URL, feedback or a rejected link."""
        named = {url for remark in await self._store.feedback.all() for url in (remark.url, remark.other)}
        named |= {url for it in await self._store.rejections.all() for url in (it.file, it.url.partition("#")[0])}
        for page in _indexed_files(pages):
            if is_web(page.url) or page.url in named:
                self._by_file[page.file] = Absence(page.source, page.url, page.file, page.url)

    def note_renames(self, stored: Mapping[str, Provenance], renamed: Mapping[str, str]) -> None:
        for file, absence in list(self._by_file.items()):
            if folder := renamed.get(absence.source):  # it may turn up under either name
                self._by_file[_moved(file, absence.source, folder)] = absence._replace(source=folder)
        for page in _indexed_files(stored):
            if page.source in renamed:
                self._by_file[page.file] = Absence(page.source, page.url, page.file, page.url)

    def note_replacement(self, url: str, old: Provenance, file: str) -> None:
        """Another file has been published at this URL."""
        for page in _indexed_files({url: old}):
            if page.file != file and not _exists(page.file):
                self._by_file[page.file] = Absence(page.source, url, file, url)

    def follow(self, files: Mapping[str, str] = {}, urls: Mapping[str, str] = {}) -> None:
        """Feedback and rejections have been moved to these new files and URLs."""
        for file, (source, had, successor, url) in self._by_file.items():
            self._by_file[file] = Absence(source, had, files.get(successor, successor), urls.get(url, url))

    def forget_urls(self, sources: Collection[str]) -> None:
        for file, absence in self._by_file.items():
            if _is_within(file, sources):
                self._by_file[file] = absence._replace(url="")

    async def restore(
        self, back: Mapping[str, Absence], url_of: Mapping[str, str], stored: Mapping[str, Provenance]
    ) -> None:
        """Give returned files their feedback and rejections. A successor that is still indexed keeps them too."""
        back = {file: self._by_file.pop(file) for file in back if file in url_of}
        for keep in (True, False):
            chosen = {file: it for file, it in back.items() if (it.successor_url in stored) is keep}
            files = {it.successor_file: file for file, it in chosen.items() if it.successor_file != file}
            urls = {it.successor_url: url_of[file] for file, it in chosen.items() if it.successor_url != url_of[file]}
            await self._store.feedback.move(urls, keep=keep)
            await self._store.rejections.move(files, urls, keep=keep)
            if not keep:
                self.follow(files, urls)


class PublishedUrls:
    """Gives a file the URL that it had; or if it is new, one under that of the nearest published folder."""

    def __init__(self, stored: Mapping[str, Provenance], back: Mapping[str, Absence]) -> None:
        self._file_at = {url: page.file for url, page in stored.items()}
        returned = [IndexedFile(it.url, it.source, file) for file, it in back.items() if is_web(it.url)]
        for page in returned:
            if self._file_at.get(page.url) == back[page.file].successor_file:
                self._file_at[page.url] = page.file
        pages = returned + _indexed_files(stored)
        published = [page for page in pages if is_web(page.url)]
        self._url_of = {page.file: page.url for page in pages + published}  # a published URL wins
        self._base_of: dict[str, str] = {}
        for page in published:
            for folder in _folders_of(page.file) if page.from_folder else ():
                if folder.startswith(page.source) and page.url.endswith(path := page.file[len(folder) - 1 :]):
                    self._base_of[folder] = page.url.removesuffix(path) + "/"

    def apply(self, page: RawPage) -> RawPage:
        folders = [folder for folder in _folders_of(page.file) if folder in self._base_of]
        under_a_folder = self._base_of[folders[0]] + page.file.removeprefix(folders[0]) if folders else ""
        if not is_web(url := self._url_of.get(page.file, under_a_folder)):
            return page
        if (holder := self._file_at.get(url)) and holder != page.file and _exists(holder):
            return page  # a copy doesn't take the URL of its original
        return replace(page, url=url, root=self._base_of[folders[-1]] if folders else url[: url.rindex("/") + 1])


def _folders_of(file: str) -> Iterator[str]:
    """The nearest first, each with its last slash."""
    return (file[: at + 1] for at in reversed(range(len(file))) if file[at] == "/")


def _is_within(file: str, sources: Collection[str]) -> bool:
    return file in sources or any(folder in sources or folder[:-1] in sources for folder in _folders_of(file))


def _exists(file: str) -> bool:
    return os.path.exists(path_of(file))  # noqa: PTH110 - Path.exists may raise


async def _mostly_match(store: Store, pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether, in a sample of these (stored URL, file) pairs, most files still have their page's words."""
    matches = [await _matches(store, url, file) for url, file in pairs[:: 1 + len(pairs) // COMPARED_FILES]]
    return 2 * sum(matches) > len(matches)


async def _matches(store: Store, url: str, file: str) -> bool:
    with suppress(OSError), path_of(file).open("rb") as new:
        if received := await store.pages.received(url):
            before, now = ({*words(decode_text(body).text)} for body in (received[0].body, new.read(MAX_PAGE_BYTES)))
            return len(before & now) >= KEPT_WORDS * len(before) if before else not now
    return False
