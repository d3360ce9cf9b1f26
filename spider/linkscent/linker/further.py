"""Candidates for further reading: the pages most likely to be referenced from a segment, named in it or not."""

from collections.abc import Collection, Mapping

import numpy as np

from linkscent.core.arrays import Floats, Ints, unit_rows
from linkscent.linker.evidence import Evidence, topic_evidence
from linkscent.linker.knowledge import Targets
from linkscent.linker.reading import Reading

SHORTLIST = 5  # from each of the two rankings
BATCH = 64


class Shortlister:
    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        # P(c|z), by an M step over the citing segments. A page also cites itself, so that none is left out.
        self._cited = unit_rows((targets.cited_from + targets.points).T)

    def __call__(
        self, reading: Reading, excluded: Collection[int], citing: Mapping[int, Floats]
    ) -> tuple[Ints, Ints, Evidence]:
        """Segments, pages, and the evidence for each pair. `citing` is as for `link_evidence`."""
        pairs = []
        for first in range(0, len(reading.starts), BATCH):
            points = reading.points[first : first + BATCH]
            referenced = points @ self._cited
            for page, point in citing.items():
                total = self._targets.cited_from[page] + self._targets.points[page]
                referenced[:, page] = points @ (self._cited[:, page] * (1 - point / np.maximum(total, 1e-9)))
            for scores in (referenced, (reading.words[first : first + BATCH] @ self._targets.by_word).toarray()):
                scores[:, list(excluded)] = 0
                best = np.argpartition(-scores, min(SHORTLIST, scores.shape[1]) - 1, axis=1)[:, :SHORTLIST]
                rows, ranks = np.nonzero(np.take_along_axis(scores, best, axis=1) > 0)
                pairs.append(np.column_stack([first + rows, best[rows, ranks]]))
        segments, pages = np.unique(np.concatenate(pairs), axis=0).astype(np.int32).T
        return segments, pages, topic_evidence(self._targets, reading, pages, segments, citing) if len(pages) else {}
