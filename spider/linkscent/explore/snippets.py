"""The passage of a page that a search result shows, and where the query is in it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice

from linkscent.explore.query_syntax import QueryPhrase
from linkscent.text.control_characters import one_line
from linkscent.text.passages import PASSAGE_CHARACTERS, Passages, sentence_starts
from linkscent.text.tokens import CACHED_WORDS, MARKS, UNSPACED, stems, terms, unaccented

OCCURRENCES_COMPARED = 10  # of each phrase
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_RUN_OR_WORD = re.compile(rf"{_UNSPACED_RUN.pattern}|(?:[^\W_{UNSPACED}][{MARKS}\N{{SOFT HYPHEN}}]*)+")

Span = tuple[int, int]


class Snippets:
    """`weights` has the weight of each term to look for, without its accents."""

    def __init__(self, weights: Mapping[str, float], phrases: Sequence[QueryPhrase]) -> None:
        self._passages = Passages(weights, unaccented)
        # A single term needs no more than its weight. A stop word has none.
        self._phrases = [phrase.stems for phrase in phrases if len(phrase.stems) > 1 or not phrase.terms]
        self._terms = {term for phrase in phrases for term in phrase.terms}
        self._lone_terms = {phrase.terms[0] for phrase in phrases if phrase.stems not in self._phrases}

    def of(self, text: str) -> tuple[str, list[Span]]:
        """Return the best passage, which has a whole phrase if the text does, and the matches in it."""
        spans = (islice(_phrase_spans(phrase, text), OCCURRENCES_COMPARED) for phrase in self._phrases)
        if not (passages := [_around(text, *span) for of_phrase in spans for span in of_phrase]):
            snippet = self._passages.best(self._passages.likely_part(text))
            return snippet, _merged(_term_spans(self._terms, snippet))
        snippet = max(passages, key=self._merit)
        whole = [span for phrase in self._phrases for span in _phrase_spans(phrase, snippet)]
        return snippet, _merged([*whole, *_term_spans(self._lone_terms, snippet)])

    def _merit(self, passage: str) -> tuple[int, int, bool]:
        """Of passages that match alike, prose is better than a heading or an entry in a list."""
        phrases = sum(any(_phrase_spans(phrase, passage)) for phrase in self._phrases)
        is_prose = passage.endswith((".", "…")) and len(passage) > PASSAGE_CHARACTERS / 4
        return phrases, len(self._lone_terms.intersection(terms(unaccented(passage)))), is_prose


def _around(text: str, start: int, end: int) -> str:
    """The sentences that hold a span, and the next if there is room. Long ones are cut at a space."""
    reach = PASSAGE_CHARACTERS * 2 // 3
    low, high = max(start - reach, 0), min(end + reach, len(text))
    breaks = [low + at for at in sentence_starts(text[low:high])[1:]]
    breaks = [*([0] if low == 0 else []), *breaks, *([high] if high == len(text) else [])]
    first = max((at for at in breaks if at <= start), default=text.find(" ", low, start) + 1 or low)
    ends = [at for at in breaks if at >= end] or [max(text.rfind(" ", end, high), end)]
    last = max(
        (at for at in ends if at - first <= PASSAGE_CHARACTERS and "\n\n" not in text[end:at].rstrip()), default=ends[0]
    )
    return ("" if first in breaks else "…") + one_line(text[first:last]) + ("" if last in breaks else "…")


def _stem_spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Each stem of the text as the full-text index has it, with its start and end."""
    for word in _RUN_OR_WORD.finditer(text):
        if _UNSPACED_RUN.match(word[0]):
            yield from ((pair, at, at + len(pair)) for at, pair in enumerate(stems(word[0]), word.start()))
        else:
            for stem in _word_stems(word[0]):
                yield stem, word.start(), word.end()


@lru_cache(CACHED_WORDS)
def _word_stems(word: str) -> tuple[str, ...]:
    return tuple(stems(unaccented(word)))


def _phrase_spans(phrase: Sequence[str], text: str) -> Iterator[Span]:
    last: deque[tuple[str, int]] = deque(maxlen=len(phrase))
    for stem, start, end in _stem_spans(text):
        last.append((stem, start))
        if stem == phrase[-1] and [it for it, _ in last] == list(phrase):
            yield last[0][1], end


def _term_spans(wanted: set[str], text: str) -> list[Span]:
    """A single character of an unspaced script is a term too."""
    words = [(start, end) for stem, start, end in _stem_spans(text) if stem in wanted]
    return words + [(at, at + 1) for at, char in enumerate(text) if char in wanted and _UNSPACED_RUN.match(char)]


def _merged(spans: Iterable[Span]) -> list[Span]:
    """In order, and without overlaps."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(merged.pop()[1], end)
        merged.append((start, end))
    return merged
