"""Indexing again redoes what has changed, and fits again once a tenth of the pages have."""

import asyncio
import random
import shutil
from functools import partial

import numpy as np
import pytest

from linkscent import api, silent
from linkscent.linker.index_builder import build_index
from linkscent.linker.model import flatten
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.model.storage import dump_arrays
from linkscent.store import Store

BIRDS = "owl", "kite", "heron", "gull", "tern", "crow", "ibis"
NAMES = [f"{colour} {bird}" for colour in ("Grey", "Red", "Black") for bird in BIRDS]


def index(folder, **options):
    """The report, and whether the linker's weights were learned."""
    stages = set()
    job = api.index(folder / "notes", folder / "x.db", progress=lambda stage, *_: stages.add(stage), **options)
    report = asyncio.run(job)
    assert report.kept_model == ("Fitting" not in stages)
    return report, "Learning to link" in stages


def equal_to_a_new_index(folder):
    """Checks the database's linker, and returns it."""

    async def build():
        async with Store(folder / "x.db") as store:
            lookup = await PageLookup.load(store)
            return await build_index(partial(lookup.documents, store), lookup, silent)

    linker = asyncio.run(api.load_linker(folder / "x.db"))
    assert dump_arrays(flatten(linker.index)) == dump_arrays(flatten(asyncio.run(build())[0]))
    return linker


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("updates"), random.Random(0)
    (folder / "notes").mkdir()
    for name in NAMES:
        *linked, plain = rng.sample([other for other in NAMES if other != name], 6)
        lines = [f"In winter it is often seen feeding beside the [[{other}]]." for other in linked]
        (folder / "notes" / f"{name}.md").write_text("\n\n".join([*lines, f"It avoids the {plain}.\n"]))
    index(folder)
    return folder, shutil.copytree(folder, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)


@pytest.fixture
def folder(original):
    shutil.rmtree(original[0])
    return shutil.copytree(original[1], original[0])


def test_a_new_or_renamed_note_is_linked_at_once_without_learning_or_a_kernel(folder, monkeypatch):
    monkeypatch.setattr("linkscent.core.compilation._load", None)  # numba would take longer to load than all the rest
    before = asyncio.run(api.load_linker(folder / "x.db"))
    (folder / "notes" / "Red kite.md").rename(folder / "notes" / "Royal kite.md")
    (folder / "notes" / "Marsh harrier.md").write_text("It hunts over reeds, like the [[Grey heron]].")
    report, learned = index(folder)
    assert (report.added, report.removed, report.kept_model, learned) == (2, 1, True, False)
    linker = equal_to_a_new_index(folder)
    links = linker.suggest(api.Draft("It is seen beside the Royal kite and the Marsh harrier."), threshold=0.1)
    assert [link.title for link in links] == ["Royal kite", "Marsh harrier"]
    assert np.array_equal(linker.link_model.cited.names.weights, before.link_model.cited.names.weights)


def test_the_paths_for_large_corpora_and_long_texts_learn_the_same(folder, monkeypatch):
    def learned():
        return asyncio.run(api.load_model(folder / "x.db")).flow, asyncio.run(api.load_linker(folder / "x.db"))

    flow, linker = learned()
    for name in (
        "text.lexicon.PLAIN_CHARACTERS",
        "linker.index_builder.COMPILED_PAGES",
        "corpus.trainer.LINKS_AT_ONCE",
    ):
        monkeypatch.setattr(f"linkscent.{name}", 1)
    for module in ("retrieval", "features"):
        monkeypatch.setattr(f"linkscent.linker.{module}.BATCH", 2)
    index(folder, fresh=True)
    other_flow, other = learned()
    np.testing.assert_allclose(other_flow, flow, atol=1e-5)
    np.testing.assert_allclose(other.index.pages.points, linker.index.pages.points, atol=1e-5)
    for name, weights in flatten(linker.link_model).items():
        np.testing.assert_allclose(flatten(other.link_model)[name], weights, atol=0.01)


def test_changes_add_up_to_a_new_fit(folder):
    found = []
    for name in [*NAMES[:2], *NAMES[1:3]]:
        with (folder / "notes" / f"{name}.md").open("a") as file:
            file.write(f"\nIt nests on cliffs, above the {NAMES[-1 - len(found)]}.\n")
        report, learned = index(folder)
        found.append((report.kept_model, learned))
        if len(found) == 3:
            equal_to_a_new_index(folder)
    assert found == [(True, False)] * 3 + [(False, True)]


def test_asking_forgetting_other_settings_and_damage_bring_a_new_fit(folder):
    async def damage():
        async with Store(folder / "x.db", write=True) as store:
            await store.models.save("factors", await store.models.load("factors") | {"arrays.npz": b""})

    (extra := folder / "extra.md").write_text("A secret.")
    assert asyncio.run(api.index(extra, folder / "x.db", threads=1)).kept_model
    for options in ({"forget": extra}, {"fresh": True}):
        report, learned = index(folder, **options)
        assert (report.kept_model, learned) == (False, True)
    assert index(folder, factors=3)[0].model["factors"] == 3
    asyncio.run(damage())
    assert not index(folder, factors=3)[0].kept_model


def test_the_linkers_own_links_are_no_change_to_learn_from(folder):
    linker = asyncio.run(api.load_linker(folder / "x.db"))
    for name in NAMES[:5]:
        draft = api.Draft.read(folder / "notes" / f"{name}.md")
        asyncio.run(api.save_links(folder / "x.db", draft, linker.suggest(draft, threshold=0)[-1:]))
    report, learned = index(folder)
    assert (report.changed, learned) == (5, False)
