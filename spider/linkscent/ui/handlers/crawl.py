"""The Crawl view's actions: starting, stopping and watching a crawl."""

from pathlib import Path
from typing import Any

from pydantic import Field, StrictBool

from linkscent import api
from linkscent.core.settings import Validated
from linkscent.crawl.report import read_overview
from linkscent.store import Store
from linkscent.ui.actions import Action, Json, Text, attributes
from linkscent.ui.workspace import Workspace


class CrawlForm(Validated):
    phrase: Text
    seeds: tuple[Text, ...]
    sitemaps: tuple[Text, ...] = ()
    include: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()
    max_pages: Any = None
    max_depth: Any = None
    delay: Any = None
    listings: bool = False
    same_site: bool = False
    allow_private: bool = False
    encoder: StrictBool = True


class StatusForm(Validated):
    limit: int = Field(default=20, ge=0, le=1000)
    all_pages: bool = False


async def progress(workspace: Workspace, _: Validated) -> object:
    return {"stage": workspace.stage}


async def status(workspace: Workspace, form: StatusForm) -> object:
    crawl_status = workspace.crawl_thread.status_json()  # first, so that a finished crawl is shown with all its pages
    overview = await _overview(workspace, form.limit, form.all_pages)
    header = {"db": str(workspace.db).rpartition("/")[2], "options": _form_defaults(workspace) | overview.options}
    return _overview_json(overview) | crawl_status | header


async def start(workspace: Workspace, form: CrawlForm) -> object:
    options = form.model_dump()
    options["encoder"] = form.encoder and (await _encoder_folder(workspace) or True)
    options["clear"] = [name for name in ("max_depth", "delay") if options[name] is None]
    crawl = api.crawl(
        db=workspace.db, config=workspace.config, transport=workspace.transport, progress=workspace.set_stage, **options
    )
    workspace.crawl_thread.check_idle()
    with workspace.write_lock:
        await crawl.check()
    if not await workspace.has_database():
        await workspace.create_database()
    workspace.crawl_thread.start(crawl)
    return {}


async def stop(workspace: Workspace, _: Validated) -> object:
    workspace.crawl_thread.stop()
    return {}


def _form_defaults(workspace: Workspace) -> Json:
    prefilled = CrawlForm.model_fields.keys() - {"delay"}
    return workspace.settings.model_dump(include=prefilled, mode="json") | dict(workspace.form_defaults)


async def _overview(workspace: Workspace, limit: int, all_pages: bool = False) -> api.Overview:
    if not await workspace.has_database():
        return api.Overview(0)
    async with Store(workspace.db) as store, store.transaction():
        return await read_overview(store, limit, all_pages, workspace.signatures)


async def _encoder_folder(workspace: Workspace) -> object:
    """No form can name a file, so the folder comes from the settings file or from the last run, if at all."""
    choices = workspace.settings.encoder, (await _overview(workspace, 0)).options.get("encoder")
    return next((choice for choice in choices if isinstance(choice, str | Path)), None)


def _overview_json(overview: api.Overview) -> Json:
    best = [
        attributes(page, "url", "title", "score", "passage") | {"good": good, "path": list(map(vars, path))}
        for page, path, good in overview.best
    ]
    return {"pages": overview.pages, "curve": overview.curve, "best": best}


ACTIONS = {
    "progress": Action(Validated, progress),
    "status": Action(StatusForm, status),
    "start": Action(CrawlForm, start),
    "stop": Action(Validated, stop),
}
