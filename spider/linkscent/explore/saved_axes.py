"""LSI's (terms, latent axes) matrix in a database. It is half of the index, and a search reads only a few rows."""

import math
from dataclasses import dataclass

import numpy as np

from linkscent.core.arrays import Floats, Sparse
from linkscent.model.storage import dump_arrays, load_arrays
from linkscent.store import Store

TERMS_PER_FILE = 1024


def axes_files(axes: Floats) -> dict[str, bytes]:
    parts = np.split(axes, range(TERMS_PER_FILE, len(axes), TERMS_PER_FILE))
    return {f"axes{number}.npz": dump_arrays({"rows": rows}, compress=False) for number, rows in enumerate(parts)}


@dataclass(frozen=True)
class SavedAxes:
    """It reads from `index` when it is asked, so it is good only within one transaction."""

    index: Store
    shape: tuple[int, int]

    async def whole(self) -> Floats:
        return np.concatenate([await self._part(number) for number in range(math.ceil(self.shape[0] / TERMS_PER_FILE))])

    async def project(self, words: Sparse) -> Floats:
        """Return the coordinates of a query's (1, terms) weights."""
        numbers, places = np.divmod(words.indices, TERMS_PER_FILE)
        rows = np.empty((words.nnz, self.shape[1]), np.float32)
        for number in set(numbers.tolist()):
            rows[numbers == number] = (await self._part(number))[places[numbers == number]]
        return np.asarray((words[:, words.indices] @ rows)[0], np.float32)

    async def _part(self, number: int) -> Floats:
        rows: Floats = load_arrays(await self.index.models.file("collection", f"axes{number}.npz"))["rows"]
        return rows
