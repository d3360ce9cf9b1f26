"""What a crawl looks for: a phrase as words, as target points and as vectors."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats, Ints, largest, unit_length, unit_rows
from linkscent.model.factor_model import Model
from linkscent.model.factor_space import link_values, transitions
from linkscent.ranking.hashes import BUCKETS, term_bucket
from linkscent.ranking.phrase import read_phrase, without_foreign_stop_words
from linkscent.ranking.weights import Weights, bundled_weights
from linkscent.ranking.zero_shot import AlternativeLabels
from linkscent.text.encoder import Encoder
from linkscent.text.tfidf import Vocabulary
from linkscent.text.tokens import any_form_of, matcher, term_of, terms, words

DISCOUNT = 0.8
MAX_TITLES, MAX_KEYWORDS = 50, 32
HUB_WORDS = "browse all categories and sections"
STAND_IN = "page"  # for a missing phrase, so that every array has its shape
CACHED_TERMS, CACHED_POINTS = 2**17, 4
RELATED_TERMS, RELATED_WEIGHT = 300, 0.15


class Keywords:
    """The terms of a few texts. One that the vocabulary lacks may be in another language, and matches in any form."""

    def __init__(self, texts: Sequence[str], vocabulary: Vocabulary, without: Iterable[str] = ()) -> None:
        self._vocabulary, left_out = vocabulary, set(without)
        keys = [{key: idf for key, idf in self._keys(text).items() if key not in left_out} for text in texts]
        self.idfs = dict([*{key: idf for one in keys for key, idf in one.items()}.items()][:MAX_KEYWORDS])
        # (texts, keywords): the idf of each keyword that a text has
        self.matrix = np.array([[one.get(key, 0) for key in self.idfs] for one in keys], np.float32)
        self._directions = unit_length(self.matrix.reshape(len(texts), len(self.idfs)))
        self._key_of, self._idf = matcher(self.idfs), np.array([*self.idfs.values()], np.float32)

    def _keys(self, text: str) -> dict[str, float]:
        known, found = self._vocabulary.index, terms(text)
        if not all(term in known for term in found):
            found = terms(without_foreign_stop_words(text)) or found
        return {term if term in known else any_form_of(term): self._vocabulary.idf_of(term) for term in found}

    def occur_in(self, text: Iterable[str]) -> bool:
        return bool(self.idfs) and not self.idfs.keys().isdisjoint(map(self._key_of, text) if self._key_of else text)

    def counts(self, counts: Mapping[str, int]) -> Floats:
        """(keywords,), from the counts of a text's terms."""
        if self._key_of:
            by_key = Counter[str]()
            for term, count in counts.items():
                if (key := self._key_of(term)) in self.idfs:
                    by_key[key] += count
            counts = by_key
        return np.array([counts.get(key, 0) for key in self.idfs], np.float32)

    def cosine(self, counts: Floats, length: float) -> float:
        """The best tf-idf cosine of any of the texts with one that has these counts, and a vector of that length."""
        return min(float((self._directions @ (np.log1p(counts) * self._idf)).max()) / max(length, 1e-9), 1)

    def coverage(self, presence: NDArray[np.floating], idfs: Floats | float = 1) -> Floats:
        """For (rows, keywords) from 0 to 1, the greatest share of any one text's weight that each row has."""
        return np.asarray((presence @ unit_rows(self.matrix * idfs).T).max(axis=-1), np.float32)


