import asyncio
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from linkscent.api import ModelError, SettingsError, load_model
from linkscent.core.data_paths import bundled
from linkscent.model import storage
from linkscent.model.factor_space import closeness
from linkscent.model.storage import dump_arrays, load_arrays
from linkscent.text.tokens import terms


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(bundled("models") / "english", tmp_path / "model")


def test_the_bundled_model_is_small_and_knows_what_goes_together(model):
    for folder, limit in ((bundled("models") / "english", 15_000_000), (bundled("models"), 25_000_000)):
        assert sum(path.stat().st_size for path in folder.rglob("*")) < limit
    owl, diesel = closeness(
        model.fold_in([terms("owl plumage"), terms("diesel locomotive")]), model.target_point("birds")
    )
    assert owl > 0.5 > 0.1 > diesel


def test_a_phrase_keeps_several_factors_and_unknown_words_have_no_point(model):
    assert (model.target_point("mercury") > 0.05).sum() >= 2
    assert not model.target_point("zzyzxq").any()


def test_a_saved_model_loads_unchanged(model, tmp_path):
    storage.write_folder(storage.to_files(model), tmp_path / "new" / "model")
    loaded = asyncio.run(load_model(tmp_path / "new" / "model"))
    for name in ("terms", "targets", "flow", "target_urls"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name))
    assert (loaded.sample.links != model.sample.links).nnz == 0
    assert (loaded.vocabulary.terms, loaded.facts) == (model.vocabulary.terms, model.facts)


@pytest.mark.parametrize("name", [storage.MANIFEST, storage.ARRAYS, storage.NAMES])
@pytest.mark.parametrize("damage", ["cut", "emptied", "removed"])
def test_a_damaged_part_is_named(folder, name, damage):
    path = folder / name
    if damage == "removed":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: 200 if damage == "cut" else 0])
    with pytest.raises(ModelError, match=f"damaged.*{name}|no model at"):
        asyncio.run(load_model(folder))


def test_parts_that_do_not_fit_are_refused_even_with_good_checksums(model):
    small = replace(model, terms=model.terms[:10], targets=model.targets[:0], target_urls=[])
    with pytest.raises(ModelError, match="'terms' doesn't fit"):
        storage.from_files(storage.to_files(small), "here")


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / storage.MANIFEST).write_text(json.dumps({"format": storage.FORMAT + 1}))
    with pytest.raises(ModelError, match="Upgrade"):
        asyncio.run(load_model(folder))


def test_saving_never_overwrites_what_is_not_a_model(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(SettingsError, match="not a model"):
        storage.write_folder({"README.md": b"card"}, tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


VALUES = {"a.dense": np.arange(6, dtype=np.uint16), "sparse": csr_array(np.eye(3, 5)), "names": ["é", ["b", 1]]}


@pytest.mark.parametrize("compress", [True, False])
def test_arrays_sparse_arrays_and_lists_come_back_as_they_were(compress):
    loaded = load_arrays(dump_arrays(VALUES, compress=compress))
    assert list(loaded) == list(VALUES)
    np.testing.assert_array_equal(loaded["a.dense"], VALUES["a.dense"], strict=True)
    np.testing.assert_array_equal(loaded["sparse"].toarray(), np.eye(3, 5))
    assert loaded["names"] == VALUES["names"]


def test_a_truncated_archive_is_a_value_error():
    content = dump_arrays(VALUES)
    for length in range(0, len(content), 37):
        with pytest.raises(ValueError, match="can't be read"):
            load_arrays(content[:length])
