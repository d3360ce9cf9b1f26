"""Loads sources into a store."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from linkscent.core.errors import SourceError, UnreadablePageError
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


async def load_sources(store: Store, paths: list[Path], base_url: str | None, progress: OnProgress) -> IndexReport:
    with Parser() as parser:
        loader = _Loader(store, parser, await store.pages.provenance())
        for path in paths:
            source, found = _source_name(path), 0
            for page in read_source(path, base_url):
                found += 1
                await loader.add(page, source)
                progress("Reading pages", len(loader.seen), None)
            if not found:
                raise SourceError(f"There are no HTML, Markdown, text or PDF pages in {path}.")
    # A folder shows what no longer exists. A file of rows may be just the latest batch, so it only adds.
    await loader.remove_unseen({_source_name(path) for path in paths if path.is_dir()})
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
        self._places: dict[str, str] = {}  # the URL at each place within a folder
        self._store, self._parser = store, parser

    async def add(self, page: RawPage, source: str) -> None:
        old, new = self.stored.get(page.url), Provenance(source, page.file, digest(page))
        if old and old.source is None:
            self.report.skipped[page.url] = "the crawled copy is kept"
            return
        repeated = page.url in self.seen
        self.seen.add(page.url)
        if place := page.file.removeprefix(source):
            self._places[place] = page.url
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

    async def remove_unseen(self, sources: set[str]) -> None:
        gone = [
            url
            for url, old in self.stored.items()
            if url not in self.seen and (old.source in sources or self._moved(old))
        ]
        await self._store.pages.remove(gone)
        moved = {url: old for url in gone if self._moved(old := self.stored[url])}
        await self._store.feedback.move(
            (url, self._places[it.file.removeprefix(it.source or "")]) for url, it in moved.items()
        )
        self.report.removed = len(gone)

    def _moved(self, old: Provenance) -> bool:
        """Its folder is gone, and another has just supplied a file at the same place within."""
        if not old.source or old.file.removeprefix(old.source) not in self._places:
            return False
        return not path_of(old.source).exists()
