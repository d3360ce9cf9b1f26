"""Mines a corpus's quality phrases (frequent, concordant, informative and complete), and finds them in text."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import Doubles, Flags, Floats, Indices, largest
from linkscent.keyphrases.labels import is_label
from linkscent.text.tokens import CACHED_WORDS, LITTLE_WORDS, STOP_WORDS, UNSPACED, stems, tokenize

BREAK = ""  # the stem of punctuation, which no phrase runs across
MAX_WORDS = 5
MAX_PHRASES, TOKENS_PER_PHRASE, MIN_PHRASES = 5000, 150, 30
MIN_QUALITY = 0.02
NAME_BONUS = 2.5  # in log odds, for a title or an anchor of the corpus
SAMPLED_SPELLINGS = 25
MIN_SENTENCES, MIN_PROSE_SHARE = 2, 0.3  # of a phrase's uses, those that must be in different sentences
WINDOW = 11  # tokens
BLANK_LINE, FULL_STOP = 1, 2
_MARKS = {"\n\n": BLANK_LINE} | dict.fromkeys(".!?\u3002\u0964", FULL_STOP)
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


class MinedPhrase(NamedTuple):
    key: str  # its stems, with spaces between
    spelling: str
    quality: float


def mine(corpus: "TokenizedCorpus", names: Collection[str]) -> tuple[list[MinedPhrase], list[str]]:
    """Return the phrases, the best first, and the terms that the texts use in sentences.

    Each phrase is counted again once the text is cut into phrases, and dropped if then rare.
    """
    from scipy.special import expit  # it loads slowly, and only learning needs it

    keys, spellings, features = corpus.candidates()
    named = {" ".join(map(stem_of, tokenize(name).texts)) for name in names}
    bonuses = [NAME_BONUS if key in named else 0 for key in keys]
    quality = expit(features @ np.array(list(WEIGHTS.values())) + bonuses)
    limit = min(MAX_PHRASES, max(MIN_PHRASES, len(corpus.tokens) // TOKENS_PER_PHRASE))
    best = largest(quality * (quality >= MIN_QUALITY), 2 * limit)
    matcher, pages = PhraseMatcher({keys[at]: at for at in best}), Counter[int]()
    for first, stop in corpus.ranges:
        pages.update(set(matcher.mentions(corpus.stems(first, stop))))
    kept = [at for at in best if pages[at] >= corpus.min_pages][:limit]
    return [MinedPhrase(keys[at], spellings[at], float(quality[at])) for at in kept], corpus.prose_terms()


def _can_name(spelling: str) -> bool:
    return len(spelling) > (1 if _UNSPACED.match(spelling) else 2) and is_label(spelling)


@lru_cache(CACHED_WORDS)
def stem_of(token: str) -> str:
    return "".join(stems(token))


class PhraseMatcher:
    """Finds the longest known phrase at each position, so that a part of a phrase is no mention of its own."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        """`numbers` has the number of each phrase's key."""
        self._root = _Trie()
        for key, number in numbers.items():
            reduce(lambda node, stem: node.setdefault(stem, _Trie()), key.split(), self._root).number = number

    def mentions(self, text_stems: Sequence[str]) -> list[int]:
        mentioned, free, size = [], 0, len(text_stems)
        for at, node in enumerate(map(self._root.get, text_stems)):
            if node is None or at < free:
                continue
            longest, end = None, at
            while node is not None:
                end += 1
                if node.number is not None:
                    longest, free = node.number, end
                node = node.get(text_stems[end]) if end < size else None
            if longest is not None:
                mentioned.append(longest)
        return mentioned


class _Trie(dict[str, "_Trie"]):
    number: int | None = None  # of the phrase that ends here


