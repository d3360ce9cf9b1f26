"""The handler of each action that the web page can request. `ACTIONS`, at the end, lists them."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import httpx2

from linkscent import api
from linkscent.core.database_url import Location
from linkscent.core.settings import Validated, crawl_settings
from linkscent.corpus.results import Signatures
from linkscent.crawl.report import read_overview
from linkscent.store import Store, database_exists
from linkscent.ui import schemas

SHUTDOWN_SECONDS = 3
MAX_PROBLEMS_SHOWN = 5
MAX_SHOWN_CHARACTERS = 50_000


class CrawlThread:
    """Runs the web page's crawls in the background, one at a time.

    It holds `write_lock` while a crawl starts, so that no other action writes before the crawl has the database.
    """

    def __init__(self, write_lock: threading.Lock) -> None:
        self._write_lock = write_lock
        self._start_lock = threading.Lock()
        self._crawl: api.Crawl | None = None
        self._thread = threading.Thread()
        self._error = ""

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def check_idle(self) -> None:
        if self.running:
            raise api.SettingsError("A crawl is running. Stop it first.")

    def start(self, crawl: api.Crawl) -> None:
        with self._start_lock:
            self.check_idle()
            self._crawl = crawl
            self._error = ""
            self._thread = threading.Thread(target=self._run, args=[crawl], daemon=True)
            self._thread.start()

    def stop(self) -> None:
        if self._crawl:
            self._crawl.stop()

    def close(self) -> None:
        """Stop the crawl and wait briefly. One that takes longer loses only its requests in flight."""
        if self.running:
            self.stop()
            self._thread.join(SHUTDOWN_SECONDS)

    def status_json(self) -> dict[str, object]:
        running = self.running
        if not self._crawl:
            return {"running": False, "notes": []}
        status = self._crawl.status
        problems = list((status.failing if running else status.problems).copy().items())
        return {
            "running": running,
            "stopping": running and status.asked_to_stop,
            "max_pages": status.max_pages,
            "stop": status.stop,
            "forecast": status.forecast and {"text": str(status.forecast), "pays": status.forecast.pays},
            "error": self._error,
            "notes": [*status.notes, *(f"{where}: {cause}." for where, cause in problems[:MAX_PROBLEMS_SHOWN])],
        }

    def _run(self, crawl: api.Crawl) -> None:
        try:
            asyncio.run(self._start_and_finish(crawl))
        except api.LinkscentError as error:
            self._error = str(error)
        except Exception:
            self._error = "The crawl failed. The terminal has the details, and what was stored is safe."
            raise

    async def _start_and_finish(self, crawl: api.Crawl) -> None:
        async def drain() -> None:
            async with crawl:
                async for _ in crawl:
                    pass

        with self._write_lock:
            task = asyncio.create_task(drain())
            while not crawl.status.under_way and not task.done():
                await asyncio.wait([task], timeout=0.02)
        await task


class Handlers:
    """The state that the actions on one database share. Each request runs in a thread of its own."""

    def __init__(
        self,
        db: Location,
        config: str | None,
        transport: httpx2.AsyncBaseTransport | None,
        form_defaults: Mapping[str, object],
    ) -> None:
        self._db = db
        self._config = config
        self._transport = transport
        self._settings = crawl_settings(config, {})
        prefilled = schemas.CrawlForm.model_fields.keys() - {"delay"}
        self._form_defaults = self._settings.model_dump(include=prefilled, mode="json") | dict(form_defaults)
        self._stage: tuple[str, int, int | None] | None = None
        self._closing = self._creating_database = self._found_database = False
        self._write_lock = threading.Lock()
        self._crawl_thread = CrawlThread(self._write_lock)
        self._collection = api.Collection(db, self._set_stage)
        self._linker: tuple[object, api.Linker] | None = None  # with the version of the pages that it was loaded for
        self._signatures = Signatures()

    async def check_database(self) -> None:
        """Raise unless the database can be opened, or a crawl could create it."""
        if not await self._has_database() and isinstance(self._db, Path) and not self._db.parent.is_dir():
            raise api.StoreError(f"Can't create {self._db}: there is no folder {self._db.parent}.")

    def close(self) -> None:
        self._closing = True
        self._crawl_thread.close()

    async def dispatch(self, name: str, body: Any) -> object:
        """Validate a request's body, and return what the action's handler gives for it."""
        action = ACTIONS[name]
        form = action.form.check(body)
        if not action.fits_models:
            return await action.handler(self, form)
        with self._write_lock:
            if not await self._has_database():
                raise api.StoreError("There are no pages yet. Start a crawl first.")
            try:
                return await action.handler(self, form)
            finally:
                self._stage = None

    async def progress(self, _: Validated) -> object:
        return {"stage": self._stage}

    async def status(self, form: schemas.StatusForm) -> object:
        crawl_status = self._crawl_thread.status_json()  # first, so that a finished crawl is shown with all its pages
        overview = await self._overview(form.limit, form.all_pages)
        header = {"db": str(self._db).rpartition("/")[2], "options": self._form_defaults | overview.options}
        return schemas.overview_json(overview) | crawl_status | header

    async def start(self, form: schemas.CrawlForm) -> object:
        options = form.model_dump()
        options["encoder"] = form.encoder and (await self._encoder_folder() or True)
        options["clear"] = [name for name in ("max_depth", "delay") if options[name] is None]
        crawl = api.crawl(
            db=self._db, config=self._config, transport=self._transport, progress=self._set_stage, **options
        )
        self._crawl_thread.check_idle()
        with self._write_lock:
            await crawl.check()
        if not await self._has_database():
            await self._create_database()
        self._crawl_thread.start(crawl)
        return {}

    async def stop(self, _: Validated) -> object:
        self._crawl_thread.stop()
        return {}

    async def page(self, form: schemas.PageForm) -> object:
        url, text, good = await self._collection.read(form.url)
        return {"url": url, "text": text[:MAX_SHOWN_CHARACTERS], "cut": len(text) > MAX_SHOWN_CHARACTERS, "good": good}

    async def why(self, form: schemas.PageForm) -> object:
        return {"lines": (await api.why(form.url, self._db)).lines()}

    async def feedback(self, form: schemas.FeedbackForm) -> object:
        if not await self._has_database():
            return {"remarks": []}
        if form.kind == "unmarked":
            for page in form.pages:
                await api.unmark(self._db, page, query=form.query)
        elif form.kind:
            await api.give_feedback(self._db, form.kind, form.pages, query=form.query)
        if form.undo:
            await api.undo_feedback(self._db, form.undo)
        return {"remarks": [remark._asdict() for remark in await api.list_feedback(self._db)]}

    async def search(self, form: schemas.SearchForm) -> object:
        hits = await self._collection.search(**form.model_dump())
        return {"hits": list(map(schemas.hit_json, hits)), "left_out": self._collection.pages_left_out}

    async def map(self, form: schemas.TopicsForm) -> object:
        topics = await self._collection.topics(**form.model_dump())
        return schemas.map_json(api.draw_map(topics), topics)

    async def authorities(self, form: schemas.AuthoritiesForm) -> object:
        topics = await self._collection.topics(form.query, method=form.method, count=form.count)
        return [page._asdict() for page in topics.authorities(form.topic, form.seen_from)]

    async def clusters(self, form: schemas.TopicsForm) -> object:
        pairs = [remark for remark in await api.list_feedback(self._db) if remark.other]
        corrected = {url for pair in pairs for url in (pair.url, pair.other)}
        return schemas.cluster_json(await self._collection.cluster_tree(**form.model_dump()), corrected)

    async def link(self, form: schemas.LinkForm) -> object:
        linker = await self._current_linker()
        draft = api.Draft.decode(form.text.encode())
        links = linker.suggest(draft, **form.model_dump(include={"threshold"}, exclude_none=True))
        rejected = set(form.rejected)
        result = api.add_links(draft, [link for link in links if link.start not in rejected])
        segments = api.segment(draft, linker.model, await self._collection.keyphrases())
        return {"segments": schemas.segments_json(draft.text, segments, links), "result": result}

    async def _has_database(self) -> bool:
        if not self._found_database and not self._creating_database and await database_exists(self._db):
            self._found_database = True
        return self._found_database

    async def _create_database(self) -> None:
        """Other requests don't open it meanwhile, since they might find it half made."""
        self._creating_database = True
        try:
            async with Store(self._db, write=True):
                pass
        finally:
            self._creating_database = False

    async def _overview(self, limit: int, all_pages: bool = False) -> api.Overview:
        if not await self._has_database():
            return api.Overview(0)
        async with Store(self._db) as store, store.transaction():
            return await read_overview(store, limit, all_pages, self._signatures)

    async def _encoder_folder(self) -> object:
        """No form can name a file, so the folder comes from the settings file or from the last run, if at all."""
        choices = self._settings.encoder, (await self._overview(0)).options.get("encoder")
        return next((choice for choice in choices if isinstance(choice, str | Path)), None)

    async def _current_linker(self) -> api.Linker:
        """It is loaded again when the pages have changed, except while a crawl keeps changing them."""
        async with Store(self._db) as store:
            version = await store.pages.edition()
        if not self._linker or (self._linker[0] != version and not self._crawl_thread.running):
            self._linker = version, await api.load_linker(self._db, self._set_stage)
        return self._linker[1]

    def _set_stage(self, stage: str, done: int, total: int | None) -> None:
        if self._closing:  # or Ctrl-C would wait for the end of a long fit
            raise api.LinkscentError("The server has stopped.")
        self._stage = None if done == total else (stage, done, total)


class Action(NamedTuple):
    form: type[Validated]
    handler: Callable[[Handlers, Any], Awaitable[object]]
    fits_models: bool = False  # such an action may save them too, so it holds the write lock


ACTIONS = {
    "progress": Action(Validated, Handlers.progress),
    "status": Action(schemas.StatusForm, Handlers.status),
    "start": Action(schemas.CrawlForm, Handlers.start),
    "stop": Action(Validated, Handlers.stop),
    "page": Action(schemas.PageForm, Handlers.page),
    "why": Action(schemas.PageForm, Handlers.why),
    "feedback": Action(schemas.FeedbackForm, Handlers.feedback),
    "search": Action(schemas.SearchForm, Handlers.search, fits_models=True),
    "map": Action(schemas.TopicsForm, Handlers.map, fits_models=True),
    "authorities": Action(schemas.AuthoritiesForm, Handlers.authorities, fits_models=True),
    "clusters": Action(schemas.TopicsForm, Handlers.clusters, fits_models=True),
    "link": Action(schemas.LinkForm, Handlers.link, fits_models=True),
}
