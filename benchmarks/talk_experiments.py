"""Two experiments from David Cohn's talk "Learning Structure in Unstructured Document Bases".

python benchmarks/talk_experiments.py sources --webkb webkb.jsonl.xz
python benchmarks/talk_experiments.py classes --webkb webkb.jsonl.xz --labels webkb.labels.tsv --cora cora.tar.xz
"""

import argparse
import asyncio
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from scipy.sparse import csr_array

from corpora import read_cora
from linkscent.core.arrays import unit_rows
from linkscent.core.records import silent
from linkscent.core.settings import FitSettings
from linkscent.corpus.trainer import Citations, fit_model
from linkscent.evaluate.tasks import read_snapshot
from linkscent.model.em import JointEM, starting_factors
from linkscent.model.factor_model import fold_in_links, fold_in_page, link_terms, page_text
from linkscent.model.factor_space import closeness, transitions
from linkscent.parse.tables import read_labels
from linkscent.store import Store
from linkscent.text.tfidf import TermCounter
from linkscent.text.tokens import terms

TARGETS, DISTRACTORS = 500, 100
ALPHAS = (0, 0.2, 0.4, 0.6, 0.8, 1)


async def fit_without(snapshot, held_out, factors):
    """Neither the held-out pages nor any link to them is seen."""
    with tempfile.TemporaryDirectory() as scratch:
        async with Store(Path(scratch, "corpus.db"), write=True) as store, store.transaction():
            for url in snapshot.pages.keys() - held_out:
                document = snapshot.document(url)
                links = tuple(link for link in document.links if link.url not in held_out)
                await store.pages.put(snapshot.pages[url], replace(document, links=links))
            return await fit_model(store, FitSettings(factors=factors), silent)


def rank_sources(args) -> None:
    """Slide 40: where a page that links to a target ranks among 100 that don't, and where a placebo does."""
    rng = Random(args.seed)
    with read_snapshot(args.webkb) as snapshot:
        targets = {url: snapshot.targets(url) for url in snapshot.pages}
        sources = defaultdict(list)
        for url, found in targets.items():
            for target in found:
                sources[target].append(url)
        held_out = rng.sample(sorted(sources), TARGETS)
        model = asyncio.run(fit_without(snapshot, set(held_out), args.factors))
        pages, links = {}, {}
        for url in [url for url in targets if targets[url] or url in held_out]:
            document = snapshot.document(url)
            pages[url] = fold_in_page(model, terms(page_text(document)))
            outward = [link_terms(document, link) for link in document.links if link.url != url]
            links[url] = fold_in_links(model, outward, pages[url]) if outward else None
    flow, linking = transitions(model.flow), [url for url in targets if targets[url]]
    scorers = {
        "flow from the page's point": lambda url, v: pages[url] @ flow @ v,
        "flow from its best link's point": lambda url, v: (links[url] @ (flow @ v)).max(),
        "closeness of where its best link leads": lambda url, v: closeness(links[url] @ flow, v).max(),
        "closeness of its best link": lambda url, v: closeness(links[url], v).max(),
    }
    ranks = defaultdict(list)
    for target in held_out:
        others = rng.sample([url for url in linking if url != target and target not in targets[url]], DISTRACTORS + 1)
        candidates = [rng.choice(sources[target]), *others]
        for name, score in scorers.items():
            source, placebo, *rest = (score(url, pages[target]) for url in candidates)
            ranks[name].append([1 + np.mean([np.sum(rest > one), np.sum(rest >= one)]) for one in (source, placebo)])
    for name, pairs in ranks.items():
        print("{:42} median rank of the source {:4.1f}, of the placebo {:4.1f}".format(name, *np.median(pairs, axis=0)))


def webkb_matrices(args):
    with read_snapshot(args.webkb) as snapshot:
        labels, urls = read_labels(args.labels, snapshot.url_of), list(snapshot.pages)
        counter, citations = TermCounter(), Citations(urls)
        for url in urls:
            counter.add(page_text(document := snapshot.document(url)))
            citations.add(document)
    classes = np.array([labels[url][0].partition(".")[0] for url in urls])
    content, inlinks = counter.finish()[1], citations.finish(inlinks=True)[1]
    # As in the talk, pages with both text and links, in its six classes.
    return (
        content,
        inlinks,
        classes,
        (classes != "other") & (np.diff(content.indptr) > 0) & (np.diff(inlinks.indptr) > 0),
    )


def cora_matrices(args):
    papers, cites = read_cora(args.cora)
    number = {paper[0]: at for at, paper in enumerate(papers)}
    words = np.array([paper[1:-1] for paper in papers], np.float32)
    links = np.zeros((len(papers), len(papers)), np.float32)
    for cited, citing in cites:
        links[number[cited], number[citing]] = links[number[citing], number[cited]] = 1
    content = csr_array(words * np.log(len(words) / np.maximum(words.sum(axis=0), 1)))
    return content, csr_array(links), np.array([paper[-1] for paper in papers]), np.ones(len(papers), bool)


def classify(args) -> None:
    """Slide 31: each page takes the label of its nearest labelled neighbour in factor space. 15% are labelled."""
    for name, (content, links, classes, scored) in (("Cora", cora_matrices(args)), ("WebKB", webkb_matrices(args))):
        classes, factors, accuracies = classes[scored], 4 * len(set(classes[scored])), defaultdict(list)
        for seed in range(3):
            start = starting_factors(content, links, factors, seed)
            for alpha in ALPHAS:
                em = JointEM(content, links, start, alpha=alpha, temper=0.9)
                list(em.steps(40))
                roots = np.sqrt(unit_rows(em.factors.pages[scored]))
                for rng in map(np.random.default_rng, range(5)):
                    known = rng.random(len(roots)) < 0.15
                    nearest = (roots[~known] @ roots[known].T).argmax(axis=1)
                    accuracies[alpha].append(np.mean(classes[known][nearest] == classes[~known]))
        print(
            f"{name}, {len(classes):,} pages, {factors} factors:",
            *(f"{a}: {np.mean(v):.3f}" for a, v in accuracies.items()),
            sep="  ",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=["sources", "classes"])
    parser.add_argument("--webkb", type=Path, required=True)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--cora", type=Path)
    parser.add_argument("--factors", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    (rank_sources if arguments.experiment == "sources" else classify)(arguments)
