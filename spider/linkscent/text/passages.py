"""The few sentences of a page that say most about a phrase."""

import heapq
import math
from collections.abc import Mapping
from itertools import pairwise

from linkscent.text.cleanup import one_line
from linkscent.text.sentences import sentence_starts
from linkscent.text.tokens import terms
from linkscent.text.word_forms import matcher

PASSAGE_CHARACTERS, MAX_SENTENCES = 320, 4
READ_CHARACTERS = 200_000
SKIMMED_FROM, SKIMMED_PARAGRAPHS = 4000, 8
PROSE_BONUS = 0.3  # a heading or an entry in a list names the topic, and says nothing of it
_FULL_STOPS = tuple(".!?\N{IDEOGRAPHIC FULL STOP}")


class Passages:
    """`cues` weighs the terms that count."""

    def __init__(self, cues: Mapping[str, float]) -> None:
        self._cues, self._key_of = cues, matcher(cues) or str

    def _said(self, text: str) -> set[str]:
        return self._cues.keys() & map(self._key_of, terms(text))

    def _worth(self, said: set[str]) -> float:
        return math.fsum(map(self._cues.__getitem__, said))

    def likely_part(self, text: str) -> str:
        """Of a long text, the few paragraphs that seem to have most cues. Much faster than reading it all."""
        if len(text) <= SKIMMED_FROM:
            return text
        # A stem's last letter may not be the word's, as in "histori".
        starts = {cue[: max(3, len(cue) - 1)]: weight for cue, weight in self._cues.items()}
        paragraphs = [
            block[at : at + SKIMMED_FROM] for block in text.split("\n\n") for at in range(0, len(block), SKIMMED_FROM)
        ]
        worth = [sum(weight for start, weight in starts.items() if start in it) for it in map(str.lower, paragraphs)]
        best = heapq.nlargest(SKIMMED_PARAGRAPHS, range(len(worth)), key=worth.__getitem__)
        return "\n\n".join(paragraphs[at] for at in sorted(best))

    def best(self, text: str) -> str:
        """With no cue on the page, it is the first prose."""
        text = text[:READ_CHARACTERS]
        starts = [*sentence_starts(text), len(text)]
        sentences = [text[start:end] for start, end in pairwise(starts)]
        found = [self._said(sentence) for sentence in sentences]
        best, best_worth = "", -1.0
        for first, passage in enumerate(sentences):
            said = found[first]
            for at in range(first + 1, min(first + MAX_SENTENCES, len(sentences))):
                if "\n\n" in passage or len(passage) + len(sentences[at]) > PASSAGE_CHARACTERS:
                    break
                passage, said = passage + sentences[at], said | found[at]
            fullness = min(len(passage) / PASSAGE_CHARACTERS * 3, 1) * passage.rstrip().endswith(_FULL_STOPS)
            # Of two passages with the same words, the one that starts with them wins.
            evidence = self._worth(said) + 0.1 * self._worth(found[first])
            if (worth := (evidence + 0.01) * (1 + PROSE_BONUS * fullness)) > best_worth:
                best, best_worth = passage, worth
        return self._shortened(one_line(best))

    def _shortened(self, passage: str) -> str:
        """One long sentence gives its best stretch."""
        if len(passage) <= 1.5 * PASSAGE_CHARACTERS:
            return passage
        cuts = [0, *(passage.find(" ", at, at + 30) + 1 or at for at in range(100, len(passage) - 200, 100))]
        start = max(cuts, key=lambda at: self._worth(self._said(passage[at : at + PASSAGE_CHARACTERS])))
        end = passage.find(" ", start + PASSAGE_CHARACTERS, start + PASSAGE_CHARACTERS + 30)
        end = end if end > 0 else start + PASSAGE_CHARACTERS
        return f"{'…' * bool(start)}{passage[start:end]}{'…' * (end < len(passage))}"
