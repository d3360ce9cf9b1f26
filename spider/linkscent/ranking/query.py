"""What a crawl looks for: a phrase as words, as a target point and as a vector."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats, Ints
from linkscent.core.errors import SettingsError
from linkscent.model.factor_model import Model
from linkscent.model.factor_space import link_values, transitions
from linkscent.ranking.hashes import BUCKETS, term_bucket
from linkscent.text.encoder import Encoder
from linkscent.text.tokens import FOREIGN_STOP_WORDS, any_form_of, matcher, term_of, terms, words

DISCOUNT = 0.8
MAX_TITLES = 50
HUB_WORDS = "browse all categories and sections"
CACHED_TERMS = 2**17
RELATED_TERMS, RELATED_WEIGHT = 300, 0.15


def phrase_terms(phrase: str) -> list[str]:
    if not phrase:
        raise SettingsError('The phrase is empty. Say what to look for, such as "birds of prey".')
    if found := terms(phrase):
        return found
    raise SettingsError(f"The phrase '{phrase}' has only stop words or punctuation. Add a word that names the topic.")


class Query:
    def __init__(self, phrase: str, model: Model, encoder: Encoder | None = None, titles: Sequence[str] = ()) -> None:
        """`titles` are those of pages like the wanted ones."""
        self.phrase, self.model, self.encoder = phrase, model, encoder
        self.point = model.target_point(phrase)
        self.vector = self.encode([phrase])[0]
        self.hub_vector = self.encode([HUB_WORDS])[0]
        self.titles = [title[:100] for title in titles if title][:MAX_TITLES]
        self.title_vectors = self.encode(self.titles)
        column_of = model.vocabulary.index.get
        self._code_of = lru_cache(CACHED_TERMS)(lambda term: column_of(term, -1) * BUCKETS + term_bucket(term))
        known, found = model.vocabulary.index, phrase_terms(phrase)
        if not all(term in known for term in found):  # it may be in another language
            found = terms(" ".join(word for word in words(phrase) if word not in FOREIGN_STOP_WORDS)) or found
        idfs = {term if term in known else any_form_of(term): model.vocabulary.idf_of(term) for term in found}
        length = math.hypot(*idfs.values())
        self._weights = {term: idf / length for term, idf in idfs.items()}
        self._key_of, unknown = matcher(idfs), set(found) - known.keys()
        self.unknown_words = [word for word in dict.fromkeys(words(phrase)) if term_of(word) in unknown]
        # The point stands for only this share of the phrase, and is trusted that far.
        self.known_share = sum(weight**2 for term, weight in self._weights.items() if term in known)

    def encode(self, texts: Sequence[str]) -> Floats:
        """With no encoder, vectors of no dimensions, so that every product with them is 0."""
        return self.encoder.encode(texts) if self.encoder else np.zeros((len(texts), 0), np.float32)

    def columns_and_buckets(self, found: Sequence[str]) -> tuple[Ints, NDArray[np.uint32]]:
        """Each term's column in the model, or -1, and its bucket."""
        codes = np.fromiter(map(self._code_of, found), np.int64, len(found))
        return (codes // BUCKETS).astype(np.int32), (codes % BUCKETS).astype(np.uint32)

    def word_match(self, text: list[str]) -> float:
        """The root of the tf-idf cosine of a list of terms with the phrase. A first mention counts the most."""
        if self._weights.keys().isdisjoint(map(self._key_of, text) if self._key_of else text):
            return 0
        counts = Counter(text)
        return self.counted_match(counts, float(np.linalg.norm(self.model.vocabulary.weights(counts))))

    def counted_match(self, counts: Mapping[str, int], length: float) -> float:
        """The same for counts of terms, given the length of their tf-idf vector."""
        matches = Counter[str]()
        for term in counts if self._key_of else [term for term in self._weights if term in counts]:
            if (key := self._key_of(term) if self._key_of else term) in self._weights:
                matches[key] += counts[term]
        overlap = float(self.model.vocabulary.weights(matches) @ [self._weights[term] for term in matches])
        return math.sqrt(min(overlap / length, 1)) if overlap else 0

    @cached_property
    def passage_terms(self) -> dict[str, float]:
        """The phrase's terms, and with less weight those that its factors favour."""
        probabilities = self.model.terms @ self.point
        lift = probabilities * np.log(np.maximum(probabilities / self.model.terms.mean(axis=1), 1))
        related = np.argsort(-lift)[:RELATED_TERMS]
        weights = RELATED_WEIGHT * self.known_share * np.sqrt(lift[related] / max(lift.max(), 1e-30))
        favoured = {self.model.vocabulary.terms[at]: float(it) for at, it in zip(related, weights, strict=True) if it}
        return {term: round(weight, 3) for term, weight in (favoured | self._weights).items()}

    @cached_property
    def link_values(self) -> Floats:
        return self.discounted_values(DISCOUNT)

    def discounted_values(self, discount: float) -> Floats:
        """The value of a link on each factor: greedy with no discount, the MDP with one."""
        values = link_values(transitions(self.model.flow), self.model.sample, self.point, discount)
        # From 0 for the worst factor to 1 for the best, so that a factor lost in packing counts as the worst.
        return np.asarray((values - values.min()) / max(np.ptp(values), 1e-9), np.float32)
