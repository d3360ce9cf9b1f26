"""The actions of the Map and Clusters views."""

from collections.abc import Container, Iterable
from typing import Any

from linkscent import api
from linkscent.core.settings import Validated
from linkscent.ui.actions import Action, Json, Text, attributes
from linkscent.ui.workspace import Workspace


class TopicsForm(Validated):
    query: Text = ""
    method: Text | None = None
    count: Any = None


class AuthoritiesForm(TopicsForm):
    topic: int
    seen_from: int


async def draw_map(workspace: Workspace, form: TopicsForm) -> object:
    topics = await workspace.collection.topics(**form.model_dump(), keep_bad=True)
    return _map_json(api.draw_map(topics), topics)


async def authorities(workspace: Workspace, form: AuthoritiesForm) -> object:
    topics = await workspace.collection.topics(form.query, method=form.method, count=form.count, keep_bad=True)
    return [page._asdict() for page in topics.authorities(form.topic, form.seen_from)]


async def clusters(workspace: Workspace, form: TopicsForm) -> object:
    pairs = [remark for remark in await api.list_feedback(workspace.db) if remark.other]
    corrected = {url for pair in pairs for url in (pair.url, pair.other)}
    return _cluster_json(await workspace.collection.cluster_tree(**form.model_dump()), corrected)


def _map_json(page_map: api.PageMap, topics: api.Topics) -> Json:
    """Each topic is drawn as a `circle`, given as x, y and radius."""
    return {
        "urls": page_map.urls,
        "titles": page_map.titles,
        "page_topics": page_map.homes.tolist(),
        "positions": page_map.places.astype(float).round(5).tolist(),
        "flows": page_map.flows,
        "topics": [
            vars(topic) | {"authorities": _pages(topic.authorities), "typical": _pages(topic.typical), "circle": circle}
            for topic, circle in zip(topics, page_map.islands.tolist(), strict=True)
        ],
    }


def _cluster_json(cluster: api.Cluster, corrected: Container[str]) -> Json:
    """Only leaves list their pages. The `corrected` URLs come first, so that the user sees where they went."""
    pages = [] if cluster.parts else sorted(cluster.pages, key=lambda page: page.url not in corrected)
    return attributes(cluster, "number", "keyphrases", "words") | {
        "size": len(cluster.pages),
        "pages": _pages(pages),
        "parts": [_cluster_json(part, corrected) for part in cluster.parts],
    }


def _pages(pages: Iterable[tuple[str, str, float]]) -> list[Json]:
    return [{"url": url, "title": title, "score": score} for url, title, score in pages]


ACTIONS = {
    "map": Action(TopicsForm, draw_map, fits_models=True),
    "authorities": Action(AuthoritiesForm, authorities, fits_models=True),
    "clusters": Action(TopicsForm, clusters, fits_models=True),
}
