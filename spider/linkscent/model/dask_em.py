"""The joint EM on a Dask cluster. Each shard of pages stays on a worker, and only sums over its pages travel."""

import importlib.util
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from linkscent.core.arrays import Floats, Sparse
from linkscent.core.errors import ModelError, SettingsError
from linkscent.model.em import ByFeature, Factors, Iterating, Mapper, aligned_copy, content_shares, new_points, raise_to
from linkscent.model.kernels import FLOOR, aligned_zeros, expected_counts

CONNECT_SECONDS, WORKER_SECONDS = 10, 30


class _Shard(NamedTuple):
    sides: tuple[ByFeature, ByFeature]
    content_share: Floats


def _step(shard: _Shard, points: Floats, features: list[Floats], temper: float, measure: bool) -> tuple[Floats, Any]:
    """The shard's new points; and for its words and its links, the sums for P(f|z) and the log-likelihood."""
    points, counts, sums = aligned_copy(points), [], []
    raise_to(points, np.float32(temper))
    for side, given in zip(shard.sides, features, strict=True):
        own, by_page = np.array(given), aligned_zeros(*points.shape)
        sums.append((own, expected_counts(side.starts, side.pages, side.weights, own, points, by_page, measure)))
        counts.append(points * by_page)
    return new_points(shard.content_share, *counts), sums


class ShardedEM(Iterating):
    def __init__(
        self, client: Any, content: Sparse, links: Sparse, start: Factors, alpha: float, temper: float
    ) -> None:
        self._client, self._alpha, self._temper, self._pages = client, alpha, temper, content.shape[0]
        self._features = [aligned_copy(start.terms), aligned_copy(start.targets)]
        count = min(sum(client.nthreads().values()), self._pages)
        work = content.indptr + links.indptr + np.arange(self._pages + 1)
        self._shards, self._points = [], []
        for first, end in pairwise(np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))):
            sides = ByFeature.of(content[first:end]), ByFeature.of(links[first:end])
            self._shards.append(_Shard(sides, content_shares(*sides, alpha)))
            self._points.append(start.pages[first:end])
        workers = [name for name, threads in client.nthreads().items() for _ in range(threads)]
        self._homes = workers[: len(self._shards)]
        self._shards, self._points = (
            [client.scatter([part], [home], hash=False)[0] for part, home in zip(parts, self._homes, strict=True)]
            for parts in (self._shards, self._points)
        )

    @property
    def factors(self) -> Factors:
        return Factors(self._features[0], self._features[1], np.vstack(self._client.gather(self._points)))

    def _step(self, _: Mapper, measure: bool) -> float:
        client = self._client
        for features in self._features:
            raise_to(features, np.float32(self._temper))
        [shared] = client.scatter([self._features], broadcast=True, hash=False)
        step = partial(client.submit, _step, allow_other_workers=True, pure=False)
        results = [
            step(shard, points, shared, self._temper, measure, workers=[home])
            for shard, points, home in zip(self._shards, self._points, self._homes, strict=True)
        ]
        self._points = [client.submit(getitem, result, 0) for result in results]
        totals, fits = [np.zeros_like(features) for features in self._features], np.zeros(2)
        for future in [client.submit(getitem, result, 1) for result in results]:
            for side, (sums, likelihood) in enumerate(future.result()):
                totals[side] += sums
                fits[side] += likelihood
        self._features = [
            np.maximum(it / np.maximum(it.sum(axis=0, dtype=float), FLOOR).astype(np.float32), FLOOR) for it in totals
        ]
        return float(fits @ [self._alpha, 1 - self._alpha] / self._pages)


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address, once it has a worker."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise SettingsError(
            "--scheduler needs Dask. Install linkscent with its extra: pip install '.[dask]'."
        ) from None

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise SettingsError(f"No Dask scheduler answers at {address}. Write it like tcp://10.0.0.5:8786.") from error
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
            if not all(client.run(importlib.util.find_spec, "linkscent").values()):
                raise SettingsError(f"A worker of {address} lacks linkscent. Install the same version on each.")
            yield client
        except TimeoutError:
            raise SettingsError(f"The Dask scheduler at {address} has no workers.") from None
        except (KilledWorker, CancelledError, OSError) as error:
            raise ModelError(f"The cluster at {address} lost a worker or its scheduler. Train again.") from error
