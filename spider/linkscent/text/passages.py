"""Cuts a text into sentences, and chooses the few that best match some weighted terms."""

import heapq
import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import groupby, pairwise

from linkscent.text.control_characters import one_line
from linkscent.text.tokens import matcher, terms

MAX_SENTENCE_CHARACTERS = 1000  # text without full stops still has to be cut somewhere
RUN_ON_CHARACTERS = 2500  # past this, it is no sentence, but text that lacks its full stops
UTTERANCE_CHARACTERS = 150  # about how much of such speech stands in for a sentence

_ABBREVIATIONS = "mr mrs ms dr prof st mt jr sr vs cf fig no vol pp approx inc ltd co gen gov sen rev col lt capt"
_ABBREVIATED = re.compile(
    rf"(?:^|[\s(.])(?:[^\W\d][\u0300-\u036f]*|{_ABBREVIATIONS.replace(' ', '|')})\.$", re.IGNORECASE
)
_BREAK = re.compile(  # it is found faster with one class of characters at its start
    r"""[\n.!?\u3002\uff01\uff1f]
    (?: (?<=\n)\n\s* | (?<=[.!?])["'\u201d\u2019)\]]{0,3}\s+ | (?<![\n.!?])\s* )""",
    re.VERBOSE,
)
_STRETCH = re.compile(rf".{{1,{MAX_SENTENCE_CHARACTERS}}}\S*\s*", re.DOTALL)

PASSAGE_CHARACTERS, MAX_SENTENCES = 320, 4
SECTION_CHARACTERS, NEIGHBOUR_SHARE = 6000, 0.4  # a chapter on the topic goes on for several sections
LONG_TEXT, KEPT_PARAGRAPHS = 4000, 8
PROSE_BONUS = 0.3  # a heading or an entry in a list makes a poor passage
NOT_PROSE_COUNT = 0.2  # what such a block counts for in the choice of a section
_FULL_STOPS = tuple(".!?\N{IDEOGRAPHIC FULL STOP}")


def sentence_starts(text: str) -> list[int]:
    """The offset of each sentence's first character. A blank line always ends one."""
    return [part.start() for span in pairwise([*_breaks(text), len(text)]) for part in _STRETCH.finditer(text, *span)]


