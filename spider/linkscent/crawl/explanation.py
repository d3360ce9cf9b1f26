"""`why`: how a URL was reached, and how its link and its page were scored."""

from dataclasses import dataclass

import numpy as np

from linkscent.core.database_url import Db
from linkscent.core.errors import StoreError
from linkscent.core.records import Outcome, Relevance
from linkscent.core.urls import typed_url
from linkscent.corpus.feedback import Judgements
from linkscent.corpus.page_names import PageNames
from linkscent.corpus.phrases import find_crawl
from linkscent.corpus.results import threshold_of
from linkscent.model.factor_space import unpack
from linkscent.ranking.link_features import HEAD
from linkscent.store import Store
from linkscent.store.crawls import StoredCrawl
from linkscent.store.frontier import FrontierEntry

SHOWN_LINKS = 5
SHOWN_FACTORS = 3


@dataclass(frozen=True)
class PathStep:
    url: str
    anchor: str  # of the link that led here
    redirected: bool  # reached by a redirect, not a link
    score: float | None


@dataclass(frozen=True)
class Explanation:
    """Why a URL was fetched, and how its page was scored.

    `path` has each step from a seed to the URL. `relevance` has the page's score and its main features, and is None
    until the page is scored. `threshold` is the score from which a page is on topic. `score_parts` adds up to the
    page's log odds, and `score_remarks` tells what else has set its score. Both are filled in when a run ends. `note`
    says why no page is stored. `verdict` is the user's feedback, which overrides the score. `has_changed`
    says that the page was replaced after it was scored.

    `priority_parts` adds up to the URL's priority, from the links on `linking_pages` pages. `links` has a few of those
    pages with their anchors, `factors` the topics of those links, and `requests` what came of each request.
    """

    url: str
    phrase: str
    policy: str
    path: list[PathStep]
    relevance: Relevance | None
    verdict: bool | None
    note: str
    priority_parts: dict[str, float]
    linking_pages: int
    factors: list[tuple[float, list[str]]]  # the largest shares of those links' point, with their words
    links: list[tuple[str, str]]
    requests: list[Outcome]
    is_stored: bool  # a page can be stored and not yet scored, if its crawl was interrupted
    by_function: bool  # whether the score is the answer of the user's relevance function
    threshold: float
    score_parts: dict[str, float]
    score_remarks: list[str]
    has_changed: bool

    def lines(self) -> list[str]:
        """As the `why` command prints it."""
        requests = "; ".join(outcome.detail or outcome.result for outcome in self.requests)
        head = [self.url, *self._score(), *([f"Requests: {requests}"] if requests else [])]
        return [*head, "", *self._path(), "", *self._priority()]

    def _score(self) -> list[str]:
        if not (relevance := self.relevance):
            if self.is_stored:
                return [f'The page is stored, and will be scored when the crawl for "{self.phrase}" goes on.']
            return [f"No page is stored: {self.note or 'it is waiting its turn'}."]
        verdict = f"{'on' if relevance.score >= self.threshold else 'off'} topic (the threshold is {self.threshold:g})"
        if self.verdict is not None:
            verdict = f"but feedback marks it {'good' if self.verdict else 'bad'}, which export follows"
        changed = ["The page has changed since it got this score. Crawling again will update it."] * self.has_changed
        if self.by_function:
            return [f"Score {relevance.score:.2f} from your relevance function: {verdict}", *changed]
        measures = {
            "closeness of its text to the target point": relevance.topic,
            "match with the phrase's words": relevance.words,
            "likeness of its opening to the phrase, by the sentence encoder": relevance.meaning,
        }
        return [
            f'Score {relevance.score:.2f} for "{self.phrase}": {verdict}',
            *changed,
            *self.score_remarks,
            *([f"Log odds {sum(self.score_parts.values()):.2f}, from"] if self.score_parts else []),
            *(f"  {value:5.2f}  {name}" for name, value in self.score_parts.items()),
            "Measures of its own content",
            *(f"  {value:5.2f}  {name}" for name, value in measures.items() if value is not None),
        ]

    def _path(self) -> list[str]:
        lines = ["Path, with each page's score"]
        for number, step in enumerate(self.path):
            how = "redirect" if step.redirected else f'link "{" ".join(step.anchor.split())}"' if number else "seed"
            lines.append(f"  {'   -' if step.score is None else f'{step.score:.2f}'}  {step.url}  ({how})")
        return lines

    def _priority(self) -> list[str]:
        if not self.priority_parts:
            return []
        total, pages = (
            sum(self.priority_parts.values()),
            f"{self.linking_pages:,} page{'s' * (self.linking_pages != 1)}",
        )
        return [
            f"Priority {total:.2f} under the {self.policy} policy, from links on {pages}",
            *(f"  {value:5.2f}  {name}" for name, value in self.priority_parts.items()),
            *(["Those links were about"] if self.factors else []),
            *(f"  {share:4.0%}  {', '.join(words)}" for share, words in self.factors),
            *(["Linked from"] if self.links else []),
            *(f'  {source}  "{" ".join(anchor.split())}"' for source, anchor in self.links),
            "",
        ]


