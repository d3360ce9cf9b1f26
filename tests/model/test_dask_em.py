import asyncio
import sys

import numpy as np
import pytest
from distributed import LocalCluster

from helpers import html, library, store_pages
from linkscent.api import SettingsError, load_model, train
from linkscent.model import dask_em


def test_training_on_process_workers_equals_training_here(db, tmp_path):
    store_pages(db, library() | {"/bare": html("", "owl yeast"), "/empty": html("", "", ["/birds/0"])})
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": None}
    with LocalCluster(
        n_workers=2, threads_per_worker=2, processes=True, scheduler_kwargs={"dashboard": False}, **addresses
    ) as cluster:
        asyncio.run(train(db=db, out=tmp_path / "there", factors=4, iterations=12, scheduler=cluster.scheduler_address))
    asyncio.run(train(db=db, out=tmp_path / "here", factors=4, iterations=12))
    here, there = (asyncio.run(load_model(tmp_path / name)) for name in ("here", "there"))
    for part in ("terms", "targets", "flow"):
        np.testing.assert_allclose(getattr(there, part), getattr(here, part), rtol=1e-3, atol=1e-6)


def test_a_missing_scheduler_or_extra_is_named(db, tmp_path, serve, monkeypatch):
    (closed := serve({})).close()
    monkeypatch.setattr(dask_em, "CONNECT_SECONDS", 0.1)
    with pytest.raises(SettingsError, match="No Dask scheduler answers"):
        asyncio.run(train(db=db, out=tmp_path / "model", scheduler=f"127.0.0.1:{closed.port}"))
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SettingsError, match=r"\[dask\]"):
        asyncio.run(train(db=db, out=tmp_path / "model", scheduler="127.0.0.1:1"))
