"""What several benchmarks make of the public data sets."""

import json
import re
import tarfile
from collections import defaultdict
from pathlib import Path

from linkscent.core.records import silent
from linkscent.corpus.importer import load_sources
from linkscent.store import Store


async def store_pages(source: Path, db: Path) -> Path:
    """As `index` does, without the fitting that a collection doesn't use. A database that exists is kept."""
    if not db.exists():
        async with Store(db, write=True) as store, store.transaction():
            await load_sources(store, [source], "https://site.example/", silent)
    return db


def write_rows(path: Path, pages: dict[str, str], field: str = "html") -> Path:
    path.write_text("".join(json.dumps({"url": url, field: body}) + "\n" for url, body in pages.items()))
    return path


def subjects(labels: Path, least: int = 10) -> dict[str, set[str]]:
    """Each subject and each broader one with at least this many pages, as `Science.Biology` and the like."""
    pages = defaultdict(set)
    for url, label in map(str.split, labels.read_text().splitlines()):
        parts = label.split(".")
        for depth in range(len(parts)):
            pages[".".join(parts[: depth + 1])].add(url)
    return {subject: urls for subject, urls in sorted(pages.items()) if len(urls) >= least}


def name_of(subject: str) -> str:
    return subject.rpartition(".")[2].replace("_", " ")


def read_cora(archive: Path) -> tuple[list[list[str]], list[list[str]]]:
    """Rows of a paper's id, a 0 or 1 for each word, and its class; and rows of a cited and a citing id."""
    with tarfile.open(archive) as files:
        papers, cites = (files.extractfile(f"cora/linqs/cora.{name}").read().decode() for name in ("content", "cites"))
    return list(map(str.split, papers.splitlines())), list(map(str.split, cites.splitlines()))


def read_reuters(archive: Path) -> list[tuple[str, list[str], bool]]:
    """The ModApte split: each story as HTML, its topics, and whether it is for training."""
    stories = []
    with tarfile.open(archive) as files:
        texts = {
            file.name: files.extractfile(file).read().decode("latin-1") for file in files if file.name.endswith(".sgm")
        }
    for _, text in sorted(texts.items()):
        for split, story in re.findall(
            r'<REUTERS TOPICS="YES" LEWISSPLIT="(TRAIN|TEST)".*?>(.*?)</REUTERS>', text, re.S
        ):
            topics = re.findall("<D>(.*?)</D>", re.search("<TOPICS>(.*?)</TOPICS>", story)[1])
            body = re.sub(
                r"<DATELINE>.*?</DATELINE>|&#\d+;", " ", re.search("<TEXT.*?>(.*)</TEXT>", story, re.S)[1], flags=re.S
            )
            stories.append((body, topics, split == "TRAIN"))
    return stories
