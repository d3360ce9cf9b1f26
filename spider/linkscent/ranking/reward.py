"""What a request earned the crawl: its page's score, times its novelty."""

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.ranking.links import PageFeatures

WASTED = -0.25  # the reward for a request that brought nothing new, below that of any new page
ALIKE, SAME = 0.75, 0.95  # the shares of terms in common between which a page's novelty falls to 0


def rewards(scores: Floats, novelty: Floats) -> Floats:
    """A repeat, as the pages of a calendar or soft 404s are, counts against its links."""
    return np.asarray(novelty * scores + (1 - novelty) * WASTED, np.float32)


def novelty(pages: PageFeatures, earlier: PageFeatures) -> Floats:
    signatures, sources = (np.concatenate([earlier[name], pages[name]]) for name in ("signature", "source"))
    agreement = np.zeros((2, len(pages), len(signatures)), np.uint8)
    for own, others in zip(pages["signature"].T, np.ascontiguousarray(signatures.T), strict=True):
        agreement += own[:, :, None] == others[:, None]
    # Against those that came before it, but not its own copy from before a refresh.
    agreement = np.tril(agreement.max(axis=0), len(earlier) - 1) * (pages["source"][:, None] != sources)
    similarity = agreement.max(axis=1, initial=0) / signatures.shape[-1]
    return np.asarray(np.clip((SAME - similarity) / (SAME - ALIKE), 0, 1), np.float32)
