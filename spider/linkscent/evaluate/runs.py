"""The policies that an evaluation compares, the user's own among them, and one run of the real crawler with each."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from random import Random
from urllib.parse import unquote

from linkscent.core.database_url import Location
from linkscent.core.errors import SettingsError
from linkscent.core.outputs import scratch_folder
from linkscent.core.records import Page
from linkscent.core.settings import CrawlSettings
from linkscent.core.user_functions import load_function, naming_failures
from linkscent.corpus.results import quick_pages
from linkscent.crawl.encoder_choice import EncoderChoice
from linkscent.crawl.plan import Components
from linkscent.crawl.runner import crawl_with
from linkscent.evaluate.tasks import Task
from linkscent.model.factor_model import Model
from linkscent.ranking.link_features import SOURCES
from linkscent.ranking.policies import PolicyFunction
from linkscent.ranking.query import Query
from linkscent.text.tokens import STOP_WORDS, terms, words


@dataclass(frozen=True)
class PolicySpec:
    name: str
    policy: str = "default"
    make_function: Callable[[Task, Query], PolicyFunction] | None = None
    without: Collection[str] = ()


def _random(task: Task, _: Query) -> PolicyFunction:
    return lambda link: Random(f"{task.random_seed} {link.url}").random()


def _url_keywords(task: Task, _: Query) -> PolicyFunction:
    wanted = [word for word in words(task.phrase) if word not in STOP_WORDS]
    return lambda link: sum(word in unquote(link.url).lower() for word in wanted)


def _keywords(_: Task, query: Query) -> PolicyFunction:
    """Best-first by the phrase's cosine with the anchor, the URL, the text around and the page."""

    @lru_cache(64)
    def cosine(text: str) -> float:
        return query.word_match(terms(text)) ** 2

    return lambda link: 2 * cosine(link.page.text) + 2 * cosine(link.anchor) + cosine(link.url) + cosine(link.context)


def _informed(task: Task, _: Query) -> PolicyFunction:
    """Knows every label and every next page's links. It looks no further, so it is not quite an upper bound."""
    return lambda link: (link.url in task.wanted) + len(task.snapshot.targets(link.url) & task.wanted) / 1000


BASELINES = {
    spec.name: spec
    for spec in (
        PolicySpec("random", make_function=_random),
        PolicySpec("breadth", "breadth"),
        PolicySpec("url", make_function=_url_keywords),
        PolicySpec("keyword", make_function=_keywords),
        PolicySpec("greedy", "greedy"),
        PolicySpec("mdp", "mdp"),
        PolicySpec("default"),
        PolicySpec("informed", make_function=_informed),
    )
}
ABLATIONS = [
    *(PolicySpec(f"without {source}", without=[source]) for source in (*SOURCES, "trust")),
    PolicySpec("without either model", without=["pretrained", "adapted"]),
]


def resolve_policies(choices: Iterable[str | PolicyFunction]) -> dict[str, PolicySpec]:
    """By name. Different functions of one name are numbered."""
    specs: dict[str, PolicySpec] = {}
    for one in map(_resolve, dict.fromkeys(choices)):
        if one not in specs.values():
            names = (one.name if number == 1 else f"{one.name} {number}" for number in count(1))
            name = next(name for name in names if name not in specs)
            specs[name] = replace(one, name=name)
    return specs


def _resolve(choice: str | PolicyFunction) -> PolicySpec:
    """From a standard name, `FILE.py:FUNCTION`, or a function."""
    if callable(choice):
        return _own(getattr(choice, "__name__", type(choice).__name__), choice)
    if choice.lower() in BASELINES:
        return BASELINES[choice.lower()]
    file, _, name = choice.rpartition(":")
    if not file.lower().endswith(".py"):
        raise SettingsError(
            f"There is no policy '{choice}'. Choose from {', '.join(BASELINES)}, or give FILE.py:FUNCTION."
        )
    return _own(name if name not in BASELINES else choice, load_function(choice))


def _own(name: str, function: PolicyFunction) -> PolicySpec:
    return PolicySpec(name, make_function=lambda *_: naming_failures(function, name))


@dataclass(frozen=True)
class CrawlRun:
    policy: str
    phrase: str
    seeds: tuple[str, ...]
    wanted: int  # the on-topic pages in the whole web
    requests: list[str]
    hits: list[bool]  # whether each request was for one of them
    listed: list[bool]  # the same for each page that `export` lists
    pages: list[Page] = field(repr=False)  # in the order fetched

    @property
    def found(self) -> int:
        return sum(self.hits)


async def run_crawl(
    task: Task,
    spec: PolicySpec,
    model: Model,
    encoder: EncoderChoice | None,
    max_pages: int,
    db: Location | None = None,
) -> CrawlRun:
    """One request at a time, so that a run can be repeated exactly."""
    options = {"phrase": task.phrase, "seeds": task.seeds, "policy": spec.policy, "max_pages": max_pages}
    settings = CrawlSettings.check(options | {"delay": 0, "concurrency": 1, "encoder": False, "javascript": "never"})
    rule = spec.make_function and spec.make_function(task, Query(task.phrase, model))
    web, encoder = task.snapshot.web, None if "encoder" in spec.without else encoder
    components = Components(model, encoder, web, rule, parse=task.snapshot.parse, without=spec.without)
    web.requests.clear()
    with scratch_folder() as scratch:
        db = db or scratch / "crawl.db"
        pages = [page async for page in crawl_with(settings, db, components)]
        listed = [page.url in task.wanted for page in await quick_pages(db)]
    requests = [task.snapshot.find(url) or url for url in web.requests]
    hits = [url in task.wanted for url in requests]
    return CrawlRun(spec.name, task.phrase, task.seeds, len(task.wanted), requests, hits, listed, pages)