class Query:
    def __init__(
        self,
        phrase: str | None,
        model: Model,
        encoder: Encoder | None = None,
        titles: Sequence[str] = (),
        listings: bool = False,
        weights: Weights | None = None,
    ) -> None:
        """`titles` are those of pages like the wanted ones. With `listings`, a list of links can be a result.

        Without a phrase, the encoder finds no text nearer to the query than another.
        """
        self.phrase, self.model, self.encoder = phrase or "", model, encoder
        self.weights = weights or bundled_weights()
        self.parsed = read_phrase(STAND_IN if phrase is None else phrase)
        self.wants_listings = listings or self.parsed.asks_for_listings
        texts, known = [self.parsed.topic, *self.parsed.parts], model.vocabulary.index
        self.keywords = Keywords(texts, model.vocabulary)
        self.exclusions = Keywords(self.parsed.exclusions, model.vocabulary, without=self.keywords.idfs)
        self.unknown_words = [it for it in dict.fromkeys(words(texts[0])) if term_of(it) and term_of(it) not in known]
        # A point stands for only this share of its text, and is trusted that far.
        self._known_shares = unit_length(self.keywords.matrix) ** 2 @ [key in known for key in self.keywords.idfs]
        self._points = model.fold_in(map(terms, texts))
        self.point, self.known_share = self._points[0], float(self._known_shares[0])
        self.vectors = self.encode(texts, alone=True) * (phrase is not None)
        self.hub_vector = self.encode([HUB_WORDS], alone=True)[0]
        self.titles = [title[:100] for title in titles if title][:MAX_TITLES]
        self.title_vectors = self.encode(self.titles, alone=True)
        # Estimates can tell what is far from a phrase, but not what is unlike the examples.
        self.estimator = encoder if encoder and encoder.can_estimate and phrase and not self.titles else None
        self._code_of = lru_cache(CACHED_TERMS)(lambda term: known.get(term, -1) * BUCKETS + term_bucket(term))

    @property
    def dimensions(self) -> int:
        return int(self.vectors.shape[1])

    def encode(self, texts: Sequence[str], alone: bool = False) -> Floats:
        """With no encoder, vectors of no dimensions, so that every product with them is 0."""
        return self.encoder.encode(texts, alone) if self.encoder else np.zeros((len(texts), 0), np.float32)

    def cosines(self, vectors: Floats) -> Floats:
        """Halfway between the cosine with the whole phrase and that with its nearest part."""
        cosines = vectors @ self.vectors.T
        return np.asarray((cosines[:, 0] + cosines.max(axis=1)) / 2, np.float32)

    def margins(self, vectors: Floats) -> Floats:
        """How much nearer each vector is to the phrase than to what else it might be about."""
        cosines = self.cosines(vectors)
        return cosines - self._alternatives.competition(vectors) if self._alternatives else cosines

    @property
    def kind_share(self) -> float:
        """From 0 if the phrase names a subject, to 1 if it names a kind of page."""
        return self._alternatives.kind_share if self._alternatives else 0

    @cached_property
    def _alternatives(self) -> AlternativeLabels | None:
        return AlternativeLabels(self.encoder, self.vectors) if self.encoder and self.vectors.any() else None

    def closeness(self, points: Floats) -> Floats:
        """To the nearest of the target points."""
        return np.asarray((np.sqrt(points) @ np.sqrt(self._points).T * self._known_shares).max(axis=1), np.float32)

    def columns_and_buckets(self, found: Sequence[str]) -> tuple[Ints, NDArray[np.uint32]]:
        """Each term's column in the model, or -1, and its bucket."""
        codes = np.fromiter(map(self._code_of, found), np.int64, len(found))
        return (codes // BUCKETS).astype(np.int32), (codes % BUCKETS).astype(np.uint32)

    def word_match(self, text: list[str]) -> float:
        """The root of the tf-idf cosine of a list of terms with the phrase. A first mention counts the most."""
        if not self.keywords.occur_in(text):
            return 0
        counts = Counter(text)
        length = float(np.linalg.norm(self.model.vocabulary.weights(counts)))
        return math.sqrt(self.keywords.cosine(self.keywords.counts(counts), length))

    def word_coverage(self, text: list[str]) -> float:
        """The share of the phrase, or of one of its parts, that a list of terms has."""
        if not self.keywords.occur_in(text):
            return 0
        return float(self.keywords.coverage(self.keywords.counts(dict.fromkeys(text, 1)).clip(max=1)))

    def exclusion(self, counts: Mapping[str, int]) -> float:
        """The count of the rarest term of the exclusion that a text has most of."""
        if not self.exclusions.occur_in(counts):
            return 0
        found = self.exclusions.counts(counts)
        return max(float(found[has].min()) for has in self.exclusions.matrix > 0 if has.any())

    @cached_property
    def passage_terms(self) -> dict[str, float]:
        """The phrase's terms, and with less weight those that its factors favour."""
        related = _related_terms(self.model, self.point.tobytes())
        favoured = {term: weight for term, it in related.items() if (weight := RELATED_WEIGHT * self.known_share * it)}
        own = dict(zip(self.keywords.idfs, unit_length(self.keywords.matrix[0]).tolist(), strict=True))
        return {term: round(weight, 3) for term, weight in (favoured | own).items()}

    @cached_property
    def link_values(self) -> Floats:
        return self.discounted_values(DISCOUNT)

    def discounted_values(self, discount: float) -> Floats:
        """The value of a link on each factor: greedy with no discount, the MDP with one."""
        return _scaled_link_values(self.model, self.point.tobytes(), discount)


# These two take most of the time that a run needs to start, and a process often has many runs for one phrase.


@lru_cache(CACHED_POINTS)
def _related_terms(model: Model, point: bytes) -> dict[str, float]:
    """Those that the point's factors favour, with weights up to 1."""
    target = np.frombuffer(point, np.float32)
    probabilities, usual = (model.terms @ it for it in (target, unit_rows(np.ones_like(target))))
    lift = probabilities * np.log(np.maximum(probabilities / usual, 1))
    related = largest(lift, RELATED_TERMS)
    weights = np.sqrt(lift[related] / max(lift.max(), 1e-30)).tolist()
    return {model.vocabulary.terms[at]: weight for at, weight in zip(related, weights, strict=True)}


@lru_cache(CACHED_POINTS)
def _scaled_link_values(model: Model, point: bytes, discount: float) -> Floats:
    """From 0 for the worst factor to 1 for the best, so that a factor lost in packing counts as the worst."""
    values = link_values(transitions(model.flow), model.sample, np.frombuffer(point, np.float32), discount)
    return np.asarray((values - values.min()) / max(np.ptp(values), 1e-9), np.float32)
