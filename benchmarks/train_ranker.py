"""Train the page scores and the link ranker's starting weights on the webs in webs.toml, and write them with a card.

    python benchmarks/train_ranker.py DATA --cache CACHE --out models/ranker

Each round crawls half of the topics in memory with the weights so far, and fits new ones to all the rounds' records.
CACHE keeps those records, so a second run only fits again. Empty it after changing a feature.
"""

import argparse
import tomllib
import zlib
from collections.abc import Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from linkscent.ranking.joint_features import JOINT_FEATURES, uniformity
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.page_shape import is_listing
from linkscent.ranking.weights import Mode, Weights
from ranker_fitting import EXAMPLE_RULES, RULES, ScoredSet, fit_links, fit_page, fit_scores
from simulated_crawl import Record, crawl, draw_examples, make_ranker
from training_webs import DiskCache, TrainingWeb

HERE = Path(__file__).parent
MODES = [Mode(True), Mode(False), Mode(True, by_example=True), Mode(False, by_example=True)]
ROUNDS = dict(zip(MODES, (4, 3, 2, 1), strict=True))  # a crawl by example starts from the weights for a phrase
MOMENTS = (4, 12, 35)  # the numbers of pages at which a crawl's scores are learned from, besides its end
THRESHOLDS = np.arange(0.2, 0.51, 0.05).round(2)
_FIRST_PAGE = {"bias": -3, "page_words": 2, "opening_words": 1, "url_words": 1, "closeness": 2, "margin": 5}
_FIRST_LINKS = {"anchor_coverage": 2, "meaning": 8, "prefix_match": 8, "source_reward": 2, "block_reward": 2}
# The first round's crawls need only be good enough to meet pages on the topic.
FIRST_TABLES = {
    "page": {name: [weight] * 2 for name, weight in _FIRST_PAGE.items()},
    "score": {name: [0, 0] for name in ("bias", "own_discount", *(it.name for it in JOINT_FEATURES))},
    "links": {name: [weight, weight, 1] for name, weight in _FIRST_LINKS.items()}
    | {name: [*row, 0] for name, row in RULES.items()},
}


@dataclass(frozen=True)
class Webs:
    listing: Path
    data: Path
    cache: Path
    seed: int

    @property
    def specs(self) -> dict[str, dict]:
        return tomllib.loads(self.listing.read_text("utf-8"))

    def names(self, mode: Mode) -> list[str]:
        """The default encoder isn't used on a web in another language."""
        return [name for name, spec in self.specs.items() if not (mode.with_encoder and "language" in spec)]

    def open(self, name: str) -> TrainingWeb:
        return TrainingWeb(name, self.specs[name], self.listing.parent / "topics", self.data, self.cache)

    def records(self, mode: Mode, weights: Weights, draw: int, names: Sequence[str]) -> list[Record]:
        with process_pool() as pool:
            by_web = list(pool.map(partial(_crawl_web, self, mode, weights, draw), names))
        return [record for records in by_web for record in records]

    def scored_sets(self, records: Sequence[Record], mode: Mode, weights: Weights) -> list[ScoredSet]:
        sets, opened = [], cache(self.open)
        for it in records:
            ranker = make_ranker(opened(it.web), it.task, mode, weights, it.examples)
            for size in [*(size for size in MOMENTS if size < 0.7 * len(it.pages)), len(it.pages)]:
                pages, is_last = it.pages[:size], size == len(it.pages)
                counts = ~is_listing(pages["link_share"]) * (1 if is_last else 0.5)
                own, features = ranker.relevance.features(pages, LinkGraph(pages))
                sets.append(ScoredSet(it.web, own, features, uniformity(ranker.query, pages), it.hits[:size], counts))
        return sets

    def fit(self, records: Sequence[Record], mode: Mode, weights: Weights, without: Collection[str] = ()) -> Weights:
        """New tables for one mode. `without` names features that get no weight."""
        shares = {name: spec.get("weight", 1) for name, spec in self.specs.items()}
        if not mode.by_example:
            weights = with_tables(weights, mode, {"page": fit_page(records, shares, without)})
        score = fit_scores(self.scored_sets(records, mode, weights), shares, without)
        return with_tables(weights, mode, {"score": score, "links": fit_links(records, shares, without)})


def process_pool() -> ProcessPoolExecutor:
    """Not forked, since a SQLite connection that crosses a fork can corrupt its cache."""
    return ProcessPoolExecutor(mp_context=get_context("spawn"))


def _crawl_web(webs: Webs, mode: Mode, weights: Weights, draw: int, name: str) -> list[Record]:
    def compute() -> list[Record]:
        web, records = webs.open(name), []
        for number, task in list(enumerate(web.tasks(1000 * webs.seed + draw)))[draw % 2 :: 2]:
            rng = np.random.default_rng([webs.seed, draw, number])
            examples = draw_examples(task, rng) if mode.by_example else []
            if examples or not mode.by_example:
                records.append(crawl(web, task, make_ranker(web, task, mode, weights, examples), examples, rng))
        return records

    key = webs.seed, draw, zlib.crc32(repr([mode, weights.tables[str(mode)], webs.specs[name]]).encode())
    with threadpool_limits(1):
        return DiskCache(webs.cache / f"records-{name}.db").get(key, compute)


