"""Finds a corpus's quality phrases: frequent, concordant, informative and complete."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from linkscent.core.arrays import Floats, largest
from linkscent.keyphrases.mentions import BREAK, MAX_WORDS, Finder, key_of, tokenise
from linkscent.text.tokens import STOP_WORDS, UNSPACED
from linkscent.text.word_forms import LITTLE_WORDS

MAX_PHRASES, TOKENS_A_PHRASE, LEAST_ROOM = 5000, 150, 30
LEAST_QUALITY = 0.02
NAME_BONUS = 2.5  # in log odds, for a title or an anchor of the corpus
SPELLINGS_SEEN = 25
# Log odds, set by judgement from logistic regressions of which phrases are the titles of an encyclopaedia's articles.
WEIGHTS = {
    "bias": -8.5,
    "pages": 0.9,
    "commonness": -0.7,
    "burstiness": 3.5,
    "one_word": 0.8,
    "concordance": 2.6,
    "inner_stop_word": -1,
    "clause": -8,
    "words_past_two": -0.7,
    "starts_clean": 1.2,
    "ends_clean": 1.2,
    "part_of_longer": -2.2,
    "after_article": 0.6,
    "capitalised": 0.7,
    "verb_ending": -0.9,
}
_BEFORE_NOUNS = ("the", "a", "an", "of", "in", "and", "its")
_WITHIN_NAMES = frozenset({"of", "the", "and", "for", "in", "s"})
_VERB_ENDING = re.compile(r"(?:ed|ly|ing|est)$")
_UNSPACED = re.compile(f"[{UNSPACED}]")

Places = NDArray[np.intp]


class Candidates(NamedTuple):
    keys: list[str]
    spellings: list[str]
    features: Floats  # (candidates, WEIGHTS)


class Phrase(NamedTuple):
    key: str
    spelling: str
    quality: float


def mine(texts: Sequence[str], names: Collection[str]) -> list[Phrase]:
    """The best first. Each is counted again once the text is cut into phrases, and dropped if it is then rare."""
    corpus = Corpus(texts)
    keys, spellings, features = corpus.candidates()
    named = set(map(key_of, names))
    quality = expit(features @ np.array(list(WEIGHTS.values())) + [NAME_BONUS * (key in named) for key in keys])
    room = min(MAX_PHRASES, max(LEAST_ROOM, len(corpus.tokens) // TOKENS_A_PHRASE))
    best = largest(quality * (quality >= LEAST_QUALITY), 2 * room)
    finder, pages = Finder({keys[at]: at for at in best}), Counter[int]()
    for found in corpus.stems_of_texts:
        pages.update(set(finder.mentions(found)))
    kept = [at for at in best if pages[at] >= corpus.least_pages][:room]
    return [Phrase(keys[at], spellings[at], float(quality[at])) for at in kept]


class Corpus:
    """All the texts as one array of token numbers, with a break between them."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.least_pages = 1 if len(texts) < 4 else 2 if len(texts) < 500 else 4
        self.stems_of_texts: list[list[str]] = []
        self._texts, numbers = texts, {BREAK: 0}
        tokens, spans, owners = [np.zeros(1, np.intp)], [np.zeros((1, 2), np.intp)], [np.zeros(1, np.intp)]
        for owner, text in enumerate(texts):
            found = tokenise(f"{text}.")
            self.stems_of_texts.append(found.stems)
            tokens.append(np.array([numbers.setdefault(stem, len(numbers)) for stem in found.stems], np.intp))
            spans.append(np.array(found.spans, np.intp))
            owners.append(np.full(len(found.stems), owner))
        self.tokens, self._spans, self._owners = np.concatenate(tokens), np.concatenate(spans), np.concatenate(owners)
        self._stems = list(numbers)
        is_filler = np.array([it in STOP_WORDS or it in LITTLE_WORDS or it.isdigit() or not it for it in self._stems])
        self._filler = is_filler[self.tokens]
        self._verbal = np.isin(self.tokens, [numbers.get(word, -1) for word in STOP_WORDS - _WITHIN_NAMES])
        self._article = np.isin(self.tokens, [numbers.get(word, -1) for word in _BEFORE_NOUNS])

    def candidates(self) -> Candidates:
        levels = list(self._levels())
        # For each length, how often the phrase that starts at each place occurs.
        uses = np.zeros((len(levels) + 2, len(self.tokens) + 1), np.float32)
        for length, (places, groups) in enumerate(levels, 1):
            uses[length, places] = np.bincount(groups)[groups]
        keys: list[str] = []
        spellings: list[str] = []
        rows = [np.zeros((0, len(WEIGHTS)), np.float32)]
        for length, (places, groups) in enumerate(levels[:MAX_WORDS], 1):
            whole = ~self._filler[places] & ~self._filler[places + length - 1]
            order = np.argsort(groups[whole], kind="stable")
            places, groups = places[whole][order], np.unique(groups[whole][order], return_inverse=True)[1]
            if len(places):
                occurrences = np.split(places, np.flatnonzero(np.diff(groups)) + 1)
                seen = [self._spellings(own, length) for own in occurrences]
                long_enough = np.array([len(it[0]) > (1 if _UNSPACED.match(it[0]) else 2) for it in seen])
                rows.append(self._features(places, groups, length, uses, seen)[long_enough])
                for at in np.flatnonzero(long_enough):
                    first = occurrences[at][0]
                    keys.append(" ".join(self._stems[token] for token in self.tokens[first : first + length]))
                    spellings.append(seen[at][0])
        return Candidates(keys, spellings, np.vstack(rows))

    def _levels(self) -> Iterator[tuple[Places, Places]]:
        """For each length, where frequent phrases start, and which each is. A frequent one's beginning is frequent."""
        places, groups = np.arange(len(self.tokens) - 1), np.zeros(len(self.tokens) - 1, np.intp)
        for length in range(1, MAX_WORDS + 2):
            last = self.tokens[places + length - 1]
            places, groups = places[last > 0], (groups * len(self._stems) + last)[last > 0]
            groups = np.unique(groups, return_inverse=True)[1]
            often = (self._pages(places, groups) >= self.least_pages) & (np.bincount(groups) >= 2)
            places, groups = places[often[groups]], groups[often[groups]]
            yield places, groups

    def _pages(self, places: Places, groups: Places) -> Places:
        return np.bincount(np.unique(groups * len(self._texts) + self._owners[places]) // len(self._texts))

    def _spellings(self, places: Places, length: int) -> tuple[str, float]:
        """The usual spelling, and the share of capitalised ones. A sentence's start says nothing of either."""
        inside = places[self.tokens[places - 1] > 0]
        sample = inside if len(inside) else places
        found: defaultdict[str, int] = defaultdict(int)
        for at in sample[:: 1 + len(sample) // SPELLINGS_SEEN].tolist():
            text = self._texts[self._owners[at]][self._spans[at, 0] : self._spans[at + length - 1, 1]]
            found[" ".join(text.split())] += 1
        capitals = sum(count for text, count in found.items() if text[0].isupper() and text.split()[-1][0].isupper())
        return max(found, key=found.__getitem__), capitals / sum(found.values()) * bool(len(inside))

    def _features(
        self, places: Places, groups: Places, length: int, uses: Floats, seen: Sequence[tuple[str, float]]
    ) -> Floats:
        counts, pages = np.bincount(groups), self._pages(places, groups)
        firsts = places[np.unique(groups, return_index=True)[1]]

        def share(flags: NDArray[np.bool_]) -> NDArray[np.float64]:
            return np.bincount(groups, flags) / counts

        pairs, times = np.unique(groups * len(self._texts) + self._owners[places], return_counts=True)
        longer = np.zeros(len(counts))
        np.maximum.at(longer, groups, uses[length + 1, places] * ~self._filler[places + length])
        np.maximum.at(longer, groups, uses[length + 1, places - 1] * ~self._filler[places - 1])
        # Normalised pointwise mutual information, at the split where the parts best explain the whole.
        splits = [uses[cut, firsts] * uses[length - cut, firsts + cut] for cut in range(1, length)]
        size = len(self.tokens)
        concordance = np.log(counts * size / np.max(splits, axis=0)) / np.log(size / counts) if splits else 0
        inner = [self._filler[firsts + cut] for cut in range(1, length - 1)]
        columns = {
            "bias": 1,
            "pages": np.log(np.minimum(pages, 30)),
            "commonness": np.sqrt(pages / (len(self._texts) + 30)),
            "burstiness": np.bincount(pairs // len(self._texts), times > 1) / (pages + 1),
            "one_word": length == 1,
            "concordance": concordance,
            "inner_stop_word": np.any(inner, axis=0),
            "clause": np.any([self._verbal[firsts + cut] for cut in range(1, length - 1)], axis=0),
            "words_past_two": [max(len(spelling.split()) - 2, 0) for spelling, _ in seen],
            "starts_clean": share(self._filler[places - 1]),
            "ends_clean": share(self._filler[places + length]),
            "part_of_longer": longer / counts,
            "after_article": share(self._article[places - 1]),
            "capitalised": [capitals for _, capitals in seen],
            "verb_ending": [bool(_VERB_ENDING.search(spelling)) for spelling, _ in seen],
        }
        return np.column_stack([np.broadcast_to(columns[name], len(counts)) for name in WEIGHTS]).astype(np.float32)
