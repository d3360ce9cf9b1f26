"""Fit the weights in models/ranker.toml to the development webs, and print them.

Crawls run in memory, on the crawler's own ranker. The link weights follow the gradient of the harvest, which is
estimated from pairs of crawls with opposite random changes. The page weights are logistic regressions.

    python benchmarks/ranker_weights.py --web java=openjdk/api \\
        --web wiki=wiki-train.jsonl.xz,wiki-train.labels.tsv,MODEL ...

Each name has its topics in benchmarks/topics/. A web's labels default to its URLs, its model to the bundled one.
"""

import argparse
import asyncio
import random
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from linkscent.corpus.models import load_model
from linkscent.evaluate.tasks import WebSnapshot
from linkscent.parse.sources import read_source
from linkscent.ranking.link_features import extract_link_features, pool_links, stored_features, weighted_features
from linkscent.ranking.links import LinkBatch, SourcePage, best_links
from linkscent.ranking.page_features import extract_page_features
from linkscent.ranking.query import Query
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.relevance import context_features
from linkscent.ranking.weights import link_weights, page_weights
from linkscent.text.encoder import Encoder, default_folder

HOME = "https://site.example/"
# A short budget, so that few topics run out of pages.
BUDGET, IN_FLIGHT, RESCORED = 64, 2, 2000
NAMES = [feature.name for feature in weighted_features()]
SIGNED = np.array([feature.source == "exploration" for feature in weighted_features()])
# These depend on how a crawl reached the link's page. The others are computed once for all crawls.
BY_PATH = [
    it
    for it in stored_features()
    if it.name in ("source_reward", "ancestor_reward", "repeats", "strength", "near_a_seed")
]


@dataclass(eq=False)
class Task:
    web: str
    snapshot: WebSnapshot
    numbers: dict[str, int]
    query: Query
    wanted: set[str]

    def __post_init__(self) -> None:
        self.read = cache(self._read)
        self.urls = list(self.numbers)

    def _read(self, number: int):
        document = self.snapshot.document(self.urls[number])
        page, source = (
            extract_page_features(self.query, [document]),
            SourcePage(document, [*best_links(document).values()], 0),
        )
        targets = np.array([self.numbers[link.url] for link in source.links], int)
        return page, source, targets, extract_link_features(LinkBatch(self.query, [source], page))

    def start(self, draw: int) -> list[int]:
        """The home page for even draws, if there is one. Otherwise off-topic pages at random."""
        if (home := self.snapshot.find(HOME)) and draw % 2 == 0:
            return [self.numbers[home]]
        others = [url for url in self.urls if url not in self.wanted]
        random.Random(f"{self.query.phrase} {draw}").shuffle(others)
        linked = (self.numbers[url] for url in others if len(self.snapshot.targets(url)) >= 8)
        return [next(linked) for _ in range(1 if home else 3)]

    def crawl(self, ranker: Ranker, draw: int) -> np.ndarray:
        """Whether each page fetched was on topic."""
        links, count = np.zeros(len(self.urls), ranker.dtype["link"]), len(self.urls)
        priorities, taken, depths = np.full(count, -np.inf), np.zeros(count, bool), np.zeros(count, int)
        in_flight, hits = self.start(draw), []
        taken[in_flight] = True
        while in_flight and len(hits) < BUDGET:
            page = in_flight.pop(0)
            hits.append(self.urls[page] in self.wanted)
            features, source, targets, new = self.read(page)
            ranker.learn(features := features.copy(), links[[page]])
            batch = LinkBatch(self.query, [source._replace(depth=depths[page])], features)
            batch.columns = new = new.copy()
            for feature in BY_PATH:
                new[feature.name] = feature.compute(batch)
            fresh = links["pages"][targets] == 0
            informative = ~taken[targets] & (fresh | (new["in_content"] > 0))
            targets, fresh, new = targets[informative], fresh[informative], new[informative]
            ranker.groups.add_urls(new[fresh])
            depths[targets[fresh]] = depths[page] + 1
            links[targets] = pool_links(links[targets], new, np.arange(len(new)), self.query.model.factors)
            if ranker.is_update_due:
                ranker.update()
                best = np.argsort(-priorities)[:RESCORED]
                targets = np.union1d(targets, best[priorities[best] > -np.inf])
            priorities[targets] = ranker.feature_matrix(links[targets]) @ ranker.weights
            while len(in_flight) < IN_FLIGHT and priorities.max() > -np.inf:
                in_flight.append(best := int(priorities.argmax()))
                priorities[best], taken[best] = -np.inf, True
        return np.array(hits)

    def found(self, prior: np.ndarray, draw: int, without=()) -> int:
        ranker = Ranker(self.query, without=without)
        ranker.prior = np.where([feature.source in without for feature in weighted_features()], 0, prior)
        return int(self.crawl(ranker, draw).sum())


