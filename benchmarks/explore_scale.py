"""Time search and the map on a large corpus cut from real articles. The map is drawn in Chromium.

python benchmarks/explore_scale.py wiki-train.jsonl.xz --labels wiki-train.labels.tsv
"""

import argparse
import asyncio
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from random import Random

import numpy as np
from playwright.sync_api import sync_playwright

from corpora import name_of, store_pages, subjects
from index_scale import write_corpus
from linkscent.api import Collection
from linkscent.corpus.results import quick_pages
from linkscent.text.tokens import terms
from linkscent.ui.server import Server

QUERIES = 100
# Each frame is painted and then read back, since a canvas puts its work off.
FRAME_TIMES = """async (steps) => {
  const { plot } = await import("./map.js");
  return steps.map((zoom) => {
    plot.zoom = zoom;
    const began = performance.now();
    plot.paint();
    plot.canvas.getContext("2d").getImageData(0, 0, 1, 1);
    return performance.now() - began;
  });
}"""


async def time_search(db: Path, labels: Path) -> None:
    collection, rng, began = Collection(db), Random(0), time.perf_counter()
    await collection.search("first")
    print(f"First search: {time.perf_counter() - began:.0f} s, peak {resource.getrusage(0).ru_maxrss / 2**20:.2f} GB")
    pages = rng.sample([page for page in await quick_pages(db, all_pages=True) if len(page.text) > 500], QUERIES)
    runs = [page.text.split()[20:28] for page in pages]
    kinds = {
        "subjects": [name_of(subject) for subject in subjects(labels)],
        "titles": [page.title.rpartition(" part")[0] for page in pages],
        "eight words": [" ".join(run) for run in runs],
        "phrases": ['"{}"'.format(" ".join(run[:3]).replace('"', "")) for run in runs],
        "more like a page": [page.url for page in pages],
    }
    plain = "SELECT rowid FROM page_words(?) ORDER BY rank LIMIT 10"
    with closing(sqlite3.connect(db)) as peer:
        for kind, queries in kinds.items():
            ours, theirs = [], []
            for query in filter(terms, queries):
                began = time.perf_counter()
                await (collection.search(like=query) if query.startswith("http") else collection.search(query))
                ours.append(1000 * (time.perf_counter() - began))
                began = time.perf_counter()
                peer.execute(plain, [" OR ".join(f'"{term}"' for term in terms(query))]).fetchall()
                theirs.append(1000 * (time.perf_counter() - began))
            ratio = f"{np.sum(ours) / np.sum(theirs):.1f} times FTS5's own top ten" * (kind in list(kinds)[:3])
            print(
                "{:17} median {:.0f} ms, 95% {:.0f}, most {:.0f}".format(kind, *np.percentile(ours, [50, 95, 100])),
                ratio,
            )
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "linkscent", "search", "birds", "--db", db], check=True, capture_output=True)
    print(f"The command, start-up and loading included: {time.perf_counter() - began:.1f} s")


def time_map(db: Path, screenshot: Path | None) -> None:
    server = Server(db, 0)
    threading.Thread(target=server.run, daemon=True).start()
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(server.url)
        tab.wait_for_url(page := server.url.partition("?")[0])  # it has logged in
        for view, shown in (("map", "#topics li"), ("clusters", "#cluster-list li")):
            began = time.perf_counter()
            tab.goto(f"{page}#{view}")
            tab.wait_for_selector(shown, timeout=600_000)
            print(f"The {view} view opens in {time.perf_counter() - began:.1f} s")
        tab.goto(f"{page}#map")
        if screenshot:
            tab.screenshot(path=screenshot)
        for zoom in (1, 4, 20, 60):
            print(f"A frame at zoom {zoom}: {np.median(tab.evaluate(FRAME_TIMES, [zoom] * 15)):.0f} ms")
    server.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--labels", type=Path, required=True)
    parser.add_argument("--pages", type=int, default=50_000)
    parser.add_argument("--db", type=Path, help="keeps the pages between runs")
    parser.add_argument("--screenshot", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(args.source, args.pages, corpus := Path(scratch, "corpus.jsonl"))
        stored = asyncio.run(store_pages(corpus, args.db or Path(scratch, "corpus.db")))
        asyncio.run(time_search(stored, args.labels))
        time_map(stored, args.screenshot)
