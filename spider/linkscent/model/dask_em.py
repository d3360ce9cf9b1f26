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
from linkscent.model.em import (
    BaseEM,
    Factors,
    FeatureColumns,
    Mapper,
    aligned_copy,
    content_shares,
    new_points,
    raise_to,
)
from linkscent.model.kernels import FLOOR, aligned_zeros, expected_counts

CONNECT_SECONDS, WORKER_SECONDS = 10, 30


class _Shard(NamedTuple):
    sides: tuple[FeatureColumns, FeatureColumns]
    content_share: Floats


def _step(shard: _Shard, points: Floats, features: list[Floats], temper: float, measure: bool) -> tuple[Floats, Any]:
    """The shard's new points; and for its words and its links, the sums for P(f|z) and the log-likelihood."""
    points = aligned_copy(points)
    counts, sums = [], []
    raise_to(points, np.float32(temper))
    for side, given in zip(shard.sides, features, strict=True):
        feature_sums, by_page = np.array(given), aligned_zeros(*points.shape)
        likelihood = expected_counts(side.starts, side.pages, side.weights, feature_sums, points, by_page, measure)
        sums.append((feature_sums, likelihood))
        counts.append(points * by_page)
    return new_points(shard.content_share, *counts), sums


class ShardedEM(BaseEM):
    def __init__(
        self, client: Any, content: Sparse, links: Sparse, start: Factors, alpha: float, temper: float
    ) -> None:
        self._client, self._alpha, self._temper, self._pages = client, alpha, temper, content.shape[0]
        self._features = [aligned_copy(start.terms), aligned_copy(start.targets)]
        workers = [name for name, threads in client.nthreads().items() for _ in range(threads)]
        count = min(len(workers), self._pages)
        work = content.indptr + links.indptr + np.arange(self._pages + 1)
        shards, points = [], []
        for first, end in pairwise(np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))):
            sides = FeatureColumns.of(content[first:end]), FeatureColumns.of(links[first:end])
            shards.append(_Shard(sides, content_shares(*sides, alpha)))
            points.append(start.pages[first:end])
        self._workers = workers[: len(shards)]
        self._shards, self._points = self._scatter(shards), self._scatter(points)

    def _scatter(self, parts: list[Any]) -> list[Any]:
        pairs = zip(parts, self._workers, strict=True)
        return [self._client.scatter([part], [worker], hash=False)[0] for part, worker in pairs]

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
            step(shard, points, shared, self._temper, measure, workers=[worker])
            for shard, points, worker in zip(self._shards, self._points, self._workers, strict=True)
        ]
        self._points = [client.submit(getitem, result, 0) for result in results]
        totals, likelihoods = [np.zeros_like(features) for features in self._features], np.zeros(2)
        for future in [client.submit(getitem, result, 1) for result in results]:
            for side, (sums, likelihood) in enumerate(future.result()):
                totals[side] += sums
                likelihoods[side] += likelihood
        self._features = [
            np.maximum(total / np.maximum(total.sum(axis=0, dtype=float), FLOOR).astype(np.float32), FLOOR)
            for total in totals
        ]
        return float(likelihoods @ [self._alpha, 1 - self._alpha] / self._pages)


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address, once it has a worker."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise SettingsError(
            "--scheduler needs linkscent's extra for Dask. In a clone: pip install '.[dask]'."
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
