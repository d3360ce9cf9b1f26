"""`train`: a model as a folder."""

from contextlib import nullcontext
from pathlib import Path

from linkscent.core.config import fit_settings
from linkscent.core.errors import SettingsError
from linkscent.core.outputs import scratch_folder
from linkscent.core.places import Db
from linkscent.core.progress import OnProgress, silent
from linkscent.corpus.fitting import fit_model
from linkscent.corpus.loading import IndexReport, load_sources
from linkscent.learn import files
from linkscent.learn.sharded import cluster
from linkscent.store import Store
from linkscent.text.sources import Sources, source_paths


async def train(
    sources: Sources = (),
    *,
    out: str | Path,
    db: Db | None = None,
    base_url: str | None = None,
    config: str | Path | None = None,
    scheduler: str | None = None,
    progress: OnProgress = silent,
    **options: object,
) -> IndexReport:
    """Fit a model to the sources, or else to the pages of `db`, and write it to the folder `out`."""
    settings, paths = fit_settings(config, options), source_paths(sources)
    if bool(paths) == bool(db):
        raise SettingsError("Give either sources to train on, or a database with --db.")
    files.check_destination(Path(out))
    with scratch_folder() as scratch, cluster(scheduler) if scheduler else nullcontext() as client:
        async with Store(db or scratch / "corpus.db", write=not db) as store, store.transaction():
            report = await load_sources(store, paths, base_url, progress)
            model = await fit_model(store, settings, progress, client)
    files.write_folder(files.to_files(model), Path(out))
    report.model = model.facts
    return report
