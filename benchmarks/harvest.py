"""Crawl a labelled snapshot through the mock web: on-topic pages in 100 requests, and how well scores pick them.

python benchmarks/harvest.py wiki-web.jsonl.xz wiki-web.labels.tsv benchmarks/wiki-topics.toml
"""

import argparse
import asyncio
import random
import re
import tomllib
from pathlib import Path
from statistics import mean

from linkscent.api import MockWeb, load_model
from linkscent.evaluate.harvest import harvest
from linkscent.text.sources import read_source


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("labels", type=Path, help="rows of URL, tab, label")
    parser.add_argument("topics", type=Path, help="TOML of phrase = pattern that an on-topic label matches")
    parser.add_argument("--policy", nargs="+", default=["default"])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    pages, model = list(read_source(args.snapshot)), await load_model(args.model)
    web, linked = MockWeb.of(pages), [page.url for page in pages if page.body.count(b"<a href") >= 8]
    labels = [row.split("\t") for row in args.labels.read_text().splitlines()]
    for policy in args.policy:
        runs = []
        for phrase, pattern in tomllib.loads(args.topics.read_text()).items():
            wanted, rng = {url for url, label in labels if re.search(pattern, label)}, random.Random(phrase)
            for _ in range(args.draws):
                seeds = rng.sample([url for url in linked if url not in wanted], 3)
                runs.append(await harvest(web, phrase, seeds, wanted.__contains__, model=model, policy=policy))
        listed = [hit for run in runs for page, hit in zip(run.pages, run.hits, strict=True) if page.on_topic]
        recall = sum(listed) / sum(run.found for run in runs)
        found = mean(run.found for run in runs)
        print(f"{policy:8} found {found:.1f}; scored on topic: precision {mean(listed):.2f}, recall {recall:.2f}")


if __name__ == "__main__":
    asyncio.run(main())
