"""The API's records as JSON. Text is cut into pieces here, since JavaScript counts characters otherwise."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import pairwise

from linkscent import api

CLUSTER_PAGES = 500

Json = dict[str, object]


def overview(found: api.Overview) -> Json:
    best = [
        {"url": page.url, "title": page.title, "score": page.score, "passage": page.passage, "good": good}
        | {"path": [vars(step) for step in path]}
        for page, path, good in found.best
    ]
    return {"pages": found.pages, "curve": found.curve, "best": best}


def hit(found: api.Hit) -> Json:
    """Every other piece of the snippet is a word of the query."""
    cuts = [0, *(offset for match in found.matches for offset in match), len(found.snippet)]
    pieces = [found.snippet[start:end] for start, end in pairwise(cuts)]
    return {name: getattr(found, name) for name in ("url", "title", "score", "good", "verdict")} | {"pieces": pieces}


def page_map(drawn: api.PageMap, topics: api.Topics) -> Json:
    described = [
        vars(topic) | {"authorities": _pages(topic.authorities), "typical": _pages(topic.typical), "island": island}
        for topic, island in zip(topics, drawn.islands.tolist(), strict=True)
    ]
    pages = {"urls": drawn.urls, "titles": drawn.titles, "homes": drawn.homes.tolist()}
    return pages | {"places": drawn.places.astype(float).round(5).tolist(), "topics": described, "flows": drawn.flows}


def cluster(found: api.Cluster, corrected: Container[str]) -> Json:
    """Pages that were corrected come first, so that the user sees where they went."""
    pages = [] if found.parts else _pages(sorted(found.pages, key=lambda it: it.url not in corrected)[:CLUSTER_PAGES])
    own = {
        "number": found.number,
        "keyphrases": found.keyphrases,
        "words": found.words,
        "size": len(found.pages),
        "pages": pages,
    }
    return own | {"parts": [cluster(part, corrected) for part in found.parts]}


def segments(draft: api.Draft, found: Sequence[api.Segment], links: Sequence[api.Suggestion]) -> list[Json]:
    """Each runs on to the line where the next begins, so that together they hold the whole text."""
    starts = [0]
    for before, segment in pairwise(found):
        starts.append(max(draft.text.rfind("\n", before.end, segment.start) + 1 or segment.start, starts[-1]))
    spans = pairwise([*starts, len(draft.text)])
    return [
        {
            "keyphrases": segment.keyphrases,
            "words": segment.words,
            "pieces": list(_pieces(draft.text, start, end, links)),
        }
        for segment, (start, end) in zip(found, spans, strict=True)
    ]


def _pieces(text: str, at: int, end: int, links: Sequence[api.Suggestion]) -> Iterator[Json]:
    for link in links:
        if at <= link.start < end:
            yield {"text": text[at : link.start]}
            yield {"text": link.anchor, "start": link.start, "url": link.url, "title": link.title, "score": link.score}
            at = link.end
    yield {"text": text[at:end]}


def _pages(pages: Iterable[tuple[str, str, float]]) -> list[Json]:
    return [{"url": url, "title": title, "score": score} for url, title, score in pages]