class TokenizedCorpus:
    """All the texts as one array of stem numbers, with a break before and after each."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.min_pages = 1 if len(texts) < 4 else 2 if len(texts) < 500 else 4
        self._text = "".join(f"{text}\n\n" for text in texts)
        # Each distinct token is stemmed once, so they are first numbered as they are written.
        written = defaultdict[str, int](count().__next__)
        tokens, spans, offset = [np.array([written["\n\n"]])], [np.zeros((2, 1), np.intp)], 0
        for text in texts:
            found = tokenize(f"{text}\n\n")
            tokens.append(np.fromiter(map(written.__getitem__, found.texts), np.intp))
            spans.append(np.array([found.starts, found.ends]) + offset)
            offset += len(text) + 2
        sizes = np.array(list(map(len, tokens)))
        # Where each text's own tokens start and stop.
        self.ranges = [(first, stop - 1) for first, stop in pairwise(sizes.cumsum().tolist())]
        self._text_numbers = np.repeat(np.arange(-1, len(texts)), sizes)
        self._starts, self._ends = np.hstack(spans)
        numbers, as_written = {BREAK: 0}, np.concatenate(tokens)
        self.tokens = np.array([numbers.setdefault(stem_of(token), len(numbers)) for token in written])[as_written]
        marks = np.array([_MARKS.get(token, 0) for token in written], np.int8)[as_written]
        self._stems = np.array(list(numbers), object)
        is_filler = np.array([it in STOP_WORDS or it in LITTLE_WORDS or it.isdigit() or not it for it in self._stems])
        self._filler = is_filler[self.tokens]
        self._verbal = np.isin(self.tokens, [numbers.get(word, -1) for word in STOP_WORDS - _WITHIN_NAMES])
        self._article = np.isin(self.tokens, [numbers.get(word, -1) for word in _BEFORE_NOUNS])
        self._in_sentence = self._sentence_flags(marks)

    def stems(self, first: int, stop: int) -> list[str]:
        return list(self._stems[self.tokens[first:stop]].tolist())

    def text(self, first: int, stop: int) -> str:
        return self._text[self._starts[first] : self._ends[stop - 1]]

    def _sentence_flags(self, marks: Indices) -> Flags:
        """Whether each token is in a sentence, and not in a table, a heading or a list of titles.

        A sentence reaches a full stop before a blank line, and has function words and few numbers. A test that most of
        the corpus fails doesn't suit its language or style, and is left out.
        """
        from scipy.ndimage import convolve1d  # it loads slowly, and only learning needs it

        places = np.flatnonzero(marks)
        following = np.repeat(places, np.diff(places, prepend=-1))  # the last token is a mark
        is_function = np.array([it in STOP_WORDS or it in LITTLE_WORDS for it in self._stems])[self.tokens]
        is_number = np.array([it.isdigit() for it in self._stems])[self.tokens]
        functions, numbers = (
            convolve1d(it.astype(np.int8), np.ones(WINDOW, np.int8)) for it in (is_function, is_number)
        )
        tests = marks[following] == FULL_STOP, functions >= 2, numbers <= 2
        return reduce(np.logical_and, (test for test in tests if test.mean() > 0.5), np.ones(len(marks), bool))

    def _is_prose(self, starts: Indices, groups: Indices, length: int, sentences: int) -> Flags:
        """Whether each phrase is used in sentences, and in different ones. A template repeats the same."""
        if self.min_pages == 1:
            return np.ones(groups.max() + 1, bool)
        inside, contexts = self._in_sentence[starts], groups.astype(np.uint64)
        for offset in (-2, -1, length, length + 1):  # hashed, by letting the product overflow
            contexts = contexts * np.uint64(1_000_003) + self.tokens.take(starts + offset, mode="clip").astype(
                np.uint64
            )
        distinct = np.zeros(len(starts), bool)
        distinct[np.flatnonzero(inside)[np.unique(contexts[inside], return_index=True)[1]]] = True
        uses = np.bincount(groups, distinct)
        usual = distinct.mean()  # low in a corpus that is nearly all template
        return np.asarray((uses >= sentences * usual) & (uses >= MIN_PROSE_SHARE * usual * np.bincount(groups)))

    def prose_terms(self) -> list[str]:
        is_prose = self._is_prose(np.arange(len(self.tokens)), self.tokens, 1, self.min_pages // 2)
        return [self._stems[token] for token in np.flatnonzero(is_prose) if token]

    def candidates(self) -> tuple[list[str], list[str], Floats]:
        """Return each candidate phrase's key, its spelling, and its row of the features in WEIGHTS."""
        ngrams = list(self._frequent_ngrams())
        # For each length, how often the phrase that starts at each place occurs.
        frequencies = np.zeros((len(ngrams) + 2, len(self.tokens) + 1), np.float32)
        for length, (starts, groups) in enumerate(ngrams, 1):
            frequencies[length, starts] = np.bincount(groups)[groups]
        keys: list[str] = []
        spellings: list[str] = []
        rows = [np.zeros((0, len(WEIGHTS)), np.float32)]
        for length, (starts, groups) in enumerate(ngrams[:MAX_WORDS], 1):
            whole = ~self._filler[starts] & ~self._filler[starts + length - 1]
            starts, groups = starts[whole], _run_numbers(groups[whole])
            if len(starts):
                in_prose = self._is_prose(starts, groups, length, MIN_SENTENCES)[groups]
                starts, groups = starts[in_prose], _run_numbers(groups[in_prose])
            if len(starts):
                spelled = self._spellings(starts, groups, length)
                usable = np.array([_can_name(spelling) for spelling, _ in spelled])
                rows.append(self._features(starts, groups, length, frequencies, spelled)[usable])
                firsts = starts[_run_starts(groups)][usable]
                keys += map(" ".join, self._stems[self.tokens[firsts[:, None] + np.arange(length)]].tolist())
                spellings += [spelled[at][0] for at in np.flatnonzero(usable)]
        return keys, spellings, np.vstack(rows)

    def _frequent_ngrams(self) -> Iterator[tuple[Indices, Indices]]:
        """For each length, where frequent phrases start, and which each is. A frequent one's beginning is frequent.

        They are in order of phrase and then of place, which the other methods rely on.
        """
        starts, groups = np.arange(len(self.tokens) - 1), np.zeros(len(self.tokens) - 1, np.intp)
        for length in range(1, MAX_WORDS + 2):
            last = self.tokens[starts + length - 1]
            starts, groups = starts[last > 0], (groups * len(self._stems) + last)[last > 0]
            order = np.argsort(groups, kind="stable")
            starts, groups = starts[order], _run_numbers(groups[order])
            pages = np.bincount(groups[self._firsts_in_texts(starts, groups)])
            frequent = ((pages >= self.min_pages) & (np.bincount(groups) >= 2))[groups]
            starts, groups = starts[frequent], groups[frequent]
            yield starts, groups

    def _firsts_in_texts(self, starts: Indices, groups: Indices) -> Indices:
        """Which of the occurrences are the first of their phrase in their text."""
        return _run_starts(groups * len(self.ranges) + self._text_numbers[starts])

    def _spellings(self, starts: Indices, groups: Indices, length: int) -> list[tuple[str, float]]:
        """Each phrase's usual spelling, and the share of capitalised ones. The starts of sentences are avoided."""
        inside = self.tokens[starts - 1] > 0
        is_ever_inside = np.bincount(groups, inside) > 0
        allowed = inside | ~is_ever_inside[groups]
        starts, groups = starts[allowed], groups[allowed]
        steps = 1 + np.bincount(groups) // SAMPLED_SPELLINGS
        sampled = (np.arange(len(groups)) - _run_starts(groups)[groups]) % steps[groups] == 0
        firsts, lasts = self._starts[starts[sampled]], self._ends[starts[sampled] + length - 1]
        spelled = []
        for group, (first, stop) in enumerate(pairwise([*_run_starts(groups[sampled]).tolist(), len(firsts)])):
            spans = zip(firsts[first:stop].tolist(), lasts[first:stop].tolist(), strict=True)
            found = Counter([" ".join(self._text[start:end].split()) for start, end in spans])
            capitals = sum(uses for text, uses in found.items() if text[0].isupper() and text.split()[-1][0].isupper())
            spelled.append((max(found, key=found.__getitem__), capitals / (stop - first) * is_ever_inside[group]))
        return spelled

    def _features(
        self, starts: Indices, groups: Indices, length: int, frequencies: Floats, spelled: Sequence[tuple[str, float]]
    ) -> Floats:
        in_texts = self._firsts_in_texts(starts, groups)
        counts, pages, firsts = np.bincount(groups), np.bincount(groups[in_texts]), starts[_run_starts(groups)]

        def share(flags: Flags) -> Doubles:
            return np.bincount(groups, flags) / counts

        longer = np.zeros(len(counts), np.float32)
        np.maximum.at(longer, groups, frequencies[length + 1, starts] * ~self._filler[starts + length])
        np.maximum.at(longer, groups, frequencies[length + 1, starts - 1] * ~self._filler[starts - 1])
        # Normalised pointwise mutual information, at the split where the parts best explain the whole.
        splits = [frequencies[cut, firsts] * frequencies[length - cut, firsts + cut] for cut in range(1, length)]
        size = len(self.tokens)
        concordance = np.log(counts * size / np.max(splits, axis=0)) / np.log(size / counts) if splits else 0
        inner = [self._filler[firsts + cut] for cut in range(1, length - 1)]
        columns = {
            "bias": 1,
            "pages": np.log(np.minimum(pages, 30)),
            "commonness": np.sqrt(pages / (len(self.ranges) + 30)),
            "burstiness": np.bincount(groups[in_texts], np.diff(in_texts, append=len(starts)) > 1) / (pages + 1),
            "one_word": length == 1,
            "concordance": concordance,
            "inner_stop_word": np.any(inner, axis=0),
            "clause": np.any([self._verbal[firsts + cut] for cut in range(1, length - 1)], axis=0),
            "words_past_two": [max(len(spelling.split()) - 2, 0) for spelling, _ in spelled],
            "starts_clean": share(self._filler[starts - 1]),
            "ends_clean": share(self._filler[starts + length]),
            "part_of_longer": longer / counts,
            "after_article": share(self._article[starts - 1]),
            "capitalised": [capitals for _, capitals in spelled],
            "verb_ending": [bool(_VERB_ENDING.search(spelling)) for spelling, _ in spelled],
        }
        return np.column_stack([np.broadcast_to(columns[name], len(counts)) for name in WEIGHTS]).astype(np.float32)


def _run_starts(values: Indices) -> Indices:
    """Where each run of equal values starts. None is negative."""
    return np.flatnonzero(np.diff(values, prepend=-1))


def _run_numbers(values: Indices) -> Indices:
    """Number the runs of equal values from 0. None is negative."""
    return np.asarray(np.cumsum(np.diff(values, prepend=-1) != 0) - 1)
