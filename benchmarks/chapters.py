"""Measure how often a long page with one short chapter on the topic is a result.

python benchmarks/chapters.py DATA --cache CACHE WEB...

The start of an on-topic page is spliced into a long off-topic one, under its title. The control gets the start of an
off-topic page there. Each is scored among a few other pages of its web, as at the end of a crawl.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from linkscent.core.records import Document, Heading
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.page_shape import LONG_PAGE, is_listing, link_share
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.weights import Mode, bundled_weights
from simulated_crawl import make_ranker
from train_ranker import HERE, Webs, arguments
from training_webs import Task, TrainingWeb

LENGTHS, TOPICS = (800, 1500, 3000, 5000), 12
COMPANY_ON_TOPIC, COMPANY_OFF_TOPIC, LONGEST_HOST = 4, 12, 100_000


class Case(NamedTuple):
    length: int
    chapter: Document
    spliced: Document
    control: Document


def splice(host: Document, chapter: Document) -> Document:
    """Before the middle one of the host's highest headings."""
    inner = [it for it in host.headings[1:] if it.start]
    level = min((it.level for it in inner), default=2)
    starts = [it.start for it in inner if it.level == level] or [len(host.text)]
    at, text = starts[len(starts) // 2], f"{chapter.text}\n\n"
    moved = [it._replace(start=it.start + len(text) * (it.start >= at)) for it in host.headings]
    headings = sorted([*moved, Heading(level, chapter.title, "", at)], key=lambda it: it.start)
    links = [it._replace(start=it.start + len(text)) if (it.start or 0) > at else it for it in host.links]
    return replace(host, text=host.text[:at] + text + host.text[at:], headings=tuple(headings), links=tuple(links))


def draw(web: TrainingWeb, task: Task, rng: np.random.Generator) -> tuple[list[Document], list[Case]]:
    """The other pages of the crawl, and a case for each length that there are pages for."""

    def pages(among: np.ndarray, fits: Callable[[int], bool]) -> Iterator[Document]:
        documents = map(web.document, rng.permutation(np.flatnonzero(among)).tolist())
        return (it for it in documents if fits(len(it.text)) and not is_listing(link_share(it)))

    def cut(page: Document, length: int) -> Document:
        return Document(
            "https://chapter.example/", page.headings[0].text if page.headings else page.title, page.text[:length]
        )

    wanted, others = (pages(it, lambda size: size >= min(LENGTHS)) for it in (task.wanted, ~task.wanted))
    hosts = pages(~task.wanted, lambda size: LONG_PAGE <= size <= LONGEST_HOST)
    cases = []
    for length, page, other, host in zip(LENGTHS, wanted, others, hosts, strict=False):
        chapter = cut(page, length)
        cases.append(Case(length, chapter, splice(host, chapter), splice(host, cut(other, length))))
    return [*islice(wanted, COMPANY_ON_TOPIC), *islice(others, COMPANY_OFF_TOPIC)], cases


def trials(webs: Webs, names: list[str]) -> Iterator[tuple[Ranker, list[Document], list[Case]]]:
    for web in map(webs.open, names):
        rng, tasks = np.random.default_rng(webs.seed), [it for it in web.test_tasks() if it.wanted.any()]
        for at in rng.permutation(len(tasks))[:TOPICS]:
            company, cases = draw(web, tasks[at], rng)
            for mode in (Mode(True), Mode(False)):
                yield make_ranker(web, tasks[at], mode, bundled_weights(), []), company, cases


def is_result(ranker: Ranker, company: np.ndarray, document: Document) -> bool:
    pages = np.concatenate([company, ranker.extract([document])])
    return ranker.relevance.score(pages, LinkGraph(pages)).scores[-1] >= ranker.relevance.threshold


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="+", metavar="WEB")
    args, rows = parser.parse_args(), defaultdict(list)
    for ranker, documents, cases in trials(Webs(HERE / "webs.toml", args.data, args.cache, args.seed), args.names):
        company, mode = ranker.extract(documents), "with the encoder" if ranker.query.encoder else "without it"
        for length, *pages in cases:
            listed = [is_result(ranker, company, it) for it in pages]
            rows[mode, f"{length:5} characters"].append(listed)
            rows[mode, "all"].append(listed)
    for key, listed in sorted(rows.items()):
        shares = "as a page of its own {:.0%}, as a chapter {:.0%}, controls {:.0%}".format(*np.mean(listed, axis=0))
        print(*key, f"{len(listed)} cases: {shares}", sep=", ")
