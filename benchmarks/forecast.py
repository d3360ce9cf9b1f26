"""Measure the estimate of what a crawl has left to find: predict the second half of simulated crawls from the first.

python benchmarks/forecast.py DATA --cache CACHE WEB...
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linkscent.crawl.forecast import PAYING_HARVEST, forecast
from linkscent.ranking.weights import Mode, bundled_weights
from simulated_crawl import crawl, make_ranker
from train_ranker import HERE, Webs, arguments
from training_webs import Task, TrainingWeb

MOMENTS, TOPICS = (20, 35, 50), 10  # the numbers of requests at which it estimates, and the crawls on each web
GUESSES = ("the forecast", "without the queue", "as many again")


def estimates(web: TrainingWeb, task: Task, mode: Mode) -> Iterator[list[float]]:
    """For each moment: the requests, the on-topic pages that as many again found, and each guess at those."""
    ranker, known, guesses = make_ranker(web, task, mode, bundled_weights(), []), [len(task.seeds)], {}

    def watch(fetched: np.ndarray, waiting: np.ndarray) -> None:
        known.append(len(fetched) + len(waiting))
        if len(fetched) in MOMENTS and len(waiting):
            gains = np.where(ranker.scores >= ranker.relevance.threshold, ranker.scores, 0)
            pages = [forecast(gains, fetched, np.diff(known), it).pages for it in (sorted(waiting, reverse=True), [])]
            guesses[len(fetched)] = [*pages, np.count_nonzero(gains)]

    hits = crawl(web, replace(task, budget=2 * max(MOMENTS)), ranker, [], watch=watch).hits
    return ([half, hits[half : 2 * half].sum(), *pages] for half, pages in guesses.items())


def report(rows: list[list[float]]) -> None:
    requests, found, *guesses = np.transpose(rows)
    paid = found >= PAYING_HARVEST * requests
    print(f"{len(rows)} estimates. Going on found {found.mean():.1f}, and paid in {paid.mean():.0%}")
    for name, guess in zip(GUESSES, guesses, strict=True):
        errors, advised = np.abs(guess - found), guess >= PAYING_HARVEST * requests
        print(f"{name}: mean error {errors.mean():.1f}, bias {(guess - found).mean():.1f},", end=" ")
        print(f"advice right in {(paid == advised).mean():.0%}")
        for advice, chosen in {"go on": advised, "stop": ~advised}.items():
            print(f"  {advice}: {chosen.sum()}, which then found {found[chosen].mean():.1f}")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("names", nargs="+", metavar="WEB")
    args = parser.parse_args()
    webs, rows = Webs(HERE / "webs.toml", args.data, args.cache, args.seed), []
    for web in map(webs.open, args.names):
        tasks = web.tasks(args.seed)
        for turn, at in enumerate(np.random.default_rng(args.seed).permutation(len(tasks))[:TOPICS]):
            rows += estimates(web, tasks[at], Mode(turn % 2 == 0 and web.name in webs.names(Mode(True))))
    report(rows)