def read_tasks(option: str, encoder) -> list[Task]:
    name, _, paths = option.partition("=")
    source, labels, model = [*paths.split(","), None, None][:3]
    pages = [page for page in read_source(Path(source), HOME) if page.content_type.startswith("text/html")]
    snapshot, model = WebSnapshot(pages), asyncio.run(load_model(model))
    numbers = {url: number for number, url in enumerate(snapshot.pages)}
    rows = (
        [row.split("\t") for row in Path(labels).read_text().splitlines()]
        if labels
        else [[url, url] for url in numbers]
    )
    topics = tomllib.loads((Path(__file__).parent / "topics" / f"{name}.toml").read_text())
    return [
        Task(
            name,
            snapshot,
            numbers,
            Query(phrase, model, encoder),
            {url for url, label in rows if re.search(pattern, label)},
        )
        for phrase, pattern in topics.items()
    ]


def shares(tasks: list[Task]) -> np.ndarray:
    """Single sites, which have a home page, count for as much as the other webs do."""
    kinds = [bool(task.snapshot.find(HOME)) for task in tasks]
    return np.array([1 / kinds.count(kind) for kind in kinds]) / len(set(kinds))


def report(tasks: list[Task], found: list[float]) -> str:
    by_web = defaultdict(list)
    for task, count in zip(tasks, found, strict=True):
        by_web[task.web].append(count)
    return "  ".join(f"{web} {np.mean(counts):.1f}" for web, counts in by_web.items()) + f"  all {np.mean(found):.1f}"


def improve(tasks: list[Task], prior: np.ndarray, draw: int, step: float) -> np.ndarray:
    rng, gradient, found = np.random.default_rng(draw), np.zeros(len(prior)), []
    spreads = link_weights(NAMES, tasks[0].query)[1]
    for number, (task, share) in enumerate(zip(tasks, shares(tasks), strict=True)):
        change = rng.standard_normal(len(prior))
        more, less = (
            task.found(allowed(prior + sign * 0.6 * spreads * change), (draw + number) % 6) for sign in (1, -1)
        )
        # As a share of what can be found, and damped, so that one lucky crawl doesn't decide.
        gradient += share * np.tanh(4 * (more - less) / min(len(task.wanted), BUDGET)) * change
        found.append((more + less) / 2)
    print(report(tasks, found), flush=True)
    return allowed(prior + step * spreads * gradient)


def allowed(prior: np.ndarray) -> np.ndarray:
    """Evidence of relevance may count for nothing, but never against a link."""
    return np.where(SIGNED, prior, np.maximum(prior, 0)).astype(np.float32)


def fit_page_weights(tasks: list[Task]) -> list[dict[str, float]]:
    rows, hits, weights = [], [], []
    for task, share in zip(tasks, shares(tasks), strict=True):
        for draw in range(2):
            hits.append(task.crawl(ranker := Ranker(task.query), draw))
            context = context_features(ranker.history, ranker.local_points(), ranker.groups)
            rows.append(ranker.relevance.own_features(ranker.history) | context)
            weights.append(np.full(len(hits[-1]), share / 2 / len(hits[-1])))
    columns = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    return [
        logistic(
            {name: columns[name] for name in table if name != "bias"}, np.concatenate(hits), np.concatenate(weights)
        )
        for table in (page_weights(name, tasks[0].query) for name in ("relevance", "score"))
    ]


def logistic(columns: dict[str, np.ndarray], hits: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    inputs = np.column_stack(list(columns.values()))
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6

    def loss(values):
        logits = (inputs - mean) / scale @ values[1:] + values[0]
        return weights @ (np.logaddexp(0, logits) - hits * logits) + 0.003 * values[1:] @ values[1:]

    fitted = minimize(loss, np.zeros(len(columns) + 1), bounds=[(None, None)] + [(0, None)] * len(columns)).x
    slopes = fitted[1:] / scale
    return dict(zip(["bias", *columns], np.round([fitted[0] - slopes @ mean, *slopes], 2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--web", action="append", required=True, metavar="NAME=SOURCE[,LABELS[,MODEL]]")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--no-encoder", action="store_true")
    args = parser.parse_args()
    encoder = None if args.no_encoder else Encoder(asyncio.run(default_folder()))
    tasks = [task for option in args.web for task in read_tasks(option, encoder)]
    prior = Ranker(tasks[0].query).prior
    for draw in range(args.rounds):
        prior = improve(tasks, prior, draw, step=2 / (1 + draw / 10))
    print(dict(zip(NAMES, np.round(prior.astype(float), 2).tolist(), strict=True)), *fit_page_weights(tasks), sep="\n")


if __name__ == "__main__":
    main()
