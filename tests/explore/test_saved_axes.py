import asyncio

import numpy as np
import pytest
from scipy.sparse import csr_array

from linkscent.explore import saved_axes
from linkscent.store import Store


@pytest.mark.parametrize("terms", [1, 8, 9])
def test_axes_in_several_files_act_as_one_matrix(terms, tmp_path, monkeypatch):
    monkeypatch.setattr(saved_axes, "TERMS_PER_FILE", 4)
    rng = np.random.default_rng(0)
    axes = rng.random((terms, 3), np.float32)

    async def check():
        async with Store(tmp_path / "axes.db", write=True) as store, store.transaction():
            await store.models.save("collection", saved_axes.axes_files(axes))
            saved = saved_axes.SavedAxes(store, axes.shape)
            np.testing.assert_array_equal(await saved.whole(), axes)
            for share in (0, 0.5, 1):
                words = csr_array(rng.random((1, terms), np.float32) * (rng.random(terms) < share))
                np.testing.assert_array_equal(await saved.project(words), (words @ axes)[0])

    asyncio.run(check())
