"""The JSON that the web page exchanges with the server: the forms that it sends, and the responses.

No form has a field that names a file. A field of type `Any` is validated by the API call that it is passed to.
Responses give text in pieces and never offsets into it, because JavaScript counts characters differently.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field, StrictBool

from linkscent import api
from linkscent.core.settings import Validated

MAX_CLUSTER_PAGES = 500

Json = dict[str, object]
Text = Annotated[str, Field(max_length=2**20)]  # with a limit, pydantic also refuses invalid Unicode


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


class SearchForm(Validated):
    query: Text = ""
    like: tuple[Text, ...] = ()
    method: Text | None = None
    limit: int = Field(default=20, ge=1, le=1000)


class TopicsForm(Validated):
    query: Text = ""
    method: Text | None = None
    count: Any = None


class AuthoritiesForm(TopicsForm):
    topic: int
    seen_from: int


class PageForm(Validated):
    url: Text


class FeedbackForm(Validated):
    kind: Text | None = None  # a kind of remark, or "unmarked"
    pages: tuple[Text, ...] = ()
    query: Text = ""
    undo: tuple[int, ...] = ()


class LinkForm(Validated):
    text: Text
    threshold: Any = None
    rejected: tuple[int, ...] = ()  # the start offsets of the links to leave out


def overview_json(overview: api.Overview) -> Json:
    best = [
        _attributes(page, "url", "title", "score", "passage") | {"good": good, "path": list(map(vars, path))}
        for page, path, good in overview.best
    ]
    return {"pages": overview.pages, "curve": overview.curve, "best": best}


def hit_json(hit: api.Hit) -> Json:
    """The snippet's pieces alternate between plain text and a match of the query."""
    cuts = [0, *(offset for match in hit.matches for offset in match), len(hit.snippet)]
    pieces = [hit.snippet[start:end] for start, end in pairwise(cuts)]
    return _attributes(hit, "url", "title", "score", "good", "verdict") | {"pieces": pieces}


def map_json(page_map: api.PageMap, topics: api.Topics) -> Json:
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


def cluster_json(cluster: api.Cluster, corrected: Container[str]) -> Json:
    """Only leaves list their pages. The `corrected` URLs come first, so that the user sees where they went."""
    pages = [] if cluster.parts else sorted(cluster.pages, key=lambda page: page.url not in corrected)
    return _attributes(cluster, "number", "keyphrases", "words") | {
        "size": len(cluster.pages),
        "pages": _pages(pages[:MAX_CLUSTER_PAGES]),
        "parts": [cluster_json(part, corrected) for part in cluster.parts],
    }


def segments_json(text: str, segments: Sequence[api.Segment], links: Sequence[api.Suggestion]) -> list[Json]:
    """Each segment is extended to the line where the next begins, so that together they hold the whole text."""
    starts = [0]
    for previous, segment in pairwise(segments):
        newline = text.rfind("\n", previous.end, segment.start)
        starts.append(max(newline + 1 if newline >= 0 else segment.start, starts[-1]))
    return [
        _attributes(segment, "keyphrases", "words") | {"pieces": list(_split_at_links(text, start, end, links))}
        for segment, (start, end) in zip(segments, pairwise([*starts, len(text)]), strict=True)
    ]


def _split_at_links(text: str, start: int, end: int, links: Sequence[api.Suggestion]) -> Iterator[Json]:
    for link in links:
        if start <= link.start < end:
            yield {"text": text[start : link.start]}
            yield {"text": link.anchor} | _attributes(link, "start", "url", "title", "score")
            start = link.end
    yield {"text": text[start:end]}


def _pages(pages: Iterable[tuple[str, str, float]]) -> list[Json]:
    return [{"url": url, "title": title, "score": score} for url, title, score in pages]


def _attributes(record: object, *names: str) -> Json:
    return {name: getattr(record, name) for name in names}
