"""`index`: loads pages, fits their model and learns their links, all in one transaction."""

from contextlib import suppress
from pathlib import Path

from linkscent.core.database_url import Db
from linkscent.core.errors import ModelError
from linkscent.core.records import OnProgress, silent
from linkscent.core.settings import FitSettings, fit_settings
from linkscent.corpus.checkouts import files_by_source, moved_with_database, save_location
from linkscent.corpus.importer import IndexReport, load_sources
from linkscent.corpus.models import PAGES_FILE, few_changes, list_pages
from linkscent.corpus.page_names import check_has_pages
from linkscent.corpus.trainer import fit_model
from linkscent.linker.model import MIN_LINKS
from linkscent.linker.updates import learn
from linkscent.model import storage
from linkscent.model.factor_model import Model
from linkscent.parse.sources import Sources, as_paths, source_paths
from linkscent.store import Store
from linkscent.text.tfidf import TermCounter

_SETTINGS_FILE = "settings.json"


async def index(
    sources: Sources,
    db: Db,
    *,
    base_url: str | None = None,
    forget: Sources = (),
    fresh: bool = False,
    config: str | Path | None = None,
    progress: OnProgress = silent,
    factors: int | None = None,
    alpha: float | None = None,
    temper: float | None = None,
    iterations: int | None = None,
    inlinks: bool | None = None,
    random_seed: int | None = None,
    threads: int | None = None,
) -> IndexReport:
    """Load pages into the database `db`, fit its model and learn its links. Return a report of what changed.

    `sources` are folders, documents, JSONL files or WARC files. With none, it learns from the pages already stored.
    `base_url` is where a folder is published. The pages that came from the sources in `forget` are removed.
    `progress` is called with a stage's name, its steps done, and their total or None. On any error the database
    stays as it was.

    The model and the linker's weights are kept until a tenth of the pages have changed since they were fitted.
    With `fresh` or `forget` they are fitted again at once, and so is the model if its settings differ.

    The other keywords set the fit, and override the `[fit]` table of `config`, a TOML file or a preset's name:
    `factors` is the number of topics, `alpha` the weight of content against links, `temper` the tempering of EM,
    and `iterations` the most rounds of it. With `inlinks`, the links to a page describe it in place of its own.
    `random_seed` fixes the start, and `threads` is how many the fit uses.
    """
    options = {name: value for name, value in locals().items() if name in FitSettings.model_fields}
    settings = fit_settings(config, options)
    paths = source_paths(sources)
    dropped = as_paths(forget)
    if not paths:
        await check_has_pages(db)  # a mistyped name must not become a new database
    async with Store(db, write=True) as store, store.transaction():
        moved = await moved_with_database(store, files_by_source(await store.pages.provenance()))
        forgotten = {path.resolve() for path in dropped}
        moved = {old: new for old, new in moved.items() if old not in forgotten}
        await load_sources(store, sorted(moved.values()), None, progress, moved=moved)
        report = await load_sources(store, paths, base_url, progress, dropped)
        report.renamed |= moved
        if dropped and not await store.pages.urls():
            return report
        await save_location(store)
        if fresh or dropped:  # nothing that was learned from forgotten pages may stay
            await store.models.save("factors", {})
            await store.models.save("linker", {})
        counter = TermCounter()  # the pages' terms are counted once, for both
        model, report.kept_model = await _current_model(store, settings, counter, progress)
        learned = await learn(store, progress, counter=counter)
        if learned.files:
            await store.models.save("linker", learned.files)
    report.model, report.learned_links = model.facts, bool(learned.link_model.links >= MIN_LINKS)
    return report


async def _current_model(
    store: Store, settings: FitSettings, counter: TermCounter, progress: OnProgress
) -> tuple[Model, bool]:
    """Fit and save the model, unless the saved one has these settings and nearly these pages. Says if it was kept."""
    saved, pages = await store.models.load("factors"), list_pages(await store.pages.content_digests())
    options = settings.model_dump_json(exclude={"threads"}).encode()
    if saved.get(_SETTINGS_FILE) == options and few_changes(saved.get(PAGES_FILE, b""), pages):
        with suppress(ModelError):  # a damaged one is replaced
            return storage.from_files(saved, str(store.location)), True
    model = await fit_model(store, settings, progress, counter=counter)
    await store.models.save("factors", storage.to_files(model) | {PAGES_FILE: pages, _SETTINGS_FILE: options})
    return model, False
