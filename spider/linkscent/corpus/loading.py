"""Loads sources into a store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.progress import OnProgress
from linkscent.core.records import RawPage
from linkscent.store import Store
from linkscent.store.pages import Provenance, digest
from linkscent.text.sandbox import Parser
from linkscent.text.sources import file_url, path_of, read_source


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
    """Without `base_url`, a source keeps the one that it had. An empty one gives it `file:` URLs again."""
    if not paths and not forget:
        return IndexReport()
    with Parser() as parser:
        loader = _Loader(store, parser, await store.pages.provenance())
        for path in forget:
            await loader.forget(path)
        for path in paths:
            source, found = _source_name(path), 0
            for page in read_source(path, loader.earlier_base_url(path) if base_url is None else base_url):
                found += 1
                await loader.add(page, source)
                progress("Reading pages", len(loader.seen), None)
            if not found:
                advice = " --forget removes those that it had." * bool(loader.pages_of(source))
                raise SourceError(f"There are no HTML, Markdown, text or PDF pages in {path}.{advice}")
    # A folder shows what no longer exists. A file of rows may be just the latest batch, so it only adds.
    await loader.remove_unseen([_source_name(path) for path in paths if path.is_dir()])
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

    def pages_of(self, source: str) -> dict[str, str]:
        """Each one's URL, and its file's if it has one."""
        return {url: page.file for url, page in self.stored.items() if page.source == source}

    def earlier_base_url(self, path: Path) -> str | None:
        folder = _source_name(path if path.is_dir() else path.parent).rstrip("/") + "/"
        for url, file in self.pages_of(_source_name(path)).items():
            if file not in ("", url) and url.endswith(place := file.removeprefix(folder)):
                return url.removesuffix(place)
        return None

    async def forget(self, path: Path) -> None:
        if not (urls := list(self.pages_of(_source_name(path)))):
            raise SettingsError(f"No page in {self._store.place} was indexed from {path}.")
        await self._remove(urls)

    async def remove_unseen(self, folders: Sequence[str]) -> None:
        """What the user has said of a page follows it to its new URL."""
        successors = {
            url: self._url_of.get(page.file)
            for url, page in self.stored.items()
            if page.source in folders or page.file in self._url_of
        }
        for source in {page.source for page in self.stored.values() if page.source} - set(folders):
            if not path_of(source).exists():
                successors |= await self._if_renamed(source, folders)
        gone = {url: new for url, new in successors.items() if url not in self.seen}
        moves = [(url, new) for url, new in gone.items() if new]
        await self._store.feedback.move(moves)
        await self._store.rejections.move(moves)
        await self._remove(list(gone))

    async def _if_renamed(self, source: str, folders: Sequence[str]) -> dict[str, str | None]:
        """The new URLs of a vanished folder's pages, if one of these folders has at least half of them as they were."""
        pages = self.pages_of(source)
        for folder in folders:
            moved = {url: self._url_of.get(folder + file.removeprefix(source)) for url, file in pages.items() if file}
            same = [await self._body(url) == await self._body(new) for url, new in moved.items() if new]
            if 2 * sum(same) >= len(pages):
                return moved
        return {}

    async def _body(self, url: str) -> bytes | None:
        received = await self._store.pages.received(url)
        return received[0].body if received else None

    async def _remove(self, urls: Sequence[str]) -> None:
        await self._store.pages.remove(urls)
        self.report.removed += len(urls)
        for url in urls:
            del self.stored[url]
