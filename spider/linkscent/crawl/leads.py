"""From a batch of answers to new and changed leads: by links, redirects and sitemaps. It touches no store."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import Ints
from linkscent.core.records import (
    LAST_PRIORITY,
    MAX_PRIORITY,
    MAX_REDIRECTS,
    SITEMAP_ANCHOR,
    Document,
    Link,
    Page,
    Request,
)
from linkscent.core.urls import url_key, url_words, without_trackers
from linkscent.crawl.scope import Scope
from linkscent.ranking.link_features import Source, best_links, from_source, pool, read_links
from linkscent.ranking.page_features import Lessons
from linkscent.ranking.policies import Policy, apply_rule
from linkscent.ranking.ranker import Ranker
from linkscent.store.frontier import Entry
from linkscent.text.tokens import terms


class Linking(NamedTuple):
    """A page or a listing, with the links on it that may be followed."""

    lead: Request
    document: Document
    links: Mapping[str, Link]
    page: Page


class Scout:
    def __init__(self, learner: Ranker, policy: Policy, scope: Scope) -> None:
        self._learner, self._policy, self._scope = learner, policy, scope
        self._topic = learner.topic

    def followable(self, lead: Request, document: Document) -> dict[str, Link]:
        if document.directives.nofollow or (self._scope.max_depth is not None and lead.depth >= self._scope.max_depth):
            return {}
        links = best_links(document).items()
        return {url: link for url, link in links if link.anchor != SITEMAP_ANCHOR and self._scope.worth_following(url)}

    def by_links(self, sources: Sequence[Linking], lessons: Lessons, known: Mapping[str, Entry]) -> list[Request]:
        """`lessons` has a row for each source."""
        places: dict[str, int] = {}
        leads: list[Request] = []
        targets: list[int] = []
        read = []
        for source, point in zip(sources, lessons["point"], strict=True):
            links = []
            for lead, link in _news(source, known):
                place = places.setdefault(url_key(lead.url), len(leads))
                if place == len(leads):
                    leads.append(lead)
                elif link.start is None:
                    continue
                links.append(link)
                targets.append(place)
            read.append(Source(source.document, point, links))
        return self._prioritised(leads, np.array(targets, np.int32), sources, read, lessons) if leads else []

    def _prioritised(
        self, leads: list[Request], targets: Ints, sources: Sequence[Linking], read: list[Source], lessons: Lessons
    ) -> list[Request]:
        topic, policy = self._topic, self._policy
        owners = np.repeat(np.arange(len(read)), [len(it.links) for it in read])
        news, depths = read_links(topic, read, policy.learns), np.array([it.lead.depth for it in sources], np.int32)
        from_source(news, lessons["reward"][owners], lessons["clue"][owners], depths[owners])
        if policy.rule:
            news["rule"] = [
                apply_rule(policy.rule, topic.phrase, source.page, source.document, link, source.lead.depth + 1)
                for source, own in zip(sources, read, strict=True)
                for link in own.links
            ]
        earlier = self._learner.clues([lead.clue for lead in leads])
        clues = pool(earlier, news, targets, topic.model.factors)
        fresh = clues[earlier["pages"] == 0]
        self._learner.tallies.add_urls(fresh)
        packed, size = clues.tobytes(), clues.itemsize
        return [
            Request(lead.url, sum(parts), packed[at * size : (at + 1) * size], tuple(parts), *lead[4:])
            for at, (lead, parts) in enumerate(zip(leads, policy.parts(clues).tolist(), strict=True))
        ]

    def by_redirect(self, lead: Request, location: str, known: Entry | None) -> tuple[Request | None, str]:
        """Hand a lead's standing on to where it redirects, if that needs it. Also says why not, if it can't be."""
        target = without_trackers(location)
        if objection := self._scope.objection(target, lead.sitemap or not lead.depth):
            return None, objection
        if lead.redirects >= MAX_REDIRECTS:
            return None, f"after {MAX_REDIRECTS} other redirects"
        if not known or not (known.lead.clue or known.lead.priority):
            self._learner.tallies.add_urls(self._learner.clues([lead.clue]))
            url, spelling = known.lead.url if known else target, location if location != target else ""
            path = lead._replace(parent=lead.url, anchor="", redirects=lead.redirects + 1, attempts=0)
            return path._replace(url=url, spelling=spelling), ""
        if known.state == "queued" and known.lead.priority < lead.priority:
            return lead._replace(url=known.lead.url), ""
        return None, ""

    def sitemap_lead(self, source: Request, url: str) -> Request | None:
        """It waits at the end of the queue, in the order that it is to be moved to the front."""
        if self._scope.objection(url, True):
            return None
        worth = source.sitemap + self._topic.word_match(terms(url_words(url, source.url))) - source.depth / 100
        return Request(
            url, LAST_PRIORITY + worth, parent=source.url, anchor="sitemap", depth=source.depth, sitemap=True
        )


def _news(source: Linking, known: Mapping[str, Entry]) -> Iterator[tuple[Request, Link]]:
    """The URLs that a page says something new about, and its best link to each."""
    depth = source.lead.depth + 1
    for url, link in source.links.items():
        if (entry := known.get(url)) is None:
            yield Request(url, 0, parent=source.lead.url, anchor=link.anchor, depth=depth), link
        # A menu repeats itself on every page, and that is no further evidence.
        elif (
            (not entry.lead.clue or (link.start is not None and entry.state == "queued"))
            and entry.lead.priority <= MAX_PRIORITY
            and not entry.lead.sitemap
        ):
            yield entry.lead if entry.lead.depth <= depth else entry.lead._replace(depth=depth), link
