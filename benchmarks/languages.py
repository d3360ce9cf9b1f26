"""The default against --no-encoder on webs that aren't in English: on-topic pages fetched, and the export's F1.

    python benchmarks/languages.py DATA --cache CACHE

The crawls run in memory, with the multilingual encoder loaded from the first page.
"""

import asyncio
from pathlib import Path

import numpy as np

from linkscent.ranking.multilingual_relevance import MultilingualRelevance
from linkscent.ranking.query import Query
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.weights import bundled_weights
from linkscent.text.encoder import MULTILINGUAL, Encoder, MultilingualEncoder
from simulated_crawl import Record, crawl
from train_ranker import HERE, Webs, arguments, f1, harvest
from training_webs import CachedEncoder, DiskCache, TrainingWeb


class CachedMultilingualEncoder(CachedEncoder, MultilingualEncoder):
    pass


def crawl_topics(web: TrainingWeb, encoder: Encoder | None) -> list[Record]:
    records = []
    for task in web.test_tasks():
        query = Query(task.phrase, web.model, encoder)
        records.append(crawl(web, task, Ranker(query, MultilingualRelevance(query) if encoder else None), []))
    return records


def summary(records: list[Record]) -> str:
    threshold = bundled_weights().threshold
    listed = np.mean([np.count_nonzero(it.hits & (it.scores >= threshold)) for it in records])
    return f"{harvest(records):.1f}, {listed:.1f}, {f1(records, threshold):.2f}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--webs", type=Path, default=HERE / "languages.toml", help="with a topics folder beside it")
    args = parser.parse_args()
    args.cache.mkdir(exist_ok=True)
    webs, folder = Webs(args.webs, args.data, args.cache, args.seed), asyncio.run(MULTILINGUAL.folder(print))
    encoder = CachedMultilingualEncoder(folder, DiskCache(args.cache / f"vectors-{folder.name}.db"))
    print("web", "topics", "possible", "--no-encoder (fetched, listed, F1)", "default", sep="\t")
    for web in map(webs.open, webs.specs):
        by_words, default = crawl_topics(web, None), crawl_topics(web, encoder)
        possible = np.mean([it.possible for it in default])
        print(web.name, len(default), f"{possible:.1f}", summary(by_words), summary(default), sep="\t", flush=True)


if __name__ == "__main__":
    main()
