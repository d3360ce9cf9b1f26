"""Measure the scores of chunks, and their cuts. It also prints the weights for export/chunk_score.py.

python benchmarks/chunks.py DATA

A chunk counts as on a topic if its page is. Each web is scored with weights that are fitted to the other webs.
"""

import argparse
import random
import re
import time
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from linkscent.core.records import HTML, Page
from linkscent.corpus.models import bundled_model
from linkscent.export import cuts
from linkscent.export.chunk_score import ChunkScorer
from linkscent.export.chunks import chunks_of
from linkscent.mockweb.transport import FOLDER_URL
from linkscent.parse.reading import read_thoroughly
from linkscent.parse.sources import read_source
from linkscent.ranking.query import Query

HERE = Path(__file__).parent
WEBS = ("blog", "wiki", "postgresql", "django", "handbook-de")
UNSEEN_WIKI = {"source": "wiki-web.jsonl.xz", "labels": "wiki-web.labels.tsv"}  # by the bundled model
PAGES, CHUNKS_A_PAGE, LEAST_PAGES, PARAGRAPHS = 220, 6, 3, 6


def sample(name: str, data: Path) -> tuple[list[Page], dict[str, set[str]]]:
    """Some pages of a web, and the URLs of those on each topic."""
    spec = UNSEEN_WIKI if name == "wiki" else tomllib.loads((HERE / "webs.toml").read_text("utf-8"))[name]
    raw = {it.url: it for it in read_source(data / spec["source"], FOLDER_URL) if it.content_type.startswith(HTML)}
    lines = (data / spec["labels"]).read_text("utf-8").splitlines() if "labels" in spec else []
    labels = [line.split("\t") for line in lines] or [(url, url) for url in raw]
    labelled = sorted(raw.keys() & {url for url, _ in labels})
    urls = random.Random(0).sample(labelled, min(PAGES, len(labelled)))
    readings = (read_thoroughly(raw[url], stored_at=time.time(), repeated=set(), links=True) for url in urls)
    pages = [Page(url, "", score=None, passage="", **it._asdict()) for url, it in zip(urls, readings, strict=True)]
    patterns = tomllib.loads((HERE / "topics" / f"{name}.toml").read_text("utf-8"))
    topics = {it: {url for url, label in labels if re.search(patterns[it], label)} & {*urls} for it in patterns}
    return pages, {phrase: wanted for phrase, wanted in topics.items() if len(wanted) >= LEAST_PAGES}


def cases(pages: list[Page], topics: dict[str, set[str]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each topic, the matches of the chunks' texts and headings, and which of them are on it."""
    rng = random.Random(0)
    chunks = [it for own in map(chunks_of, pages) for it in rng.sample(own, min(len(own), CHUNKS_A_PAGE))]
    texts, headings = [it.text for it in chunks], ["".join(it.headings[-1:]) for it in chunks]
    for phrase, wanted in topics.items():
        scorer = ChunkScorer(Query(phrase, bundled_model()).passage_terms)
        matches = [list(map(scorer.match, it)) for it in (texts, headings)]
        yield np.transpose(matches), np.array([it.url in wanted for it in chunks])


def fit(topics: list[tuple[np.ndarray, np.ndarray]]) -> LogisticRegression:
    features, wanted = map(np.concatenate, zip(*topics, strict=True))
    return LogisticRegression(C=100, class_weight="balanced").fit(features, wanted)


def report_scores(webs: dict[str, list[tuple[np.ndarray, np.ndarray]]]) -> None:
    for name, topics in webs.items():
        model, rows = fit([it for other in webs if other != name for it in webs[other]]), []
        for features, wanted in topics:
            odds, bare = model.decision_function(features), model.decision_function(features * [1, 0])
            areas = roc_auc_score(wanted, odds), roc_auc_score(wanted, bare)
            rows.append([*areas, np.mean(odds[wanted] >= 0), np.mean(odds[~wanted] >= 0)])
        figures = "AUC {:.2f}, without headings {:.2f}; 0.5 or more: {:.0%} on topic, {:.0%} off"
        print(f"{name}, {len(topics)} topics, {len(topics[0][1])} chunks: {figures.format(*np.mean(rows, axis=0))}")
    model = fit([it for topics in webs.values() for it in topics])
    print("weights of the text and the heading:", (model.coef_[0] / -model.intercept_).round(1))


def report_cuts(name: str, pages: list[Page]) -> None:
    """On prose without headings: the first paragraphs of one page, and then those of another."""
    proses = [re.findall(r"(?m)(?<=\n\n)[A-Z].{150,}\.(?=\n\n)", page.markdown)[:PARAGRAPHS] for page in pages]
    pairs = list(pairwise(it for it in proses if len(it) == PARAGRAPHS))

    def cut(paragraphs: list[str]) -> list[str]:
        return [it.markdown for it in chunks_of(replace(pages[0], markdown="\n\n".join(paragraphs)))]

    def at_seam() -> float:
        return np.mean([any(it.startswith(second[0][:40]) for it in cut(first + second)) for first, second in pairs])

    found = at_seam()
    with patch.object(cuts, "_topic_changes", return_value=set()):
        print(f"{name}, {len(pairs)} spliced pages: cut at the seam {found:.0%}, by size alone {at_seam():.0%}")
    new = []
    for first, second in pairs:
        edited = [first[0], f"{first[1]} This sentence was added to the paragraph later on.", *first[2:]]
        new.append(len({*cut(edited + second)} - {*cut(first + second)}))
    print(f"{name}: a sentence added to such a page changes only one chunk in {np.mean(np.equal(new, 1)):.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that the paths in webs.toml start from")
    samples = {name: sample(name, parser.parse_args().data) for name in WEBS}
    report_scores({name: list(cases(*it)) for name, it in samples.items()})
    for name in WEBS[:2]:
        report_cuts(name, samples[name][0])
