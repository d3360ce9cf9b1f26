"""The harvest of 100 requests, with and without five pages marked from the labels after the first 25.

python benchmarks/crawl_feedback.py wiki-web.jsonl.xz --labels wiki-web.labels.tsv [--vague]
"""

import argparse
import asyncio
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np

from corpora import name_of, subjects
from linkscent.api import give_feedback, load_model
from linkscent.corpus.results import quick_pages
from linkscent.crawl.encoder_choice import EncoderChoice
from linkscent.evaluate.runs import BASELINES, run_crawl
from linkscent.evaluate.tasks import Task, draw_seeds, read_snapshot

FIRST, BUDGET, MARKS = 25, 100, 5
SUBJECT_PAGES = range(35, 100)


def marked(pages: list, wanted: frozenset[str]) -> list[str]:
    """Down the results, a user marks the first three good pages, and makes up five with the first bad ones."""
    good = [page.url for page in pages if page.url in wanted][:3]
    return [*good, *(page.url for page in pages if page.url not in wanted)][:MARKS]


async def main(args) -> None:
    model, encoder, found = await load_model(), EncoderChoice(True, print), defaultdict(list)
    chosen = {it: urls for it, urls in subjects(args.labels).items() if "." in it and len(urls) in SUBJECT_PAGES}
    with read_snapshot(args.source) as snapshot:
        for subject, urls in chosen.items():
            phrase, wanted = name_of(subject.rpartition(".")[0] if args.vague else subject), frozenset(urls)
            task = Task(snapshot, phrase, draw_seeds(snapshot, wanted, Random(f"{subject} {args.seed}")), wanted, 0)
            with tempfile.TemporaryDirectory() as scratch:
                plain, steered = Path(scratch, "plain.db"), Path(scratch, "steered.db")
                early = await run_crawl(task, BASELINES["default"], model, encoder, FIRST, plain)
                shutil.copy(plain, steered)
                for url in marked(await quick_pages(steered, all_pages=True), wanted):
                    await give_feedback(steered, "good" if url in wanted else "bad", url)
                for db in (plain, steered):
                    later = await run_crawl(task, BASELINES["default"], model, encoder, BUDGET, db)
                    found[db.stem].append(early.found + later.found)
                    found[f"{db.stem} listed"].append((sum(later.listed), len(later.listed)))
            print(
                f"{subject[-44:]:44} {early.found:3} then {found['plain'][-1]:3} or {found['steered'][-1]:3}",
                flush=True,
            )
    gains = np.subtract(found["steered"], found["plain"])
    print(f"{len(gains)} subjects: {np.mean(found['plain']):.1f} without marks, {np.mean(found['steered']):.1f} with")
    print(f"Gain {gains.mean():+.1f}, standard error {gains.std(ddof=1) / len(gains) ** 0.5:.1f}")
    for name in ("plain", "steered"):
        right, listed = np.sum(found[f"{name} listed"], axis=0)
        print(f"Export, {name}: precision {right / listed:.0%}, recall {right / sum(found[name]):.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--labels", type=Path, required=True)
    parser.add_argument("--vague", action="store_true", help="the phrase names the broader subject")
    parser.add_argument("--seed", type=int, default=0)
    asyncio.run(main(parser.parse_args()))
