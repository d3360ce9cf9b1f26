"""Clusters against known classes, by normalised mutual information.

python benchmarks/clusters.py cora cora.tar.xz
python benchmarks/clusters.py senses wiki-web.jsonl.xz --labels wiki-web.labels.tsv
"""

import argparse
import asyncio
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from corpora import name_of, read_cora, store_pages, subjects, write_rows
from linkscent.api import Collection, give_feedback, undo_feedback

CORRECTIONS, PER_ROUND, SHOWN = 20, 2, 10
AMBIGUOUS_QUERIES = 40


def nmi(cluster_of: dict[str, int], classes: dict[str, str]) -> float:
    urls = [url for url in cluster_of if url in classes]
    return normalized_mutual_info_score([classes[url] for url in urls], [cluster_of[url] for url in urls])


async def corrected(
    db: Path, collection: Collection, classes: dict, method: str, seed: int, any_two: bool
) -> list[float]:
    """The NMI before and after. A correction is a pair that the clusters have wrong.

    One page is drawn from all. The other is too, or else it is one of the first that some cluster shows.
    """
    rng, remarks, figures, urls = Random(seed), [], [], sorted(classes)
    while True:
        clusters = await collection.clusters(count=len(set(classes.values())), method=method, random_seed=seed)
        cluster_of = {page.url: cluster.number for cluster in clusters for page in cluster.pages}
        figures.append(nmi(cluster_of, classes))
        if len(remarks) == CORRECTIONS:
            await undo_feedback(db, [remark.number for remark in remarks])
            return [figures[0], figures[-1]]
        others = urls if any_two else [page.url for cluster in clusters for page in cluster.pages[:SHOWN]]
        while len(remarks) < PER_ROUND * len(figures):
            one, other = rng.choice(urls), rng.choice(others)
            if (alike := classes[one] == classes[other]) != (cluster_of[one] == cluster_of[other]):
                remarks += await give_feedback(db, "together" if alike else "apart", [one, other])


async def cora(args, scratch: Path) -> None:
    papers, cites = read_cora(args.source)
    links = defaultdict(str)
    for cited, citing in cites:
        links[citing] += f' <a href="/{cited}">{cited}</a>'
    text = {paper[0]: " ".join(f"w{at}" for at, used in enumerate(paper[1:-1]) if used == "1") for paper in papers}
    pages = {
        f"https://cora.example/{paper}": f"<main><p>{words}{links[paper]}</p></main>" for paper, words in text.items()
    }
    classes = dict(zip(pages, (paper[-1] for paper in papers), strict=True))
    db = await store_pages(write_rows(scratch / "cora.jsonl", pages), scratch / "cora.db")
    collection = Collection(db)
    for method in ("blend", "joint", "lsi", "lda", "hits"):
        found = [await collection.clusters(count=7, method=method, random_seed=seed) for seed in range(args.runs)]
        figures = [nmi({page.url: it.number for it in clusters for page in it.pages}, classes) for clusters in found]
        print(f"{method:6} NMI {np.mean(figures):.3f} ({min(figures):.3f}-{max(figures):.3f})", flush=True)
    for method in ("blend", "joint"):
        for any_two in (True, False):
            runs = [await corrected(db, collection, classes, method, seed, any_two) for seed in range(args.runs)]
            gains, kind = np.diff(runs)[:, 0], "any two pages" if any_two else "a page and a typical one"
            error = gains.std(ddof=1) / len(gains) ** 0.5
            print(f"{method:6} {CORRECTIONS} corrections of {kind}: {gains.mean():+.3f}, standard error {error:.3f}")


async def senses(args, scratch: Path) -> None:
    """A query with three senses is made of three subjects' names. Its topics should tell their pages apart."""
    collection = Collection(await store_pages(args.source, args.db or scratch / "pages.db"))
    narrow = {subject: urls for subject, urls in subjects(args.labels, 20).items() if len(urls) < 100}
    rng, figures = Random(0), defaultdict(list)
    for _ in range(AMBIGUOUS_QUERIES):
        chosen = rng.sample(sorted(narrow), 3)
        classes = {url: subject for subject in chosen for url in narrow[subject]}
        for method in ("blend", "joint", "lsi", "lda", "hits"):
            topics = await collection.topics(" ".join(map(name_of, chosen)), method=method, count=3)
            urls = [topics.matrices.urls[page] for page in topics.rows]
            figures[method].append(nmi(dict(zip(urls, topics.shares.argmax(axis=1), strict=True)), classes))
    print(*(f"{method} {np.mean(found):.3f}" for method, found in figures.items()), sep="  ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=["cora", "senses"])
    parser.add_argument("source", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--db", type=Path, help="keeps the pages between runs")
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run((cora if arguments.experiment == "cora" else senses)(arguments, Path(folder)))
