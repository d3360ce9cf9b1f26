"""The Search view's action."""

from itertools import pairwise

from pydantic import Field

from linkscent import api
from linkscent.core.settings import Validated
from linkscent.corpus.feedback import crawl_phrase
from linkscent.store import Store
from linkscent.ui.actions import Action, Json, Text, attributes
from linkscent.ui.workspace import Workspace


class SearchForm(Validated):
    query: Text = ""
    like: tuple[Text, ...] = ()
    method: Text | None = None
    limit: int = Field(default=20, ge=1, le=1000)


async def search(workspace: Workspace, form: SearchForm) -> object:
    hits = await workspace.collection.search(**form.model_dump())
    async with Store(workspace.db) as store:
        titles = await store.pages.titles() if form.like else {}
        phrase = await crawl_phrase(store)
    return {
        "hits": list(map(_hit_json, hits)),
        "left_out": workspace.collection.pages_left_out,
        "like_titles": [titles.get(url) for url in form.like],
        "phrase": phrase,  # of the crawl that a mark without a query is for
    }


def _hit_json(hit: api.Hit) -> Json:
    """The snippet's pieces alternate between plain text and a match of the query."""
    cuts = [0, *(offset for match in hit.matches for offset in match), len(hit.snippet)]
    pieces = [hit.snippet[start:end] for start, end in pairwise(cuts)]
    return attributes(hit, "url", "title", "score", "good", "verdict") | {"pieces": pieces}


ACTIONS = {
    "search": Action(SearchForm, search, fits_models=True),
}
