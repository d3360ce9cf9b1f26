"""Indexing again redoes what has changed, and fits again once a tenth of the pages have."""

import asyncio
import random
import shutil

import numpy as np
import pytest

from linkscent import api
from linkscent.linker.model import flatten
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


def edit(folder, name):
    with (folder / "notes" / f"{name}.md").open("a") as file:
        file.write("\nIt nests on cliffs.\n")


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


def test_names_and_counts_are_those_of_a_fresh_index_and_need_no_kernel(folder, monkeypatch):
    before = asyncio.run(api.load_linker(folder / "x.db"))
    (folder / "notes" / "Red kite.md").rename(folder / "notes" / "Royal kite.md")
    (folder / "notes" / "Marsh harrier.md").write_text("It hunts over reeds, like the [[Grey heron]].")
    with monkeypatch.context() as patch:
        patch.setattr("linkscent.model.kernels._load", None)  # numba would take longer to load than all the rest
        report, learned = index(folder)
        updated = asyncio.run(api.load_linker(folder / "x.db"))
        links = updated.suggest(api.Draft("It is seen beside the Royal kite and the Marsh harrier."), threshold=0.1)
    assert (report.added, report.removed, report.kept_model, learned) == (2, 1, True, False)
    assert [link.title for link in links] == ["Royal kite", "Marsh harrier"]
    assert np.array_equal(updated.link_model.cited.names.weights, before.link_model.cited.names.weights)

    report, learned = index(folder, fresh=True)
    assert (report.kept_model, learned) == (False, True)
    fresh = asyncio.run(api.load_linker(folder / "x.db"))
    assert dump_arrays(flatten(updated.index)) == dump_arrays(flatten(fresh.index))


def test_changes_add_up_to_a_new_fit(folder):
    found = []
    for name in [*NAMES[:2], NAMES[0], *NAMES[2:4]]:
        edit(folder, name)
        report, learned = index(folder)
        found.append((report.kept_model, learned))
    kept, fitted = (True, False), (False, True)
    assert found == [kept, kept, kept, fitted, kept]


def test_other_settings_damage_and_forgetting_bring_a_new_fit(folder):
    async def damage():
        async with Store(folder / "x.db", write=True) as store:
            await store.models.save("factors", await store.models.load("factors") | {"arrays.npz": b""})

    (extra := folder / "extra.md").write_text("A secret.")
    assert asyncio.run(api.index(extra, folder / "x.db", threads=1)).kept_model
    report, learned = index(folder, forget=extra)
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
