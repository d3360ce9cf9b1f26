"""`index`: loads pages, fits their model and learns their links, all in one transaction."""

from pathlib import Path

from linkscent.core.database_url import Db
from linkscent.core.progress import OnProgress, silent
from linkscent.core.settings import fit_settings
from linkscent.corpus.importer import IndexReport, load_sources
from linkscent.corpus.page_names import check_has_pages
from linkscent.corpus.trainer import fit_model
from linkscent.linker.linker import current_linker
from linkscent.model import storage
from linkscent.parse.sources import Sources, as_paths, source_paths
from linkscent.store import Store


async def index(
    sources: Sources,
    db: Db,
    *,
    base_url: str | None = None,
    forget: Sources = (),
    config: str | Path | None = None,
    progress: OnProgress = silent,
    **options: object,
) -> IndexReport:
    """Bring the database up to date with the sources. On any error it stays as it was.

    The pages that were indexed from the sources in `forget` are removed. `options` are the fields of `FitSettings`.
    """
    settings, paths = fit_settings(config, options), source_paths(sources)
    dropped = as_paths(forget)
    if not paths:
        await check_has_pages(db)  # a mistyped name must not become a new database
    async with Store(db, write=True) as store, store.transaction():
        report = await load_sources(store, paths, base_url, progress, dropped)
        if dropped and not await store.pages.urls():
            return report
        model = await fit_model(store, settings, progress)
        await store.models.save("factors", storage.to_files(model))
        linker, learned = await current_linker(store, progress)
        if learned:
            await store.models.save("linker", learned)
    report.model, report.learned_links = model.facts, linker.judges.link is not None
    return report
