"""How well the main content of a page is found, by the quick reading, the thorough one and trafilatura alone.

python benchmarks/extraction.py articles articles.jsonl.xz     # rows of `html` and `article`, its true text
python benchmarks/extraction.py snippets snippets.jsonl.xz     # rows of `html` and `truth`, with `with` and `without`
python benchmarks/extraction.py site blog.jsonl.xz --content article
python benchmarks/extraction.py site debian-handbook/html/de-DE --content "body > div:not(#banner)"
"""

import argparse
import asyncio
import json
import lzma
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import mean

import trafilatura
from selectolax.lexbor import LexborHTMLParser

from linkscent.core.records import RawPage
from linkscent.corpus.site_boilerplate import SiteBoilerplate
from linkscent.parse.article import read_article
from linkscent.parse.document import parse
from linkscent.parse.formulas import rewrite_notation
from linkscent.parse.html import parse_html
from linkscent.store import Store

READERS = {
    "quick": lambda page: parse(page).text,
    "thorough": lambda page: read_article(page).text,
    "trafilatura": lambda page: trafilatura.extract(page.body.decode(), include_comments=False) or "",
}


def read_rows(path):
    if path.is_dir():
        files = sorted(path.rglob("*.html"))
        return [{"url": f"http://site.example/{it.relative_to(path)}", "html": it.read_text("utf-8")} for it in files]
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def raw_page(row):
    return RawPage(row["url"], row["html"].encode(errors="replace"), "text/html; charset=utf-8")


def shingles(text):
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(1, len(words) - 3)))


def overlap(rows, texts):
    """The mean precision and recall of a page's runs of four words."""
    pairs = [(shingles(row["article"]), shingles(text)) for row, text in zip(rows, texts, strict=True)]
    precision = mean((true & found).total() / found.total() for true, found in pairs)
    return precision, mean((true & found).total() / true.total() for true, found in pairs)


def passages(rows, texts):
    """The precision and recall of the passages that a page's text must and must not hold."""

    def plain(text):
        return " ".join(re.findall(r"\w+", text.lower()))

    pages = [(row["truth"], plain(text)) for row, text in zip(rows, texts, strict=True)]
    wanted, unwanted = (
        [plain(passage) in text for truth, text in pages for passage in truth.get(kind, [])]
        for kind in ("with", "without")
    )
    return sum(wanted) / (sum(wanted) + sum(unwanted)), mean(wanted)


def report(name, rows, score, read):
    pages = list(map(raw_page, rows))
    start = time.process_time()
    texts = list(map(read, pages))
    cost = 1000 * (time.process_time() - start) / len(pages)
    precision, recall = score(rows, texts)
    f1 = 2 * precision * recall / (precision + recall)
    print(f"{name:18} precision {precision:.3f}  recall {recall:.3f}  F1 {f1:.3f}  {cost:.0f} ms a page")


def with_true_text(rows, selector):
    """The pages that have such an element, with its text."""
    for row in rows:
        tree = LexborHTMLParser(row["html"])
        rewrite_notation(tree)
        if text := parse_html("".join(node.html for node in tree.css(selector)), row["url"], whole=True).text:
            yield row | {"article": text}


async def repeated_blocks(rows):
    with tempfile.TemporaryDirectory() as scratch:
        async with Store(Path(scratch, "site.db"), write=True) as store, store.transaction():
            for page in map(raw_page, rows):
                await store.pages.put(page, parse(page))
            site = SiteBoilerplate(store)
            return {url: await site.repeated(url, await store.pages.text(url)) for url in await store.pages.urls()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["articles", "snippets", "site"])
    parser.add_argument("pages", type=Path, help="a file of rows, or for `site` also a folder of HTML")
    parser.add_argument("--content", default="article", help="for `site`, the CSS selector of the true content")
    parser.add_argument("--every", type=int, default=1, help="take one page in so many")
    parser.add_argument("--first", type=int, default=0, help="starting from this one")
    args = parser.parse_args()
    rows, readers = read_rows(args.pages)[args.first :: args.every], dict(READERS)
    if args.measure == "site":
        repeated = asyncio.run(repeated_blocks(rows))
        readers["thorough, by site"] = lambda page: read_article(page, repeated[page.url]).text
        rows = list(with_true_text(rows, args.content))
    print(len(rows), "pages")
    for name, read in readers.items():
        report(name, rows, passages if args.measure == "snippets" else overlap, read)


if __name__ == "__main__":
    main()