async def why(page: str, db: Db, *, phrase: str | None = None) -> Explanation:
    """Explain how the crawl in `db` reached and scored `page`: a URL that it queued, or a stored page's title.

    `phrase` chooses the crawl, as in `read_pages`.
    """
    async with Store(db) as store, store.transaction():
        if not (crawl := await find_crawl(store, phrase)):
            raise StoreError(f"{store.location} holds no crawl, so there is nothing to explain.")
        url = page if "://" in page else (await PageNames.of(store)).url_or_itself(page)
        scoring, path = crawl.scoring, await link_path(store, url, crawl)
        if not path:
            # An earlier crawl's queue is not kept.
            cause = "never queued" if crawl.is_latest else "never fetched"
            raise StoreError(f"The crawl in {store.location} {cause} {typed_url(url)}. `export --all` lists its pages.")
        entry, url = path[-1], path[-1].request.url
        labels = scoring["factors"]
        links = np.frombuffer(entry.request.link_features or bytes(HEAD.itemsize), HEAD, count=1)
        point = unpack(links["point"], len(labels))[0]
        score_parts, score_remarks = await store.scores.explanation(crawl, url)
        is_stored = await store.crawled.has(url)
        return Explanation(
            url=url,
            phrase=crawl.phrase,
            policy=scoring["basis"]["policy"],
            path=list(map(path_step, path)),
            relevance=entry.relevance,
            verdict=Judgements(await store.feedback.all()).verdicts(crawl.phrase).get(url),
            note=entry.note or ("" if crawl.is_latest or is_stored else "it is queued for a later phrase"),
            priority_parts=dict(zip(scoring["parts"], entry.request.parts, strict=False)),
            linking_pages=int(links["pages"][0]),
            factors=[(float(point[z]), labels[z]) for z in np.argsort(-point)[:SHOWN_FACTORS] if point[z] >= 0.01],
            links=await store.pages.links_to(url, SHOWN_LINKS),
            requests=await store.requests.outcomes(url),
            is_stored=is_stored,
            by_function=scoring["basis"].get("relevance", False),
            threshold=threshold_of(scoring),
            score_parts=score_parts,
            score_remarks=score_remarks,
            has_changed=await store.scores.has_changed(crawl, url),
        )


async def link_path(store: Store, typed: str, crawl: StoredCrawl) -> list[FrontierEntry]:
    """From a seed to the URL; empty if the crawl never queued it."""
    url = typed_url(typed)
    spellings = [url] if "://" in typed else [url, url.replace("https", "http", 1)]
    found = await store.frontier.lookup(spellings)
    path = [found[url] for url in spellings if url in found][:1]
    while path and (parent := path[-1].request.parent):
        path.append((await store.frontier.lookup([parent]))[parent])
    return [await store.scores.as_seen_by(crawl, entry) for entry in reversed(path)]


def path_step(entry: FrontierEntry) -> PathStep:
    score = entry.relevance.score if entry.relevance else None
    return PathStep(entry.request.url, entry.request.anchor, entry.request.redirects > 0, score)
