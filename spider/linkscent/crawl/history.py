"""`list_crawls` and `list_sources`: what a database holds, how each crawl ended, and what to run next."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from linkscent.core.database_url import Db
from linkscent.core.records import RunState
from linkscent.core.settings import BY_EXAMPLE
from linkscent.corpus.feedback import Judgements, marks_fingerprint
from linkscent.corpus.phrases import describe_gaps
from linkscent.corpus.results import Signatures, select, threshold_of
from linkscent.crawl.forecast import Forecast
from linkscent.crawl.saved_settings import SavedSettings, saved_settings_of
from linkscent.crawl.status import Stop, higher_limits
from linkscent.store import Store
from linkscent.store.crawls import StoredCrawl

_NOT_KEPT = "any budget, delay, headers or proxy, which that linkscent didn't keep"
_ENDINGS = {
    RunState.RUNNING: "Running now.",
    RunState.INTERRUPTED: "Interrupted.",
    RunState.KILLED: "Cut off, as by a kill or a crash. What it had stored is safe.",
    RunState.UNKNOWN: "An earlier linkscent ran it, and kept no record of why it stopped.",
}


class NextStep(NamedTuple):
    """A command worth running: its `purpose`, and the `arguments` that follow `linkscent`, unquoted."""

    purpose: str
    arguments: list[str]


@dataclass(frozen=True)
class CrawlSummary:
    """One phrase's crawl. One without a phrase goes by "pages like the examples", or by "the label NAME".

    `is_latest` marks the crawl whose results are given when no phrase is named. `state` is "running", "stopped",
    "interrupted", "killed", "failed", or "unknown" for a crawl in database format 3. `stop` is the `Stop` of one that
    has stopped, `reason` says either in a sentence, and `problems` and `forecast` are as in `Status`. `last_active` is
    in ISO 8601.

    `settings` has those that differ from the defaults, and `options` the same as they would be typed. `needs` names
    what couldn't be kept and must be given again, such as secrets and functions.

    `requests` counts toward `max_pages`, which is None if it wasn't kept. `pages` counts the stored pages that have a
    score for this phrase, `changed` those of them that were replaced since, and `unscored` the other crawled pages.
    `on_topic` is the number that `export` writes, and None if the crawl has no scores. `outdated` says why running the
    crawl again would update its results, and is empty if it wouldn't. `next_steps` has the commands worth running.
    """

    phrase: str
    is_latest: bool
    state: RunState
    stop: Stop | None
    reason: str
    problems: dict[str, str]
    forecast: Forecast | None
    last_active: str | None
    settings: dict[str, Any]
    options: str
    needs: list[str]
    requests: int
    max_pages: int | None
    pages: int
    changed: int
    unscored: int
    on_topic: int | None
    threshold: float
    outdated: str
    next_steps: list[NextStep]


class IndexedSource(NamedTuple):
    """A file or folder that `pages` were read from, and when the latest of them was stored, in ISO 8601."""

    source: str
    pages: int
    last_stored: str


async def list_crawls(db: Db) -> list[CrawlSummary]:
    """Describe each crawl in `db`, the latest first. It may be called while one runs."""
    async with Store(db) as store:
        return await read_crawls(store, Signatures())


async def list_sources(db: Db) -> list[IndexedSource]:
    """Return the files and folders that `index` and `link` have stored pages from."""
    async with Store(db) as store:
        return [IndexedSource(source, count, _iso(at)) for source, count, at in await store.pages.sources()]


async def read_crawls(store: Store, signatures: Signatures) -> list[CrawlSummary]:
    # Asked on both sides of the reading, so that a run which begins or ends meanwhile isn't taken for a killed one.
    was_held = await store.has_crawler()
    async with store.transaction():
        crawls, is_held = await store.crawls.all(), was_held or await store.has_crawler()
        if crawls and is_held and store.is_shared:  # one worker's end is recorded while the others go on
            crawls[0] = crawls[0]._replace(state=RunState.RUNNING, ending={})
        elif crawls and is_held is False and crawls[0].state is RunState.RUNNING:
            crawls[0] = crawls[0]._replace(state=RunState.KILLED)
        return [await _summary(store, crawl, signatures) for crawl in crawls]


async def _summary(store: Store, crawl: StoredCrawl, signatures: Signatures) -> CrawlSummary:
    saved, ending = saved_settings_of(crawl) or SavedSettings(is_whole=False), crawl.ending
    stop, coverage = Stop[ending["stop"]] if "stop" in ending else None, await store.scores.coverage(crawl)
    on_topic, outdated = None, []
    if crawl.scoring:
        on_topic = len((await select(store, signatures=signatures, phrase=crawl.phrase)).ranking)
        outdated.append(describe_gaps(coverage))
        verdicts = Judgements(await store.feedback.all()).verdicts(crawl.phrase)
        if marks_fingerprint(verdicts) != crawl.scoring["basis"].get("feedback"):
            outdated.append("Its marks have changed, and its other scores have yet to learn from that.")
    elif crawl.state is RunState.UNKNOWN:
        outdated.append("Its scores were not kept when another phrase was crawled.")
    last_active = max(crawl.began_at or 0, await store.requests.last_sent(crawl.id))
    summary = CrawlSummary(
        phrase=crawl.phrase,
        is_latest=crawl.is_latest,
        state=crawl.state,
        stop=stop,
        reason=f"Stopped because {stop}." if stop else _ENDINGS.get(crawl.state) or f"Failed. {ending['error']}",
        problems=ending.get("problems", {}),
        forecast=Forecast(*ending["forecast"]) if ending.get("forecast") else None,
        last_active=_iso(last_active) if last_active else None,
        settings=saved.options | ({"mock": saved.mock} if saved.mock else {}),
        options=saved.without(["phrase"]).describe(),
        needs=saved.to_give_again() + [_NOT_KEPT] * (crawl.state is RunState.UNKNOWN),
        requests=await store.requests.count(crawl.id),
        max_pages=saved.max_pages,
        pages=coverage.scored,
        changed=coverage.changed,
        unscored=coverage.unscored,
        on_topic=on_topic,
        threshold=threshold_of(crawl.scoring),
        outdated="" if crawl.state is RunState.RUNNING else " ".join(filter(None, outdated)),
        next_steps=[],
    )
    return replace(summary, next_steps=_next_steps(summary, crawl, ["--db", str(store.location)]))


def _next_steps(summary: CrawlSummary, crawl: StoredCrawl, db: list[str]) -> list[NextStep]:
    """Each names the phrase, so that it still holds after another has been crawled."""

    def again(purpose: str, *options: str) -> NextStep:
        if crawl.phrase.startswith("-"):
            return NextStep(purpose, ["crawl", *db, *options, "--", crawl.phrase])
        return NextStep(purpose, ["crawl", crawl.phrase, *db, *options])

    steps, stop = [], summary.stop
    if summary.pages:
        everything = [] if summary.on_topic else ["--all"]
        steps.append(NextStep("Get the pages", ["export", "--phrase", crawl.phrase, *db, *everything]))
    if crawl.state is RunState.UNKNOWN and not crawl.scoring and crawl.phrase != BY_EXAMPLE:
        return [again("Update", "--max-pages", str(max(summary.requests, 1)))]  # so that it only scores
    # A first run that ended before it had ranked anything has left no settings to go on with.
    if crawl.state is RunState.RUNNING or not crawl.scoring:
        return steps
    if not stop:
        # Another phrase has emptied the queue of a refresh that was cut short.
        return [*steps, again("Go on", *["--refresh"] * (crawl.refreshing and not crawl.is_latest))]
    if summary.outdated:
        steps.append(again("Update"))
    is_exhausted = summary.forecast and not summary.forecast.pays and stop not in (Stop.TIME, Stop.ASKED)
    if stop is Stop.FRONTIER and not summary.pages:
        return [again("Try again later")]
    if stop is Stop.FRONTIER or is_exhausted:
        return [*steps, again("Look for changes", "--refresh")]
    limits = higher_limits(stop, summary.requests, summary.max_pages or 0, summary.on_topic or 0)
    if limits or not summary.outdated:
        steps.append(again("Try again later" if stop is Stop.FAILING_HOSTS else "Go further", *limits))
    return steps


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
