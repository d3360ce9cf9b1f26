"""The Crawl view's actions: starting, stopping and watching a crawl."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, StrictBool

from linkscent import api
from linkscent.core.records import RunState
from linkscent.core.settings import Validated
from linkscent.core.urls import origin_of
from linkscent.crawl.history import read_crawls
from linkscent.crawl.report import read_overview
from linkscent.crawl.saved_settings import read_saved_settings
from linkscent.crawl.status import Stop, problem_lines
from linkscent.store import Store
from linkscent.ui.actions import Action, Json, Text, attributes
from linkscent.ui.wording import for_the_page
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
    phrase: Text | None = None
    limit: int = Field(default=20, ge=0, le=1000)
    all_pages: bool = False


async def progress(workspace: Workspace, _: Validated) -> object:
    return {"stage": workspace.stage}


async def status(workspace: Workspace, form: StatusForm) -> object:
    """A crawl that isn't running here is described from the database, so a restarted server knows as much."""
    thread = workspace.crawl_thread
    running = thread.status if thread.running else None  # first, so that a finished crawl is shown with all its pages
    overview, phrases, summary = api.Overview(0), [], None
    if await workspace.has_database():
        async with Store(workspace.db) as store:
            async with store.transaction():
                phrases = [crawl.phrase for crawl in await store.crawls.all() if crawl.scoring]
                phrase = form.phrase if form.phrase in phrases else None  # a bookmark may be for another database
                overview = await read_overview(store, form.limit, form.all_pages, workspace.signatures, phrase)
            summaries = [] if running else await read_crawls(store, workspace.signatures)
        summary = next((it for it in summaries if it.phrase == overview.phrase), None)
    options = _form_defaults(workspace) | overview.options
    if running:
        state = "Waiting for the requests in flight…" if running.asked_to_stop else "Crawling…"
        problems, notes = _failing_lines(running.failing.copy(), overview), running.notes
    else:
        state = _ending(summary) if summary else ""
        problems, notes = problem_lines(summary.problems if summary else {}), [overview.outdated]
        if thread.status and (not summary or summary.is_latest):
            notes += thread.status.notes
            if thread.error:
                state, problems = "", [thread.error]
    return _overview_json(overview) | {
        "db": str(workspace.db).rpartition("/")[2],
        "options": options,
        "phrases": phrases,
        "running": bool(running),
        "runs_elsewhere": bool(summary and summary.state is RunState.RUNNING),
        "max_pages": running.max_pages if running else 0,
        "stage": running and workspace.stage,
        "state": for_the_page(state),
        "problems": list(map(for_the_page, problems)),
        "notes": [for_the_page(note) for note in notes if note],
    }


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


def _ending(crawl: api.CrawlSummary) -> str:
    advice = ""
    if crawl.state is RunState.RUNNING:
        return "Another linkscent is running this crawl."
    if crawl.state in (RunState.KILLED, RunState.INTERRUPTED):
        advice = "Resume goes on from there."
    elif crawl.stop is Stop.BUDGET and (not crawl.forecast or crawl.forecast.pays):
        advice = "Raise --max-pages to go on."
    return " ".join(str(part) for part in (crawl.reason, crawl.forecast, advice) if part)


def _failing_lines(causes: Mapping[str, str], overview: api.Overview) -> list[str]:
    """Each is about an origin. Those that the user named come first."""
    named = {origin_of(url) for name in ("seeds", "sitemaps") for url in overview.options.get(name, ())}
    return problem_lines({origin: causes[origin] for origin in sorted(causes, key=lambda it: it not in named)})


async def _encoder_folder(workspace: Workspace) -> object:
    """No form can name a file, so the folder comes from the settings file or from the last run, if at all."""
    choices: list[object] = [workspace.settings.encoder]
    if await workspace.has_database():
        async with Store(workspace.db) as store:
            choices += [saved.options.get("encoder")] if (saved := await read_saved_settings(store)) else []
    return next((choice for choice in choices if isinstance(choice, str | Path)), None)


def _overview_json(overview: api.Overview) -> Json:
    best = [
        attributes(page, "url", "title", "score", "passage") | {"good": good, "path": list(map(vars, path))}
        for page, path, good in overview.best
    ]
    return attributes(overview, "pages", "phrase", "curve") | {"best": best}


ACTIONS = {
    "progress": Action(Validated, progress),
    "status": Action(StatusForm, status),
    "start": Action(CrawlForm, start),
    "stop": Action(Validated, stop),
}