def with_tables(weights: Weights, mode: Mode, tables: dict) -> Weights:
    rounded = {
        stage: {name: [float(f"{it:.3g}") for it in row] for name, row in table.items()}
        for stage, table in tables.items()
    }
    return Weights(weights.threshold, {**weights.tables, str(mode): {**weights.tables.get(str(mode), {}), **rounded}})


def f1(records: Sequence[Record], threshold: float) -> float:
    """Of the list that `export` would give, against the on-topic pages fetched."""
    hits = np.concatenate([it.hits for it in records])
    listed = np.concatenate([it.scores for it in records]) >= threshold
    return 2 * (hits & listed).sum() / max(hits.sum() + listed.sum(), 1)


def harvest(records: Sequence[Record]) -> float:
    return float(np.mean([it.hits.sum() for it in records if it.possible] or [0]))


def by_web(records: Sequence[Record]) -> dict[str, list[Record]]:
    return {web: [it for it in records if it.web == web] for web in dict.fromkeys(it.web for it in records)}


def train(webs: Webs) -> tuple[Weights, dict[Mode, list[list[Record]]]]:
    """Also returns each mode's records, round by round."""
    # Every mode needs tables from the start, since pages that aren't in English are judged without the encoder.
    weights, rounds = Weights(0.5, dict.fromkeys(map(str, MODES), FIRST_TABLES)), {}
    for mode in MODES:
        first = (
            {**weights.tables[str(Mode(mode.with_encoder))], "score": FIRST_TABLES["score"]}
            if mode.by_example
            else FIRST_TABLES
        )
        weights, rounds[mode] = with_tables(weights, mode, first), []
        for draw in range(ROUNDS[mode]):
            rounds[mode].append(records := webs.records(mode, weights, draw, webs.names(mode)))
            print(mode, *(f"{web} {harvest(its):.1f}" for web, its in by_web(records).items()), sep="  ", flush=True)
            weights = webs.fit([it for records in rounds[mode] for it in records], mode, weights)
    for mode in MODES[2:]:
        weights = with_tables(weights, mode, {"links": {**weights.tables[str(mode)]["links"], **EXAMPLE_RULES}})
    return Weights(best_threshold(webs, weights, rounds), weights.tables), rounds


def best_threshold(webs: Webs, weights: Weights, rounds: dict[Mode, list[list[Record]]]) -> float:
    """By the F1 of the last two rounds' crawls for a phrase, with their pages scored by these weights."""
    totals = np.zeros(len(THRESHOLDS))
    for mode in MODES[:2]:
        for name, records in by_web([*rounds[mode][-2], *rounds[mode][-1]]).items():
            web = webs.open(name)
            models = [make_ranker(web, it.task, mode, weights, []).relevance for it in records]
            scored = [
                replace(it, scores=model.score(it.pages, LinkGraph(it.pages)).scores)
                for it, model in zip(records, models, strict=True)
            ]
            totals += webs.specs[name].get("weight", 1) * np.array([f1(scored, it) for it in THRESHOLDS])
    return float(THRESHOLDS[totals.argmax()])


def write(weights: Weights, folder: Path) -> None:
    lines = [
        "# Written by benchmarks/train_ranker.py. README.md says how to read it.",
        f"threshold = {weights.threshold}",
    ]
    for mode, tables in weights.tables.items():
        for stage, table in tables.items():
            if stage != "page" or "by_example" not in mode:
                lines += ["", f"[{mode}.{stage}]", *(f"{name} = {row}" for name, row in table.items())]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.toml").write_text("\n".join(lines) + "\n")


def write_card(webs: Webs, rounds: dict[Mode, list[list[Record]]], folder: Path) -> None:
    records = by_web([it for mode in MODES for records in rounds[mode] for it in records])
    rows = [
        f"| {web} | `{webs.specs[web]['source'].split('/')[0]}` | {len({it.task.phrase for it in its})} | {len(its)} |"
        for web, its in records.items()
    ]
    card = (HERE / "ranker_card.md").read_text("utf-8")
    (folder / "README.md").write_text(
        card.format(
            seed=webs.seed, rows="\n".join(rows), rules="`, `".join(RULES), example_rules="`, `".join(EXAMPLE_RULES)
        )
    )


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that the paths in webs.toml start from")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    return parser


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--leave-out", action="append", default=[], metavar="WEB", help="also write OUT/without-WEB")
    args = parser.parse_args()
    args.cache.mkdir(exist_ok=True)
    webs = Webs(HERE / "webs.toml", args.data, args.cache, args.seed)
    weights, rounds = train(webs)
    write(weights, args.out)
    write_card(webs, rounds, args.out)
    for web in args.leave_out:
        others = weights
        for mode in MODES[:2]:
            others = webs.fit([it for records in rounds[mode] for it in records if it.web != web], mode, others)
        write(others, args.out / f"without-{web}")


if __name__ == "__main__":
    main()