def whole_sentences(text: str, pauses: Mapping[int, float] = {}, headings: Collection[int] = ()) -> list[int]:
    """Like `sentence_starts`, but however long a sentence is, and whatever blank lines it has, it stays whole.

    Text without full stops is still divided: at the longest of the `pauses`, which are by offset, or else at blank
    lines and spaces.
    """
    breaks, headings, places = _breaks(text), set(headings), list(pauses)
    starts = breaks[:1] + [at for last, at in pairwise(breaks) if {last, at} & headings or not _continues(text, at)]
    is_punctuated = sum(map(text.count, _FULL_STOPS)) * RUN_ON_CHARACTERS >= 4 * len(text)
    found = []
    for start, end in pairwise([*starts, len(text)]):
        if is_punctuated and end - start <= RUN_ON_CHARACTERS:
            found.append(start)
        elif inside := places[bisect_right(places, start) : bisect_left(places, end)]:
            stretches = groupby(inside, lambda at: at // UTTERANCE_CHARACTERS)
            found += [start, *(max(stretch, key=pauses.__getitem__) for _, stretch in stretches)]
        else:
            found += [start + at for at in sentence_starts(text[start:end])]
    return found or [0]


def _breaks(text: str) -> list[int]:
    starts = [len(text) - len(text.lstrip())]
    for match in _BREAK.finditer(text, starts[0]):
        if match.end() < len(text) and (match[0][0] not in ".!?" or "\n\n" in match[0] or _ends_sentence(text, match)):
            starts.append(match.end())
    return starts


def _continues(text: str, at: int) -> bool:
    """Whether the sentence before this break goes on after it."""
    before = text[max(0, at - 12) : at]
    if "\n\n" not in before[len(before.rstrip()) :]:
        return before.rstrip().endswith("...")
    last = before.rstrip().rstrip("\"')]\u201d\u2019")
    return last.endswith(",") or (text[at].islower() and not last.endswith(_FULL_STOPS))


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    before = text[max(0, stop.start() - 8) : stop.start() + 1]
    return not text[stop.end() : stop.end() + 1].islower() and not _ABBREVIATED.search(before)


def _paragraph_at(text: str, at: int) -> int:
    """The start of the next paragraph, or else of the next sentence or word, if one is near."""
    found = ((text.find(end, at, at + MAX_SENTENCE_CHARACTERS), end) for end in ("\n\n", ". ", " "))
    return next((place + len(end) for place, end in found if place >= 0), at)


class Passages:
    """Finds passages for one query. `weights` has the weight of each of its terms.

    They are looked for in what `normalise` makes of a text.
    """

    def __init__(self, weights: Mapping[str, float], normalise: Callable[[str], str] = str) -> None:
        self._weights, self._key_of, self._normalise = weights, matcher(weights) or str, normalise

    def _matches(self, text: str) -> set[str]:
        return self._weights.keys() & map(self._key_of, terms(self._normalise(text)))

    def _weight(self, matched: set[str]) -> float:
        return math.fsum(map(self._weights.__getitem__, matched))

    def likely_part(self, text: str) -> str:
        """Of a long text, the few paragraphs that seem to have most of the terms. Much faster than reading it all."""
        if len(text) <= LONG_TEXT:
            return text
        # A stem's last letter may not be the word's, as in "histori".
        starts = {term[: max(3, len(term) - 1)]: weight for term, weight in self._weights.items()}
        paragraphs = [
            block[at : at + LONG_TEXT] for block in text.split("\n\n") for at in range(0, len(block), LONG_TEXT)
        ]
        score = [
            sum(weight for start, weight in starts.items() if start in paragraph)
            for paragraph in map(str.lower, map(self._normalise, paragraphs))
        ]
        best = heapq.nlargest(KEPT_PARAGRAPHS, range(len(score)), key=score.__getitem__)
        return "\n\n".join(paragraphs[at] for at in sorted(best))

    def _best_section(self, text: str) -> str:
        """The stretch of a long text whose prose dwells most on the terms, as a table of contents doesn't."""
        if len(text) <= 2 * SECTION_CHARACTERS:
            return text
        cuts = [_paragraph_at(text, at) for at in range(SECTION_CHARACTERS, len(text), SECTION_CHARACTERS)]
        sections = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
        weights = [0, *map(self._prose_weight, sections), 0]
        scores = [weights[at + 1] + NEIGHBOUR_SHARE * (weights[at] + weights[at + 2]) for at in range(len(sections))]
        return sections[scores.index(max(scores))]

    def _prose_weight(self, text: str) -> float:
        counts = defaultdict[str, float](float)
        for block in text.split("\n\n"):
            for term in self._matches(block):
                counts[term] += 1 if block.endswith(_FULL_STOPS) else NOT_PROSE_COUNT
        return math.fsum(self._weights[term] * math.log1p(count) for term, count in counts.items())

    def best(self, text: str) -> str:
        """Return the best few sentences. If none of the terms occurs, that is the first prose."""
        text = self._best_section(text)
        starts = [*sentence_starts(text), len(text)]
        sentences = [text[start:end] for start, end in pairwise(starts)]
        matches = [self._matches(sentence) for sentence in sentences]
        best, best_score = "", -1.0
        for first, passage in enumerate(sentences):
            matched = matches[first]
            for at in range(first + 1, min(first + MAX_SENTENCES, len(sentences))):
                if "\n\n" in passage or len(passage) + len(sentences[at]) > PASSAGE_CHARACTERS:
                    break
                passage, matched = passage + sentences[at], matched | matches[at]
            fullness = min(len(passage) / PASSAGE_CHARACTERS * 3, 1) if passage.rstrip().endswith(_FULL_STOPS) else 0
            # Of two passages with the same words, the one that starts with them wins.
            evidence = self._weight(matched) + 0.1 * self._weight(matches[first])
            if (score := (evidence + 0.01) * (1 + PROSE_BONUS * fullness)) > best_score:
                best, best_score = passage, score
        return self._shortened(one_line(best))

    def _shortened(self, passage: str) -> str:
        """Cut a long sentence down to its best stretch."""
        if len(passage) <= 1.5 * PASSAGE_CHARACTERS:
            return passage
        cuts = [0, *(passage.find(" ", at, at + 30) + 1 or at for at in range(100, len(passage) - 200, 100))]
        start = max(cuts, key=lambda at: self._weight(self._matches(passage[at : at + PASSAGE_CHARACTERS])))
        end = passage.find(" ", start + PASSAGE_CHARACTERS, start + PASSAGE_CHARACTERS + 30)
        end = end if end > 0 else start + PASSAGE_CHARACTERS
        return ("…" if start else "") + passage[start:end] + ("…" if end < len(passage) else "")
