"""How far a passage is on a crawl's topic, by its own words and the terms that the crawl stored for that topic."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from linkscent.corpus.models import bundled_model
from linkscent.text.tokens import matcher, terms

# From benchmarks/chunks.py. Where the weighted matches sum to 1, on-topic and off-topic passages are found alike.
TEXT_WEIGHT, HEADING_WEIGHT = 10.4, 6.9


class ChunkScorer:
    """`cues` has the weight of each of the topic's terms."""

    def __init__(self, cues: Mapping[str, float]) -> None:
        self._vocabulary, self._key_of = bundled_model().vocabulary, matcher(cues) or str
        # Squared, or hundreds of loosely related terms would outweigh those of the phrase.
        length = math.hypot(*(weight**2 for weight in cues.values())) or 1
        self._cues = {term: weight**2 / length for term, weight in cues.items()}

    def score(self, text: str, heading: str) -> float:
        """0 without any of the topic's terms, and 0.5 where the weighted matches sum to 1."""
        return 1 - math.exp2(-TEXT_WEIGHT * self.match(text) - HEADING_WEIGHT * self.match(heading))

    def match(self, text: str) -> float:
        """The root of the tf-idf cosine with the cues, so that a first mention counts the most."""
        counts = Counter(map(self._key_of, terms(text)))
        weights = self._vocabulary.weights(counts)
        product = weights @ [self._cues.get(key, 0) for key in counts]
        return math.sqrt(product / max(float(np.linalg.norm(weights)), 1e-9))
