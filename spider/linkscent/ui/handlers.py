"""The page's actions on one database."""

import threading
from collections.abc import Callable, Coroutine, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx2

from linkscent import api
from linkscent.core.database_url import Location
from linkscent.core.errors import MissingStoreError
from linkscent.core.settings import Validated, crawl_settings
from linkscent.store import Store
from linkscent.ui import forms, views
from linkscent.ui.runner import Runner

MAX_SHOWN_CHARACTERS = 50_000


class Handlers:
    def __init__(
        self,
        db: Location,
        config: str | None,
        transport: httpx2.AsyncBaseTransport | None,
        example: Mapping[str, object],
    ) -> None:
        self._db, self._config, self._transport = db, config, transport
        self._configured = crawl_settings(config, {})
        on_the_form = forms.Start.model_fields.keys() - {"delay"}
        self._example = self._configured.model_dump(include=on_the_form, mode="json") | dict(example)
        self._stage: tuple[str, int, int | None] | None = None
        self._closing = self._creating = self._exists = False
        self._turn = threading.Lock()
        self._runner, self._collection = Runner(self._turn), api.Collection(db, self._note_stage)
        self._linker: tuple[object, api.Linker] | None = None

    async def check(self) -> None:
        """A database may be missing, since a crawl will make it; but it must be one that could be used."""
        if not await self._has_database() and isinstance(self._db, Path) and not self._db.parent.is_dir():
            raise api.StoreError(f"Can't create {self._db}: there is no folder {self._db.parent}.")

    async def _has_database(self) -> bool:
        if not self._exists and not self._creating:
            with suppress(MissingStoreError):
                async with Store(self._db):
                    self._exists = True
        return self._exists

    def close(self) -> None:
        self._closing = True
        self._runner.close()

    async def do(self, name: str, given: Any) -> object:
        action = ACTIONS[name]
        form = action.form.check(given)
        with self._turn if action.takes_turn else nullcontext():
            if action.takes_turn and not await self._has_database():
                raise api.StoreError("There are no pages yet. Start a crawl first.")
            try:
                return await action.run(self, form)
            finally:
                self._stage = None if action.takes_turn else self._stage

    def _note_stage(self, stage: str, done: int, total: int | None) -> None:
        if self._closing:  # or Ctrl-C would wait for the end of a long fit
            raise api.LinkscentError("The server has stopped.")
        self._stage = None if done == total else (stage, done, total)

    async def progress(self, _: forms.Nothing) -> object:
        return {"stage": self._stage}

    async def status(self, form: forms.Listing) -> object:
        report = self._runner.report()  # first, so that a finished crawl is reported with all its pages
        found = await api.overview(self._db, **form.model_dump()) if await self._has_database() else api.Overview(0)
        return (
            views.overview(found)
            | report
            | {"db": str(self._db).rpartition("/")[2], "options": self._example | found.options}
        )

    async def start(self, form: forms.Start) -> object:
        options = form.model_dump()
        # No form can name a file, so the encoder's folder comes from the settings file or from the last run.
        earlier = (await api.overview(self._db, limit=0)).options if await self._has_database() else {}
        folders = (it for it in (self._configured.encoder, earlier.get("encoder")) if not isinstance(it, bool | None))
        options["encoder"] = form.encoder and next(folders, True)
        options["clear"] = [name for name in ("max_depth", "delay") if options[name] is None]
        shared: dict[str, Any] = {"config": self._config, "transport": self._transport, "progress": self._note_stage}
        crawl = api.crawl(db=self._db, **shared, **options)
        if self._runner.running:
            raise api.SettingsError("A crawl is running. Stop it first.")
        with self._turn:
            await crawl.check()
        if not await self._has_database():
            self._creating = True
            try:
                async with Store(self._db, write=True):
                    pass
            finally:
                self._creating = False
        self._runner.start(crawl)
        return {}

    async def stop(self, _: forms.Nothing) -> object:
        self._runner.stop()
        return {}

    async def search(self, form: forms.Search) -> object:
        hits = await self._collection.search(**form.model_dump())
        return {"hits": list(map(views.hit, hits)), "left_out": self._collection.pages_left_out}

    async def map(self, form: forms.Division) -> object:
        topics = await self._collection.topics(**form.model_dump())
        return views.page_map(api.draw_map(topics), topics)

    async def seen_from(self, form: forms.SeenFrom) -> object:
        topics = await self._collection.topics(form.query, method=form.method, count=form.count)
        return [page._asdict() for page in topics.authorities(form.topic, form.seen_from)]

    async def clusters(self, form: forms.Division) -> object:
        corrected = {url for it in await api.list_feedback(self._db) if it.other for url in (it.url, it.other)}
        return views.cluster(await self._collection.cluster_tree(**form.model_dump()), corrected)

    async def page(self, form: forms.OnePage) -> object:
        url, text, good = await self._collection.read(form.url)
        return {"url": url, "text": text[:MAX_SHOWN_CHARACTERS], "cut": len(text) > MAX_SHOWN_CHARACTERS, "good": good}

    async def feedback(self, form: forms.Feedback) -> object:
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

    async def link(self, form: forms.Draft) -> object:
        async with Store(self._db) as store:
            edition = await store.pages.edition()
        if not self._linker or (self._linker[0] != edition and not self._runner.running):
            self._linker = edition, await api.load_linker(self._db, self._note_stage)
        linker, draft = self._linker[1], api.Draft.decode(form.text.encode())
        links = linker.suggest(draft, **({} if form.threshold is None else {"threshold": form.threshold}))
        rejected = set(form.rejected)
        result = api.add_links(draft, [link for link in links if link.start not in rejected])
        return {
            "segments": views.segments(
                draft, api.segment(draft, linker.model, await self._collection.keyphrases()), links
            ),
            "result": result,
        }


class Action(NamedTuple):
    form: type[Validated]
    run: Callable[[Handlers, Any], Coroutine[Any, Any, object]]
    takes_turn: bool = False  # it may fit something, and save it


ACTIONS = {
    "progress": Action(forms.Nothing, Handlers.progress),
    "status": Action(forms.Listing, Handlers.status),
    "start": Action(forms.Start, Handlers.start),
    "stop": Action(forms.Nothing, Handlers.stop),
    "page": Action(forms.OnePage, Handlers.page),
    "feedback": Action(forms.Feedback, Handlers.feedback),
    "search": Action(forms.Search, Handlers.search, True),
    "map": Action(forms.Division, Handlers.map, True),
    "seen-from": Action(forms.SeenFrom, Handlers.seen_from, True),
    "clusters": Action(forms.Division, Handlers.clusters, True),
    "link": Action(forms.Draft, Handlers.link, True),
}
