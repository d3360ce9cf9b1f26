import asyncio
import shutil

import pytest

from helpers import html, library, store_pages
from linkscent.api import Collection, give_feedback

ODD_PAGES = {
    "/hamlet": html("Hamlet", "To be or not to be, said the prince in the café."),
    "/barn-owl": html("Barn owl", "The barn owl is a bird of prey. Its e-mail is in C++."),
    "/owl-barn": html("Farm", "An owl sat in the barn, and the barn was old. The owl left the barn."),
    "/japan": html("東京", "東京の鉄道は便利です。"),
}


class SyncCollection:
    """A collection that is asked without `await`, and whose pages go by their paths."""

    def __init__(self, db):
        self.db, self.collection = db, Collection(db)

    def __getattr__(self, name):
        return lambda *arguments, **options: asyncio.run(getattr(self.collection, name)(*arguments, **options))

    def found(self, query="", **options):
        return self.paths(self.search(query, **{"limit": 100} | options))

    def give_feedback(self, kind, *paths, **options):
        return asyncio.run(give_feedback(self.db, kind, [f"a.example{path}" for path in paths], **options))

    @staticmethod
    def paths(pages):
        return [page.url.removeprefix("https://a.example") for page in pages]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    db = store_pages(tmp_path_factory.mktemp("corpus") / "corpus.db", library() | ODD_PAGES)
    SyncCollection(db).search("owl")
    return db


@pytest.fixture
def corpus(built, db):
    return SyncCollection(shutil.copy(built, db))
