"""The actions on one page, wherever it is listed: reading it, explaining it and giving feedback."""

from linkscent import api
from linkscent.core.settings import Validated
from linkscent.corpus.feedback import Judgements
from linkscent.store import Store
from linkscent.ui.actions import Action, Text
from linkscent.ui.workspace import Workspace


class PageForm(Validated):
    url: Text


class ReadForm(PageForm):
    query: Text = ""  # the search that its mark is for


class FeedbackForm(Validated):
    kind: Text | None = None  # a kind of remark, or "unmarked"
    pages: tuple[Text, ...] = ()
    query: Text = ""
    undo: tuple[int, ...] = ()


async def page(workspace: Workspace, form: ReadForm) -> object:
    url, text, good = await workspace.collection.read(form.url)
    async with Store(workspace.db) as store:
        title = (await store.pages.titles())[url]
        if form.query:
            good = Judgements(await store.feedback.all()).marks(form.query).get(url)
    return {"url": url, "title": title, "text": text, "good": good}


async def why(workspace: Workspace, form: PageForm) -> object:
    return {"lines": (await api.why(form.url, workspace.db)).lines()}


async def feedback(workspace: Workspace, form: FeedbackForm) -> object:
    if not await workspace.has_database():
        return {"remarks": []}
    if form.kind == "unmarked":
        for page in form.pages:
            await api.unmark(workspace.db, page, query=form.query)
    elif form.kind:
        await api.give_feedback(workspace.db, form.kind, form.pages, query=form.query)
    if form.undo:
        await api.undo_feedback(workspace.db, form.undo)
    return {"remarks": [remark._asdict() for remark in await api.list_feedback(workspace.db)]}


ACTIONS = {
    "page": Action(ReadForm, page),
    "why": Action(PageForm, why),
    "feedback": Action(FeedbackForm, feedback),
}
