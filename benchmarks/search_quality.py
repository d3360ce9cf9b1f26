"""How well each ranking searches.

python benchmarks/search_quality.py subjects wiki-web.jsonl.xz --labels wiki-web.labels.tsv
python benchmarks/search_quality.py answers FAQ_FOLDER...
"""

import argparse
import asyncio
import csv
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np

from corpora import name_of, store_pages, subjects, write_rows
from linkscent.api import Collection, give_feedback, learn_answers, undo_feedback
from linkscent.corpus.results import quick_pages
from linkscent.explore.search import METHODS
from linkscent.parse.tables import read_pairs
from linkscent.text.tokens import term_of, words

JUDGED, KNOWN_PAGES, FOLDS = 10, 200, 10


async def ranked(collection: Collection, query: str, method: str) -> list[str]:
    return [hit.url for hit in await collection.search(query, method=method, limit=10**6, snippets=False)]


def average_precision(urls: list[str], wanted: set[str], unseen_of=()) -> float:
    """With `unseen_of`, those pages are taken out of both, so that feedback gets no credit for them."""
    ranks = np.flatnonzero([url in wanted for url in urls if url not in unseen_of]) + 1
    return (np.arange(1, len(ranks) + 1) / ranks).sum() / len(wanted - set(unseen_of) or [0])


async def by_subject(args, scratch: Path) -> None:
    db = await store_pages(args.sources[0], args.db or scratch / "pages.db")
    collection, rng, wanted_for = Collection(db), Random(0), subjects(args.labels)
    known = rng.sample(await quick_pages(db, all_pages=True), KNOWN_PAGES)
    telling = [[word for word in words(page.text) if term_of(word)] for page in known]
    quotes = [" ".join(own[(at := rng.randrange(len(own) - 4)) : at + 4]) for own in telling]
    print(f"{len(wanted_for)} subjects\n{'':8}   MAP  unseen  after feedback  MRR of titles  of four words")
    for method in METHODS:
        figures = []
        for subject, wanted in wanted_for.items():
            before = await ranked(collection, query := name_of(subject), method)
            seen, remarks = before[:JUDGED], []
            for kind, good in (("good", True), ("bad", False)):
                remarks += await give_feedback(db, kind, [it for it in seen if (it in wanted) == good], query=query)
            after = await ranked(collection, query, method)
            if remarks:
                await undo_feedback(db, [remark.number for remark in remarks])
            figures.append(
                [average_precision(*it) for it in ((before, wanted), (before, wanted, seen), (after, wanted, seen))]
            )
        found = [
            [average_precision(await ranked(collection, query, method), {page.url}) for query in (page.title, quote)]
            for page, quote in zip(known, quotes, strict=True)
        ]
        print(
            "{:8} {:.3f}   {:.3f}  {:14.3f}  {:13.3f}  {:13.3f}".format(
                method, *np.mean(figures, 0), *np.mean(found, 0)
            )
        )


async def by_question(args, scratch: Path) -> None:
    """Slide 48: learn from nine tenths of an FAQ, and rank all its answers for each of the other questions."""
    pairs = [pair for source in args.sources for pair in read_pairs(source)]
    Random(0).shuffle(pairs)
    answers = {f"https://faq.example/{number}": answer for number, (_, answer) in enumerate(pairs)}
    db = await store_pages(write_rows(scratch / "answers.jsonl", answers, "text"), scratch / "answers.db")
    collection, ranks, urls = Collection(db), defaultdict(list), list(answers)

    async def ask(numbers: range, condition: str) -> None:
        for number in numbers:
            for method in ("tfidf", "blend"):
                listed = await ranked(collection, pairs[number][0].lower().replace('"', ""), method)
                rank = listed.index(urls[number]) + 1 if urls[number] in listed else (len(listed) + len(urls)) / 2
                ranks[method, condition].append(rank)

    await ask(range(len(pairs)), "without the map")
    for fold in range(FOLDS):
        with (scratch / "pairs.csv").open("w", newline="") as file:
            csv.writer(file).writerows(
                [("question", "answer"), *(it for at, it in enumerate(pairs) if at % FOLDS != fold)]
            )
        await learn_answers(db, scratch / "pairs.csv")
        await ask(range(fold, len(pairs), FOLDS), "new questions")
        await ask(range((fold + 1) % FOLDS, len(pairs), FOLDS), "taught questions")
        await undo_feedback(db)
    print(f"{len(pairs)} questions")
    for (method, condition), found in sorted(ranks.items()):
        figures = np.mean(1 / np.array(found)), np.mean(found), np.median(found)
        print("{:6} {:18} MRR {:.3f}, mean rank {:5.1f}, median {:.0f}".format(method, condition, *figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=["subjects", "answers"])
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--db", type=Path, help="keeps the pages between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run((by_subject if arguments.experiment == "subjects" else by_question)(arguments, Path(folder)))
