"""What a crawl looks for: a phrase's target point and its words, and how well a text fits them."""

import math
from collections import Counter

from linkscent.core.arrays import Floats
from linkscent.core.crawling import Relevance
from linkscent.core.errors import SettingsError
from linkscent.learn.model import Model
from linkscent.learn.points import closeness
from linkscent.text.tokens import term_of, terms, words

# A page scores 0.5 when closeness + WORD_WEIGHT x cosine reaches the first bar, or, for words that the model
# doesn't know, when the cosine alone reaches the second. docs/model.md says where they come from.
WORD_WEIGHT = 3.0
BLENDED_BAR = 0.68
WORDS_BAR = 0.045


def phrase_terms(phrase: str) -> list[str]:
    if not phrase:
        raise SettingsError('The phrase is empty. Say what to look for, such as "birds of prey".')
    if found := terms(phrase):
        return found
    raise SettingsError(f"The phrase '{phrase}' has only stop words or punctuation. Add a word that names the topic.")


class Topic:
    def __init__(self, phrase: str, model: Model) -> None:
        self.model = model
        self.point = model.target_point(phrase)
        self._rarity = model.vocabulary.rarity
        rarities = {term: self._rarity(term) for term in phrase_terms(phrase)}
        length = math.hypot(*rarities.values())
        self._weights = {term: rarity / length for term, rarity in rarities.items()}
        unknown = rarities.keys() - model.vocabulary.index.keys()
        self.unknown_words = [word for word in dict.fromkeys(words(phrase)) if term_of(word) in unknown]
        # The point stands for only this share of the phrase, and is trusted that far.
        self.known_share = sum(weight**2 for term, weight in self._weights.items() if term not in unknown)

    def word_match(self, text: list[str]) -> float:
        """The tf-idf cosine of a list of terms with the phrase."""
        if self._weights.keys().isdisjoint(text):
            return 0
        weights = {term: math.log1p(count) * self._rarity(term) for term, count in Counter(text).items()}
        overlap = sum(weight * weights.get(term, 0) for term, weight in self._weights.items())
        return overlap / math.hypot(*weights.values())

    def relevance(self, text: list[str], point: Floats) -> Relevance:
        topic, cosine = float(closeness(point, self.point)), self.word_match(text)
        blended = (topic + WORD_WEIGHT * cosine) / BLENDED_BAR
        strength = self.known_share * blended + (1 - self.known_share) * cosine / WORDS_BAR
        return Relevance(strength**3 / (1 + strength**3), topic, cosine)
