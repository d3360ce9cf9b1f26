"""Turns links, redirects and sitemaps into requests, with their priorities. It touches no database."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkscent.core.records import MAX_REDIRECTS, SITEMAP_ANCHOR, Document, Link, Page, Request, RequestKind
from linkscent.core.urls import url_key, url_words, without_trackers
from linkscent.crawl.scope import Scope
from linkscent.ranking.link_features import extract_link_features, pool_links
from linkscent.ranking.links import LinkBatch, PageFeatures, SourcePage, best_links
from linkscent.ranking.policies import Policy, call_policy
from linkscent.ranking.ranker import Ranker
from linkscent.store.frontier import FrontierEntry, State
from linkscent.text.tokens import terms


class LinkingPage(NamedTuple):
    request: Request
    document: Document
    links: Mapping[str, Link]  # those that may be followed
    page: Page  # for a policy function


class OutlinkExtractor:
    """`known` is the frontier's entry for each URL that has one."""

    def __init__(self, ranker: Ranker, policy: Policy, scope: Scope) -> None:
        self._ranker, self._query, self._policy, self._scope = ranker, ranker.query, policy, scope

    def followable(self, request: Request, document: Document) -> dict[str, Link]:
        max_depth = self._scope.max_depth
        if document.directives.nofollow or (max_depth is not None and request.depth >= max_depth):
            return {}
        links = best_links(document).items()
        return {url: link for url, link in links if link.anchor != SITEMAP_ANCHOR and self._scope.worth_following(url)}

    def from_links(
        self, pages: Sequence[LinkingPage], features: PageFeatures, known: Mapping[str, FrontierEntry]
    ) -> list[Request]:
        """A request for each URL that is new or has gained a link. `features` has a row for each page."""
        requests: list[Request] = []
        rows: dict[str, int] = {}
        targets: list[int] = []  # the row in `requests` of each link
        sources = []
        for page in pages:
            links = []
            for request, link in _informative_links(page, known):
                row = rows.setdefault(url_key(request.url), len(requests))
                if row == len(requests):
                    requests.append(request)
                elif link.start is None:
                    continue
                links.append(link)
                targets.append(row)
            sources.append(SourcePage(page.document, links, page.request.depth))
        if requests:
            encode = self._policy.learns and self._ranker.mode.with_encoder
            batch = LinkBatch(self._query, sources, features, encode, estimate=not self._ranker.is_early)
            if function := self._policy.function:
                batch.policy_priorities = [
                    call_policy(function, self._query.phrase, page.page, link, source.depth + 1)
                    for page, source in zip(pages, sources, strict=True)
                    for link in source.links
                ]
            self._prioritise(requests, batch, targets)
        return requests

    def _prioritise(self, requests: Sequence[Request], batch: LinkBatch, targets: Sequence[int]) -> None:
        earlier = self._ranker.unpack_links([request.link_features for request in requests])
        links = pool_links(
            earlier, extract_link_features(batch), np.array(targets, np.int32), self._query.model.factors
        )
        self._ranker.groups.add_urls(links[earlier["pages"] == 0])
        packed, size = links.tobytes(), links.itemsize
        for row, (request, parts) in enumerate(zip(requests, self._policy.parts(links).tolist(), strict=True)):
            request.link_features = packed[row * size : (row + 1) * size]
            request.parts, request.priority = tuple(parts), sum(parts)

    def from_redirect(self, request: Request, location: str, known: FrontierEntry | None) -> tuple[Request | None, str]:
        """Pass a request's place in the queue on to its target, if that needs it. Also returns why not, if it can't."""
        target = without_trackers(location)
        if objection := self._scope.objection_to(request, target):
            return None, objection
        if request.redirects >= MAX_REDIRECTS:
            return None, f"after {MAX_REDIRECTS} other redirects"
        if not known or _is_unranked(known.request):
            self._ranker.groups.add_urls(self._ranker.unpack_links([request.link_features]))
            onward = replace(request, parent=request.url, anchor="", redirects=request.redirects + 1, attempts=0)
            onward.url = known.request.url if known else target
            onward.spelling = location if location != target else ""
            return onward, ""
        if known.state is State.QUEUED and queue_order(known.request) < queue_order(request):
            return replace(request, url=known.request.url), ""
        return None, ""

    def from_sitemaps(self, source: Request, urls: Sequence[str]) -> Iterator[Request]:
        """They wait at the end of the queue, in the order in which they are to be moved ahead of the links."""
        for url in urls:
            if not self._scope.objection(url, is_start=True):
                match = self._query.word_match(terms(url_words(url, source.url)))
                request = Request(url, RequestKind.DEFERRED_SITEMAP, source.is_sitemap + match - source.depth / 100)
                yield replace(request, parent=source.url, anchor="sitemap", depth=source.depth, is_sitemap=True)


def queue_order(request: Request) -> tuple[int, float]:
    return request.kind, request.priority


def _is_unranked(request: Request) -> bool:
    """As every URL is when the stored pages are ranked afresh."""
    return not request.link_features and queue_order(request) == (RequestKind.LINK, 0)


def _informative_links(page: LinkingPage, known: Mapping[str, FrontierEntry]) -> Iterator[tuple[Request, Link]]:
    depth = page.request.depth + 1
    for url, link in page.links.items():
        if (entry := known.get(url)) is None:
            yield Request(url, parent=page.request.url, anchor=link.anchor, depth=depth), link
            continue
        request = entry.request
        # A menu repeats itself on every page, and that is no further evidence.
        adds_evidence = not request.link_features or (link.start is not None and entry.state is State.QUEUED)
        if adds_evidence and request.kind is RequestKind.LINK and not request.is_sitemap:
            yield request if request.depth <= depth else replace(request, depth=depth), link
