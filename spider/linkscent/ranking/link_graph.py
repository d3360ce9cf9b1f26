"""The links of a set of pages, as sparse matrices."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse
from linkscent.ranking.links import PageFeatures


class LinkGraph:
    """A column is a URL that a page has or links to. The last column stands for any other URL, and is empty."""

    def __init__(self, pages: PageFeatures) -> None:
        cited = pages["cited"]
        rows, places = np.nonzero((cited > 0) & (cited != pages["url"][:, None]))
        self._urls, columns = np.unique(np.append(cited[rows, places], pages["url"]), return_inverse=True)
        columns, self.own = columns[: len(rows)], columns[len(rows) :]  # each page's own column
        shape, in_content = (len(pages), len(self._urls) + 1), places < pages["content_links"][rows]
        self.all = _ones(rows, columns, shape)
        self.content = _ones(rows[in_content], columns[in_content], shape)
        self.sizes: Floats = pages["content_links"].astype(np.float32)
        # How much each page says by one link: more if it is a list, and if it has few.
        self.weights: Floats = (pages["link_share"] + 0.05) * 60 / (self.sizes + 30)

    def columns(self, urls: NDArray[np.uint32]) -> Ints:
        """From the hashes of URLs."""
        places = np.searchsorted(self._urls, urls)
        return np.where(np.append(self._urls, np.uint32(0))[places] == urls, places, len(self._urls)).astype(np.int32)

    def endorsements(self, values: Floats) -> Floats:
        """For each column, the weighted mean value of the pages that link to it in their content, shrunk toward 0."""
        return np.asarray((self.weights * values) @ self.content / (self.weights @ self.content + 0.5), np.float32)

    def best_source(self, values: Floats) -> Floats:
        """For each column, the greatest value of those pages, or 0."""
        best = np.zeros(self.content.shape[1], np.float32)
        np.maximum.at(best, self.content.indices, np.repeat(values.astype(np.float32), np.diff(self.content.indptr)))
        return best


def _ones(rows: NDArray[np.intp], columns: NDArray[np.intp], shape: tuple[int, int]) -> Sparse:
    ends = np.append(0, np.bincount(rows, minlength=shape[0]).cumsum())
    return csr_array((np.ones(len(rows), np.float32), columns, ends), shape)
