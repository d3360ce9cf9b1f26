"""A fitted model: a thin holder over the numerical functions."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from linkscent.core.arrays import Floats
from linkscent.learn.em import fold_in
from linkscent.learn.flow import Sample
from linkscent.learn.wording import distinctive_words
from linkscent.text.tokens import terms
from linkscent.text.vocabulary import Vocabulary

# Run to the end, EM puts a few words on a single factor. Stopping early keeps their other senses.
SHORT_TEXT_ITERATIONS = 3
PAGE_ITERATIONS = 10


@dataclass(frozen=True)
class Model:
    vocabulary: Vocabulary
    terms: Floats  # P(t|z), (terms, factors)
    target_urls: Sequence[str]
    targets: Floats  # P(c|z), (targets, factors)
    flow: Floats  # F, (factors, factors)
    sample: Sample
    facts: Mapping[str, object]  # how it was trained, for its card

    @property
    def factors(self) -> int:
        return int(self.terms.shape[1])

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.flow.tobytes() + self.terms[::16].tobytes()).hexdigest()[:16]

    def place(self, texts: Iterable[Iterable[str]], iterations: int = SHORT_TEXT_ITERATIONS) -> Floats:
        """The (texts, factors) points of lists of terms. A text with no known term gets zeros."""
        return fold_in(self.vocabulary.matrix(texts), self.terms, iterations)

    def target_point(self, phrase: str) -> Floats:
        """The mixture of factors most likely to produce the phrase; zeros if none of its words is known."""
        point: Floats = self.place([terms(phrase)])[0]
        return point

    def factor_words(self, count: int = 4) -> list[list[str]]:
        return distinctive_words(self.terms, self.vocabulary, count)
