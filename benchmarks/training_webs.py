"""The webs and topics that webs.toml lists. Parsed pages and encoded texts are cached on disk."""

import asyncio
import pickle
import random
import re
import sqlite3
import tomllib
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from linkscent import api
from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, Directives, Document
from linkscent.core.urls import UrlLookup, resolve
from linkscent.evaluate.tasks import ENOUGH_LINKS
from linkscent.mockweb.transport import FOLDER_URL
from linkscent.parse.document import parse
from linkscent.parse.sources import read_source
from linkscent.parse.tag_tree import count_page
from linkscent.text.encoder import Encoder, default_folder

BUDGET = 70


class DiskCache:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, timeout=600, isolation_level=None)
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, value BLOB)"
        )

    def get(self, key: object, compute=None):
        if row := self._database.execute("SELECT value FROM cache WHERE key = ?", [ascii(key)]).fetchone():
            return pickle.loads(row[0])
        return self.put(key, compute()) if compute else None

    def put(self, key: object, value):
        self._database.execute("INSERT OR REPLACE INTO cache VALUES (?, ?)", [ascii(key), pickle.dumps(value)])
        return value


class CachedEncoder(Encoder):
    def __init__(self, folder: Path, disk: DiskCache) -> None:
        super().__init__(folder)
        self._disk, self._known = disk, {}

    def encode(self, texts, alone=False):
        known = self._known
        known |= {text: self._disk.get(text) for text in texts if text not in known}
        missing = [text for text in dict.fromkeys(texts) if known[text] is None]
        known |= {text: self._disk.put(text, it) for text, it in zip(missing, super().encode(missing), strict=True)}
        return np.array([known[text] for text in texts], np.float32).reshape(-1, self.size)


@dataclass(frozen=True)
class Task:
    phrase: str
    wanted: np.ndarray  # for each page of the web, whether it is on topic
    seeds: list[int]
    budget: int


class TrainingWeb:
    """A closed web, whose pages go by their numbers."""

    def __init__(self, name: str, spec: dict, topics: Path, data: Path, cache_folder: Path):
        self.name, self._spec, self._data, self._cache_folder = name, spec, data, cache_folder
        self._topics = tomllib.loads((topics / f"{name}.toml").read_text("utf-8"))
        self._disk = DiskCache(cache_folder / f"{spec['source'].replace('/', '-')}.db")
        folder = asyncio.run(default_folder())
        self.encoder = CachedEncoder(folder, DiskCache(cache_folder / f"vectors-{folder.name}.db"))
        self.urls = self._disk.get("urls", lambda: list(self._pages))
        self.numbers = {url: number for number, url in enumerate(self.urls)}
        self._find, self.document = cache(UrlLookup(self.numbers).get), cache(self._document)

    @cached_property
    def _pages(self):
        pages = read_source(self._data / self._spec["source"], FOLDER_URL)
        return {page.url: page for page in pages if page.content_type.startswith(HTML)}

    @cached_property
    def model(self):
        folder = self._cache_folder / self._spec["model"] if "model" in self._spec else None
        if folder and not folder.exists():
            asyncio.run(api.train(self._data / self._spec["model"], out=folder))
        return asyncio.run(api.load_model(folder))

    @cached_property
    def links(self) -> csr_array:
        """(pages, pages)."""

        def compute():
            rows = [sorted({self.numbers[it.url] for it in self._document(at).links} - {at}) for at in range(len(self))]
            ends = np.cumsum([0, *map(len, rows)])
            return csr_array(
                (np.ones(ends[-1], np.float32), [it for row in rows for it in row], ends), (len(self),) * 2
            )

        return self._disk.get("links", compute)

    def __len__(self) -> int:
        return len(self.urls)

    def _document(self, number: int) -> Document:
        def compute():
            try:
                document = parse(self._pages[self.urls[number]])
            except UnreadablePageError:
                return Document(self.urls[number], "", "")
            links = [it._replace(url=self.urls[to]) for it in document.links if (to := self._find(it.url)) is not None]
            return replace(document, links=tuple(links), directives=Directives())

        return self._disk.get(("document", number), compute)

    def counted(self, number: int):
        return self._disk.get(("counts", number), lambda: count_page(self._pages[self.urls[number]]))

    def tasks(self, draw: int) -> list[Task]:
        """For training. Two crawls in three start from the home page, if there is one, and one in six is long."""
        spec, tasks = self._spec, []
        for turn, (phrase, wanted) in enumerate(self._wanted.items(), draw):
            seeds = self._home() if "home" in spec and turn % 3 else self._drawn(phrase, draw)
            tasks.append(Task(phrase, wanted, seeds, spec.get("budget", BUDGET) * (1 if turn % 6 < 5 else 2)))
        return tasks

    def test_tasks(self) -> list[Task]:
        """From each of the web's `starts`, or its home page, or else from drawn pages."""
        spec = self._spec
        starts = [[self._find(url)] for url in spec.get("starts", [])] or ([self._home()] if "home" in spec else [])
        return [
            Task(phrase, wanted, seeds, spec.get("budget", BUDGET))
            for phrase, wanted in self._wanted.items()
            for seeds in starts or [self._drawn(phrase, 0)]
        ]

    @cached_property
    def _wanted(self) -> dict[str, np.ndarray]:
        labels = list(enumerate(self.urls))
        if "labels" in self._spec:
            rows = [row.split("\t") for row in (self._data / self._spec["labels"]).read_text("utf-8").splitlines()]
            labels = [(number, label) for url, label in rows if (number := self._find(url)) is not None]
        return {
            phrase: np.isin(
                range(len(self)), [number for number, label in labels if pattern and re.search(pattern, label)]
            )
            for phrase, pattern in (self._topics | dict.fromkeys(self._spec.get("absent", []))).items()
        }

    def _home(self) -> list[int]:
        return [self._find(resolve(self._spec["home"], FOLDER_URL)[0])]

    def _drawn(self, phrase: str, draw: int) -> list[int]:
        others = np.flatnonzero(~self._wanted[phrase] & (np.diff(self.links.indptr) >= ENOUGH_LINKS)).tolist()
        return random.Random(f"{phrase} {draw}").sample(others, 1 if "home" in self._spec else 3)
