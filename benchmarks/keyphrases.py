"""What keyphrases are good for. Everything is learned from the first corpus, but for `anchors`.

python benchmarks/keyphrases.py openings wiki-train.jsonl.xz wiki-web.jsonl.xz --labels wiki-web.labels.tsv
python benchmarks/keyphrases.py expansion wiki-train.jsonl.xz wiki-web.jsonl.xz --labels wiki-web.labels.tsv
python benchmarks/keyphrases.py anchors wiki-web.jsonl.xz
"""

import argparse
import asyncio
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from corpora import name_of, store_pages, subjects
from crawl_feedback import BUDGET, SUBJECT_PAGES
from link_quality import hide_links, report
from linkscent.api import load_keyphrases, load_model
from linkscent.core.records import silent
from linkscent.corpus.results import quick_pages
from linkscent.crawl.encoder_choice import EncoderChoice
from linkscent.evaluate.backtests import open_corpus, split
from linkscent.evaluate.runs import BASELINES, run_crawl
from linkscent.evaluate.tasks import Task, draw_seeds, read_snapshot
from linkscent.keyphrases.network import Keyphrases, sample_texts
from linkscent.linker import index_builder
from linkscent.linker.linker import current_linker
from linkscent.linker.names import Name, Role, names_of
from linkscent.store import Store
from linkscent.text.tokens import terms

OPENING_WORDS, TIMED_WORDS, ADDED_PHRASES = 30, 400, 3


def accuracy(vectors, classes: np.ndarray, few: bool) -> tuple[float, float]:
    """Five-fold micro and macro F1 of a linear SVM. With `few`, it trains on one fold and tests on four."""
    figures = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(classes, classes):
        train, test = (test, train) if few else (train, test)
        said = LinearSVC(random_state=0).fit(vectors[train], classes[train]).predict(vectors[test])
        figures.append([f1_score(classes[test], said, average=kind) for kind in ("micro", "macro")])
    return np.mean(figures, axis=0)


async def openings(args, scratch: Path) -> None:
    learned, tested = [await store_pages(it, scratch / f"{at}.db") for at, it in enumerate(args.sources)]
    began = time.process_time()
    keyphrases = await load_keyphrases(learned)
    print(f"{len(keyphrases.phrases):,} keyphrases, learned in {time.process_time() - began:.0f} s")
    broad = {subject: urls for subject, urls in subjects(args.labels).items() if "." not in subject}
    pages = [
        it for it in await quick_pages(tested, all_pages=True) if sum(it.url in own for own in broad.values()) == 1
    ]
    classes = np.array([subject for page in pages for subject, urls in broad.items() if page.url in urls])
    pages, classes = zip(
        *((page, it) for page, it in zip(pages, classes, strict=True) if (classes == it).sum() >= 10), strict=True
    )
    texts, classes = [" ".join(page.text.split()[:OPENING_WORDS]) for page in pages], np.array(classes)
    async with Store(learned) as store:
        corpus, *_ = await sample_texts(store)
    counter = CountVectorizer(analyzer=terms, min_df=2)
    counts, own = counter.fit_transform(corpus), counter.transform(texts)
    tfidf = TfidfTransformer(sublinear_tf=True).fit(counts)
    vectors = {
        "bag of words": tfidf.transform(own),
        "LSI, 200": TruncatedSVD(200, random_state=0).fit(tfidf.transform(counts)).transform(tfidf.transform(own)),
        "LDA, 100": np.sqrt(LatentDirichletAllocation(100, max_iter=20, random_state=0).fit(counts).transform(own)),
        "mentioned keyphrases": (chances := np.array(list(map(keyphrases.vector, texts)))) > 0.9999,
        "keyphrases": chances**0.25,
    }
    vectors = {name: csr_array(normalize(it.astype(float))) for name, it in vectors.items()}
    vectors["keyphrases and words"] = normalize(hstack([vectors["keyphrases"], vectors["bag of words"]], "csr"))
    print(f"{len(texts):,} openings in {len(set(classes))} subjects. Micro and macro F1, training on 80% and on 20%:")
    for name, found in vectors.items():
        print(
            "{:22} {:.3f} {:.3f}   {:.3f} {:.3f}".format(
                name, *accuracy(found, classes, False), *accuracy(found, classes, True)
            )
        )
    times = []
    for page in [page for page in pages if len(page.text.split()) >= TIMED_WORDS][:300]:
        text, began = " ".join(page.text.split()[:TIMED_WORDS]), time.perf_counter()
        keyphrases.infer(text)
        times.append(1000 * (time.perf_counter() - began))
    print("Inference for 400 words: median {:.0f} ms, most {:.0f} ms".format(*np.percentile(times, [50, 100])))


async def expansion(args, scratch: Path) -> None:
    keyphrases = await load_keyphrases(await store_pages(args.sources[0], scratch / "pages.db"))
    model, encoder, found = await load_model(), EncoderChoice(True, print), defaultdict(list)
    with read_snapshot(args.sources[1]) as snapshot:
        for subject, urls in subjects(args.labels).items():
            if "." in subject and len(urls) in SUBJECT_PAGES:
                name, wanted = name_of(subject), frozenset(urls)
                added = [it.phrase for it in keyphrases.infer(name) if not it.mentioned] or keyphrases.name([name], 9)
                seeds = draw_seeds(snapshot, wanted, Random(subject))
                for kind, phrase in (("plain", name), ("expanded", ", ".join([name, *added[:ADDED_PHRASES]]))):
                    task = Task(snapshot, phrase, seeds, wanted, 0)
                    found[kind].append((await run_crawl(task, BASELINES["default"], model, encoder, BUDGET)).found)
                print(f"{found['plain'][-1]:3} {found['expanded'][-1]:3}  {phrase}", flush=True)
    gains = np.subtract(found["expanded"], found["plain"])
    print(
        *(f"{kind} {np.mean(it):.1f}" for kind, it in found.items()),
        f"standard error {gains.std(ddof=1) / len(gains) ** 0.5:.1f}",
    )


async def anchors(args, _: Path) -> None:
    """With the corpus's links hidden, each page's best keyphrase becomes one more name for it."""
    async with (
        open_corpus(args.sources[0], None, silent) as corpus,
        split(corpus, 0, silent) as (rest, cases),
    ):
        await hide_links(rest)
        report("titles and headings", (await current_linker(rest, silent))[0], cases)
        keyphrases = Keyphrases.learn(*(await sample_texts(rest))[:2])
        for role in (Role.TITLE, Role.SHORT_TITLE):

            def with_keyphrases(document, role=role):
                return [
                    *names_of(document),
                    *(Name(it.phrase, role) for it in keyphrases.infer(document.text[:3000], 1)),
                ]

            with patch.object(index_builder, "names_of", with_keyphrases):
                report(f"and keyphrases as a {role.name.lower()}", (await current_linker(rest, silent))[0], cases)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=["openings", "expansion", "anchors"])
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--labels", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(globals()[arguments.experiment](arguments, Path(folder)))
