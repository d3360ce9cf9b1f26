"""Fit the weights in linkscent/steer/weights.py to the development webs, and print them.

Crawls run in memory, on the crawler's own learner. The link weights follow the gradient of the harvest, which is
estimated from pairs of crawls with opposite random changes. The page weights are logistic regressions.

    python benchmarks/tune.py --web java=openjdk/api --web wiki=wiki-train.jsonl.xz,wiki-train.labels.tsv,MODEL ...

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
from linkscent.evaluate.tasks import Snapshot
from linkscent.parse.sources import read_source
from linkscent.ranking.link_features import Source, best_links, from_source, pool, read_links
from linkscent.ranking.page_features import read_lessons
from linkscent.ranking.query import Query
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.weights import FEATURES, RELEVANCE, SCORE
from linkscent.text.encoder import Encoder
from linkscent.text.encoder_download import default_folder

HOME = "https://site.example/"
# A short budget, so that few topics run out of pages.
BUDGET, IN_FLIGHT, RESCORED = 64, 2, 2000
SPREADS = np.array([feature.spread for feature in FEATURES.values()], np.float32)
SIGNED = np.array([feature.source == "exploration" for feature in FEATURES.values()])


@dataclass(eq=False)
class Task:
    web: str
    snapshot: Snapshot
    numbers: dict[str, int]
    topic: Query
    wanted: set[str]

    def __post_init__(self) -> None:
        self.read = cache(self._read)
        self.urls = list(self.numbers)

    def _read(self, number: int):
        document = self.snapshot.document(self.urls[number])
        lesson, links = read_lessons(self.topic, [document]), best_links(document)
        clues = read_links(self.topic, [Source(document, lesson["point"][0], list(links.values()))], encode=True)
        return lesson, np.array([self.numbers[url] for url in links], int), clues

    def start(self, draw: int) -> list[int]:
        """The home page for even draws, if there is one. Otherwise off-topic pages at random."""
        if (home := self.snapshot.find(HOME)) and draw % 2 == 0:
            return [self.numbers[home]]
        others = [url for url in self.urls if url not in self.wanted]
        random.Random(f"{self.topic.phrase} {draw}").shuffle(others)
        linked = (self.numbers[url] for url in others if len(self.snapshot.targets(url)) >= 8)
        return [next(linked) for _ in range(1 if home else 3)]

    def crawl(self, learner: Ranker, draw: int) -> np.ndarray:
        """Whether each page fetched was on topic."""
        clues, count = np.zeros(len(self.urls), learner.clue_type), len(self.urls)
        priorities, taken, depths = np.full(count, -np.inf), np.zeros(count, bool), np.zeros(count, int)
        in_flight, hits = self.start(draw), []
        taken[in_flight] = True
        while in_flight and len(hits) < BUDGET:
            page = in_flight.pop(0)
            hits.append(self.urls[page] in self.wanted)
            lesson, targets, news = self.read(page)
            learner.learn(lesson := lesson.copy(), clues[[page]])
            fresh = clues["pages"][targets] == 0
            telling = ~taken[targets] & (fresh | (news["in_content"] > 0))
            targets, fresh = targets[telling], fresh[telling]
            news = from_source(news[telling], lesson["reward"][0], lesson["clue"], depths[page])
            learner.tallies.add_urls(news[fresh])
            depths[targets[fresh]] = depths[page] + 1
            clues[targets] = pool(clues[targets], news, np.arange(len(news)), self.topic.model.factors)
            if learner.revision_due:
                learner.revise()
                best = np.argsort(-priorities)[:RESCORED]
                targets = np.union1d(targets, best[priorities[best] > -np.inf])
            priorities[targets] = learner.features(clues[targets]) @ learner.weights
            while len(in_flight) < IN_FLIGHT and priorities.max() > -np.inf:
                in_flight.append(best := int(priorities.argmax()))
                priorities[best], taken[best] = -np.inf, True
        return np.array(hits)

    def found(self, prior: np.ndarray, draw: int, without=()) -> int:
        learner = Ranker(self.topic, without)
        learner.prior = np.where([feature.source in without for feature in FEATURES.values()], 0, prior)
        return int(self.crawl(learner, draw).sum())


def read_tasks(option: str, encoder) -> list[Task]:
    name, _, paths = option.partition("=")
    source, labels, model = [*paths.split(","), None, None][:3]
    pages = [page for page in read_source(Path(source), HOME) if page.content_type.startswith("text/html")]
    snapshot, model = Snapshot(pages), asyncio.run(load_model(model))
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
    for number, (task, share) in enumerate(zip(tasks, shares(tasks), strict=True)):
        change = rng.standard_normal(len(prior))
        more, less = (
            task.found(allowed(prior + sign * 0.6 * SPREADS * change), (draw + number) % 6) for sign in (1, -1)
        )
        # As a share of what can be found, and damped, so that one lucky crawl doesn't decide.
        gradient += share * np.tanh(4 * (more - less) / min(len(task.wanted), BUDGET)) * change
        found.append((more + less) / 2)
    print(report(tasks, found), flush=True)
    return allowed(prior + step * SPREADS * gradient)


def allowed(prior: np.ndarray) -> np.ndarray:
    """Evidence of relevance may count for nothing, but never against a link."""
    return np.where(SIGNED, prior, np.maximum(prior, 0)).astype(np.float32)


def page_weights(tasks: list[Task]) -> list[dict[str, float]]:
    rows, hits, weights = [], [], []
    for task, share in zip(tasks, shares(tasks), strict=True):
        for draw in range(2):
            hits.append(task.crawl(learner := Ranker(task.topic), draw))
            rows.append(learner.page_evidence())
            weights.append(np.full(len(hits[-1]), share / 2 / len(hits[-1])))
    columns = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    return [
        logistic(
            {name: columns[name] for name in table if name != "bias"}, np.concatenate(hits), np.concatenate(weights)
        )
        for table in (RELEVANCE, SCORE)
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
    prior = Ranker(tasks[0].topic).prior
    for draw in range(args.rounds):
        prior = improve(tasks, prior, draw, step=2 / (1 + draw / 10))
    print(dict(zip(FEATURES, np.round(prior.astype(float), 2).tolist(), strict=True)), *page_weights(tasks), sep="\n")


if __name__ == "__main__":
    main()
