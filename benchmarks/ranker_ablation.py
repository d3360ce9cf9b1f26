"""What each source of evidence adds to the harvest and to the export's F1, and how well the scores are calibrated.

    python benchmarks/ranker_ablation.py DATA --cache CACHE --tests TESTS/webs.toml

TESTS has a webs.toml and a topics folder like those beside this file. For each row, the weights are fitted again
without that source, and without a test web's own pages if it is also a training web. CACHE is train_ranker.py's.
"""

from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from linkscent.ranking.joint_features import JOINT_FEATURES
from linkscent.ranking.link_features import weighted_features
from linkscent.ranking.weights import Mode, Weights
from simulated_crawl import Record, crawl, make_ranker
from train_ranker import HERE, Webs, arguments, f1, harvest, process_pool, train

ROWS = {
    "nothing": [],
    "both factor models": ["pretrained", "adapted"],
    **{source: [source] for source in ("words", "encoder", "neighbours", "exploration")},
}
OWN_SOURCES = {"page_words": "words", "opening_words": "words", "url_words": "words", "closeness": "pretrained"}
BINS = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.01]


def features_of(sources: list[str]) -> set[str]:
    pairs = [*OWN_SOURCES.items(), *((it.name, it.source) for it in (*JOINT_FEATURES, *weighted_features()))]
    return {name for name, source in pairs if source in sources}


def test(tests: Webs, name: str, weights_by_row: dict[str, tuple[Mode, Weights]]) -> dict[str, list[Record]]:
    web = tests.open(name)
    with threadpool_limits(1):
        return {
            row: [
                crawl(web, task, make_ranker(web, task, mode, weights, [], ROWS[row]), []) for task in web.test_tasks()
            ]
            for row, (mode, weights) in weights_by_row.items()
        }


def print_calibration(records: list[Record]) -> None:
    scores, hits = (np.concatenate([getattr(it, name) for it in records]) for name in ("scores", "hits"))
    print("score", "pages", "mean score", "on topic", sep="\t")
    for low, high in pairwise(BINS):
        among = (low <= scores) & (scores < high)
        print(f"{low}", among.sum(), f"{scores[among].mean():.2f}", f"{hits[among].mean():.2f}", sep="\t")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tests", type=Path, required=True)
    args = parser.parse_args()
    webs, tests = (Webs(path, args.data, args.cache, args.seed) for path in (HERE / "webs.toml", args.tests))
    trained, rounds = train(webs)
    web_of = {spec["source"]: name for name, spec in webs.specs.items()}

    @cache
    def fit(mode: Mode, row: str, left_out: str | None) -> Weights:
        records = [it for one in rounds[mode] for it in one if it.web != left_out]
        return webs.fit(records, mode, trained, features_of(ROWS[row]))

    with process_pool() as pool:
        jobs = {}
        for name, spec in tests.specs.items():
            modes = {row: Mode(row != "encoder" and "language" not in spec) for row in ROWS}
            weights = {row: (mode, fit(mode, row, web_of.get(spec["source"]))) for row, mode in modes.items()}
            jobs[name] = pool.submit(test, tests, name, weights)
        results = {name: job.result() for name, job in jobs.items()}
    print("left out", *results, sep="\t")
    for row in ROWS:
        print(
            row, *(f"{harvest(it[row]):.1f}, {f1(it[row], trained.threshold):.2f}" for it in results.values()), sep="\t"
        )
    print_calibration([record for it in results.values() for record in it["nothing"]])


if __name__ == "__main__":
    main()
