"""Loads sources into a store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.progress import OnProgress
from linkscent.core.records import RawPage
from linkscent.corpus.relocating import Publisher, renamed_folders
from linkscent.store import Store
from linkscent.store.pages import Provenance, digest
from linkscent.text.sandbox import Parser
from linkscent.text.sources import file_url, read_source


@dataclass
class IndexReport:
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    repeated: int = 0  # URLs that came more than once; the last page is kept
    skipped: dict[str, str] = field(default_factory=dict)  # the reason for each URL
    model: Mapping[str, object] = field(default_factory=dict)  # the facts on its card
    learned_links: bool = False  # whether there were enough links to learn from; otherwise a prior stands in


async def load_sources(
    store: Store, paths: Sequence[Path], base_url: str | None, progress: OnProgress, forget: Sequence[Path] = ()
) -> IndexReport:
    """Without `base_url`, files keep the URLs that they had. An empty one gives them `file:` URLs again."""
    if not paths and not forget:
        return IndexReport()
    folders = [_source_name(path) for path in paths if path.is_dir()]
    with Parser() as parser:
        loader = _Loader(store, parser, await store.pages.provenance())
        renamed = await loader.follow_renames(folders)
        publisher = Publisher(loader.stored if base_url is None else {})
        for path in forget:
            if _source_name(path) not in renamed:
                await loader.forget(path)
        for path in paths:
            source, found = _source_name(path), 0
            for page in read_source(path, base_url):
                found += 1
                await loader.add(publisher.published(page), source)
                progress("Reading pages", len(loader.seen), None)
            if not found:
                advice = " --forget removes those that it had." * bool(loader.pages_of(source))
                raise SourceError(f"There are no HTML, Markdown, text or PDF pages in {path}.{advice}")
    # A folder shows what no longer exists. A file of rows may be just the latest batch, so it only adds.
    await loader.remove_unseen(folders)
    if loader.report.skipped and not loader.stored:
        url, reason = next(iter(loader.report.skipped.items()))
        raise SourceError(f"No page could be read. {url}: {reason}.")
    return loader.report


def _source_name(path: Path) -> str:
    return file_url(path.resolve())


class _Loader:
    def __init__(self, store: Store, parser: Parser, stored: dict[str, Provenance]) -> None:
        self.report = IndexReport()
        self.stored = stored
        self.seen: set[str] = set()
        self._url_of: dict[str, str] = {}  # for each file that has just been read
        self._store, self._parser = store, parser

    async def add(self, page: RawPage, source: str) -> None:
        old, new = self.stored.get(page.url), Provenance(source, page.file, digest(page))
        if old and old.source is None:
            self.report.skipped[page.url] = "the crawled copy is kept"
            return
        repeated = page.url in self.seen
        self.seen.add(page.url)
        if page.file:
            self._url_of[page.file] = page.url
        if old != new:
            try:
                await self._store.pages.put(page, self._parser.parse(page), source)
            except UnreadablePageError as error:
                self.report.skipped[page.url] = f"{error}; its earlier text is kept" if old else str(error)
                return
            self.stored[page.url] = new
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

    async def follow_renames(self, folders: Sequence[str]) -> dict[str, str]:
        """Take a renamed folder's pages to be from where it is now. Returns each one's old name and new."""
        renamed, moves = await renamed_folders(self._store, self.stored, folders), []
        for url, page in self.stored.items():
            if page.source in renamed:
                moves.append((page.file, file := renamed[page.source] + page.file.removeprefix(page.source)))
                self.stored[url] = Provenance(renamed[page.source], file, page.digest)
        await self._store.rejections.move(files=dict(moves))
        return renamed

    async def forget(self, path: Path) -> None:
        if not (urls := self.pages_of(_source_name(path))):
            raise SettingsError(f"No page in {self._store.place} was indexed from {path}.")
        await self._remove(urls)

    async def remove_unseen(self, folders: Sequence[str]) -> None:
        """What the user has said of a page follows its file to a new URL."""
        unseen = {url: page for url, page in self.stored.items() if url not in self.seen}
        moves = {url: self._url_of[page.file] for url, page in unseen.items() if page.file in self._url_of}
        await self._store.feedback.move(moves.items())
        await self._store.rejections.move(targets=moves)
        await self._remove([url for url, page in unseen.items() if url in moves or page.source in folders])

    async def _remove(self, urls: Sequence[str]) -> None:
        await self._store.pages.remove(urls)
        self.report.removed += len(urls)
        for url in urls:
            del self.stored[url]
