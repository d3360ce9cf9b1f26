"""Time each stage of `index` with its defaults, on ever larger corpora cut from real articles.

python benchmarks/index_scale.py wiki-train.jsonl.xz
"""

import argparse
import asyncio
import json
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

from linkscent.api import index
from linkscent.parse.sources import read_source

PARAGRAPHS = 10


def write_corpus(source: Path, pages: int, path: Path) -> None:
    """Each round through the articles is another site, with other paragraphs, and titles and anchors of its own."""
    articles, rng = [(page.url, page.body.decode().splitlines()) for page in read_source(source)], Random(0)
    with path.open("w") as rows:
        for number in range(pages):
            site, at = divmod(number, len(articles))
            url, (head, *body) = articles[at]
            first = rng.randrange(max(1, len(body) - PARAGRAPHS))
            html = "\n".join([head, *body[first : first + PARAGRAPHS]])
            for end in ("</title>", "</a>"):
                html = html.replace(end, f" part{site}{end}")
            host = urlsplit(url).netloc
            rows.write(json.dumps({"url": url, "html": html}).replace(host, f"{site}.{host}") + "\n")


def measure(corpus: Path) -> str:
    seconds, current = Counter(), ["Starting", time.perf_counter()]

    def progress(stage: str, *_: object) -> None:
        now = time.perf_counter()
        seconds[current[0]] += now - current[1]
        current[:] = stage, now

    report = asyncio.run(index(corpus, corpus.with_suffix(".db"), progress=progress))
    progress("")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    sizes = [f"{path.stat().st_size / 1e6:,.0f} MB" for path in (corpus, corpus.with_suffix(".db"))]
    stages = ", ".join(f"{stage} {spent:.0f}" for stage, spent in seconds.items())
    facts = f"{report.added:,} pages ({sizes[0]}), {report.model['factors']} factors"
    return f"{facts}: {seconds.total():.0f} s, peak {peak:.2f} GB, database {sizes[1]}\n  {stages}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--pages", type=int, nargs="+", default=[10_000, 30_000, 100_000])
    args = parser.parse_args()
    for pages in args.pages:
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as fresh:
            write_corpus(args.source, pages, Path(scratch, "corpus.jsonl"))
            print(fresh.submit(measure, Path(scratch, "corpus.jsonl")).result(), flush=True)


if __name__ == "__main__":
    main()
