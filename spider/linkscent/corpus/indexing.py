"""Loads sources into a store and fits their model."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.progress import OnProgress, silent
from linkscent.core.records import RawPage
from linkscent.core.settings import fit_settings
from linkscent.corpus.fitting import fit_model
from linkscent.learn import files
from linkscent.store import Store
from linkscent.store.pages import Provenance, digest
from linkscent.text.sandbox import Parser
from linkscent.text.sources import Sources, file_url, path_of, read_source, source_paths


@dataclass
class IndexReport:
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    repeated: int = 0  # URLs that came more than once; the last page is kept
    skipped: dict[str, str] = field(default_factory=dict)  # the reason for each URL
    model: Mapping[str, object] = field(default_factory=dict)  # the facts on its card


async def index(
    sources: Sources,
    db: str | Path,
    *,
    base_url: str | None = None,
    config: str | Path | None = None,
    progress: OnProgress = silent,
    **options: object,
) -> IndexReport:
    """Bring the database up to date with the sources, and fit its model. On any error it stays as it was.

    `options` are the fields of `FitSettings`.
    """
    settings, paths = fit_settings(config, options), source_paths(sources)
    async with Store(db, write=True) as store, store.transaction():
        report = await _load(store, paths, base_url, progress)
        model = await fit_model(store, settings, progress)
        await store.models.save("factors", files.to_files(model))
    report.model = model.facts
    return report


async def train(
    sources: Sources = (),
    *,
    out: str | Path,
    db: str | Path | None = None,
    base_url: str | None = None,
    config: str | Path | None = None,
    progress: OnProgress = silent,
    **options: object,
) -> IndexReport:
    """Fit a model to the sources, or else to the pages of `db`, and write it to the folder `out`."""
    settings, paths = fit_settings(config, options), source_paths(sources)
    if bool(paths) == bool(db):
        raise SettingsError("Give sources to train on, or a database with --db, but not both.")
    files.check_destination(Path(out))
    with tempfile.TemporaryDirectory() as scratch:
        async with Store(db or Path(scratch, "corpus.db"), write=not db) as store, store.transaction():
            report = await _load(store, paths, base_url, progress)
            model = await fit_model(store, settings, progress)
    files.write_folder(files.to_files(model), Path(out))
    report.model = model.facts
    return report


async def _load(store: Store, paths: list[Path], base_url: str | None, progress: OnProgress) -> IndexReport:
    with Parser() as parser:
        loader = _Loader(store, parser, await store.pages.provenance())
        for path in paths:
            source, found = _source_name(path), 0
            for page in read_source(path, base_url):
                found += 1
                await loader.add(page, source)
                progress("Reading pages", len(loader.seen), None)
            if not found:
                raise SourceError(f"There are no HTML, Markdown or text pages in {path}.")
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
        self._places: set[str] = set()
        self._store, self._parser = store, parser

    async def add(self, page: RawPage, source: str) -> None:
        old, new = self.stored.get(page.url), Provenance(source, page.file, digest(page))
        if old and old.source is None:
            self.report.skipped[page.url] = "the crawled copy is kept"
            return
        repeated = page.url in self.seen
        self.seen.add(page.url)
        if place := page.file.removeprefix(source):
            self._places.add(place)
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
        self.report.removed = len(gone)

    def _moved(self, old: Provenance) -> bool:
        """Its folder is gone, and another has just supplied a file at the same place within."""
        if not old.source or old.file.removeprefix(old.source) not in self._places:
            return False
        return not path_of(old.source).exists()
