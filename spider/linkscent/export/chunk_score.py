"""How far a passage is on a crawl's topic, by its own words and the terms that the crawl stored for its topic."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from linkscent.corpus.models import bundled_model
from linkscent.text.tokens import matcher, term_counts

WEIGHTS = np.array([-3.0, 8, 2])


class ChunkScorer:
    """`cues` has the weight of each of the topic's terms."""

    def __init__(self, cues: Mapping[str, float]) -> None:
        self._cues, self._key_of = cues, matcher(cues) or str
        self._length = math.hypot(*cues.values())

    def score(self, text: str, headings: str) -> float:
        return float(expit(WEIGHTS @ self.features(text, headings)))

    def features(self, text: str, headings: str) -> list[float]:
        return [1, self._match(text), self._match(headings)]

    def _match(self, text: str) -> float:
        counts = Counter[str]()
        for term, count in term_counts(text).items():
            counts[self._key_of(term)] += count
        weights = bundled_model().vocabulary.weights(counts)
        product = weights @ [self._cues.get(key, 0) for key in counts]
        return math.sqrt(product / max(float(np.linalg.norm(weights)) * self._length, 1e-9))
