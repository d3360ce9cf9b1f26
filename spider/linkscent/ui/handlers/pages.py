"""The actions on one page, wherever it is listed: reading it, explaining it and giving feedback."""

from dataclasses import replace

from linkscent import api
from linkscent.core.settings import Validated
from linkscent.core.urls import is_web
from linkscent.corpus.feedback import Judgements
from linkscent.corpus.phrases import find_crawl
from linkscent.crawl.explanation import link_path, path_step
from linkscent.store import Store
from linkscent.ui.actions import Action, Text
from linkscent.ui.wording import for_the_page
from linkscent.ui.workspace import Workspace


class PageForm(Validated):
    url: Text
    phrase: Text | None = None  # that of the crawl, by default the latest


class ReadForm(PageForm):
    query: Text = ""  # the search or phrase that its mark is for


class FeedbackForm(Validated):
    kind: Text | None = None  # a kind of remark, or "unmarked"
    pages: tuple[Text, ...] = ()
    query: Text = ""
    undo: tuple[int, ...] = ()


async def page(workspace: Workspace, form: ReadForm) -> object:
    url, text, good = await workspace.collection.read(form.url)
    async with Store(workspace.db) as store:
        titles, crawl = await store.pages.titles(), await find_crawl(store, form.phrase)
        entries = await link_path(store, url, crawl) if crawl and is_web(url) else []
        if form.query:
            good = Judgements(await store.feedback.all()).marks(form.query).get(url)
    path = [vars(step) | {"title": titles.get(step.url)} for step in map(path_step, entries)]
    about = form.query or (crawl.phrase if crawl else "")  # what a mark would be for
    return {"url": url, "title": titles.get(url, ""), "text": text, "good": good, "about": about, "path": path}


async def why(workspace: Workspace, form: PageForm) -> object:
    explanation = await api.why(form.url, workspace.db, phrase=form.phrase)
    remarks = list(map(for_the_page, explanation.score_remarks))  # the other lines quote the web
    return {"lines": replace(explanation, score_remarks=remarks).lines()}


async def feedback(workspace: Workspace, form: FeedbackForm) -> object:
    if not await workspace.has_database():
        return {"remarks": [], "titles": {}}
    if form.kind == "unmarked":
        for page in form.pages:
            await api.unmark(workspace.db, page, query=form.query)
    elif form.kind:
        await api.give_feedback(workspace.db, form.kind, form.pages, query=form.query)
    if form.undo:
        await api.undo_feedback(workspace.db, form.undo)
    async with Store(workspace.db) as store:
        remarks, titles = await store.feedback.all(), await store.pages.titles()
    named = {url: titles[url] for remark in remarks for url in (remark.url, remark.other) if url in titles}
    return {"remarks": [remark._asdict() for remark in remarks], "titles": named}


ACTIONS = {
    "page": Action(ReadForm, page),
    "why": Action(PageForm, why),
    "feedback": Action(FeedbackForm, feedback),
}
