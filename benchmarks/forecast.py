"""Measure the estimate of what a crawl has left to find: predict the second half of simulated crawls from the first.

python benchmarks/forecast.py DATA --cache CACHE
"""

from collections.abc import Sequence

import numpy as np

from linkscent.crawl.forecast import PAYING_HARVEST, forecast
from linkscent.ranking.weights import Mode
from simulated_crawl import Record
from train_ranker import HERE, Webs, arguments, train


def report(records: Sequence[Record], threshold: float) -> None:
    rows = []
    for record in records:
        half = len(record.hits) // 2
        gains = np.where(record.scores >= threshold, record.scores, 0)[:half]
        if estimate := forecast(gains.tolist()):
            rows.append((half, record.hits[half : 2 * half].sum(), estimate.pages, np.count_nonzero(gains)))
    requests, found, expected, as_many_again = np.transpose(rows)
    paid, advised = found >= PAYING_HARVEST * requests, expected >= PAYING_HARVEST * requests
    print(f"{len(rows)} crawls, whose second halves found {found.mean():.1f}, and paid in {paid.mean():.0%}")
    for name, guess in {"the forecast": expected, "as many again": as_many_again}.items():
        errors, bias = np.abs(guess - found), (guess - found).mean()
        print(f"{name}: mean error {errors.mean():.1f}, median {np.median(errors):.1f}, bias {bias:.1f}")
    print(f"The advice was right in {(paid == advised).mean():.0%}")
    for name, chosen in {"go on": advised, "stop": ~advised}.items():
        right = (paid == advised)[chosen].mean()
        print(f"{name}: {chosen.sum()} crawls, right in {right:.0%}, then found {found[chosen].mean():.1f}")


if __name__ == "__main__":
    args = arguments(__doc__).parse_args()
    weights, rounds = train(Webs(HERE / "webs.toml", args.data, args.cache, args.seed))
    records = [it for records in rounds[Mode(with_encoder=True)][1:] for it in records]  # the first isn't trained yet
    report(records, weights.threshold)
