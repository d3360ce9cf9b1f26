"""A corpus's keyphrases, with the network that ties them to words and to each other."""

import io
import json
import zipfile
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse, largest
from linkscent.core.errors import ModelError
from linkscent.core.progress import OnProgress, silent
from linkscent.keyphrases.mentions import Finder, passages
from linkscent.keyphrases.miner import Phrase, mine
from linkscent.model.noisy_or import NoisyOr
from linkscent.text.tokens import terms

FORMAT = 1
NAMES, ARRAYS = "keyphrases.json", "keyphrases.npz"
ITERATIONS = 2
MAX_PASSAGES, MAX_CHARACTERS = 60, 500_000  # of one text; the passages are spread over it
LEAST_CHANCE = 0.2


class Keyphrase(NamedTuple):
    phrase: str
    score: float  # of a corpus, its quality; of a text, how much of that it explains, beside 1 for the best
    mentioned: bool = True


@dataclass(frozen=True)
class Keyphrases:
    phrases: Sequence[Phrase]  # the best first
    terms: Sequence[str]
    network: NoisyOr

    @classmethod
    def learn(
        cls,
        texts: Sequence[str],
        names: Collection[str] = (),
        progress: OnProgress = silent,
        iterations: int = ITERATIONS,
    ) -> Self:
        """`names` are the corpus's titles and anchors."""
        progress("Mining phrases", 0, 1)
        phrases = mine(texts, names)
        finder = Finder({phrase.key: at for at, phrase in enumerate(phrases)})
        numbers: dict[str, int] = {}
        mentioned, present = [], []
        for passage, found in (it for text in texts for it in passages(text)):
            mentioned.append(finder.mentions(found))
            present.append([numbers.setdefault(term, len(numbers)) for term in _telling(passage)])
        progress("Mining phrases", 1, 1)
        causes, effects = _ones(mentioned, len(phrases)), _ones(present, len(numbers))
        kept = np.flatnonzero(np.bincount(effects.indices, minlength=len(numbers)) >= 2)
        effects, known = effects[:, kept], list(numbers)
        network = NoisyOr.start(causes, effects)
        for done, improved in enumerate(network.improve(causes, effects, iterations), 1):
            progress("Learning keyphrases", done, iterations)
            network = improved
        return cls(phrases, [known[at] for at in kept], network)

    def best(self, limit: int | None = None) -> list[Keyphrase]:
        """The corpus's own."""
        return [Keyphrase(phrase.spelling, phrase.quality) for phrase in self.phrases[:limit]]

    def vector(self, text: str) -> Floats:
        """For each keyphrase, the chance that a passage of the text is about it."""
        return self._read(text)[0]

    def infer(self, text: str, limit: int = 10) -> list[Keyphrase]:
        """A text's keyphrases, whether it mentions them or not."""
        chances, explained, mentioned = self._read(text)
        return self._ranked(explained * (chances > 0), mentioned, limit)

    def name(self, words: Iterable[str], limit: int) -> list[str]:
        """The keyphrases of a bag of words, such as a topic's."""
        present = self._present(" ".join(words))
        chosen, chances, explained = self.network.infer(present[:0], present)
        scores = np.zeros(len(self.phrases), np.float32)
        scores[chosen] = chances * explained * (chances >= LEAST_CHANCE)
        return [it.phrase for it in self._ranked(scores, set(), limit)]

    def _read(self, text: str) -> tuple[Floats, Floats, set[int]]:
        chances, explained = np.zeros((2, len(self.phrases)), np.float32)
        parts, mentioned = list(passages(text[:MAX_CHARACTERS])), set[int]()
        sample = parts[:: 1 + len(parts) // MAX_PASSAGES]
        for passage, found in sample:
            shown = np.unique(np.array(self._finder.mentions(found), np.int32))
            chosen, own, share = self.network.infer(shown, self._present(passage))
            chances[chosen] += own / len(sample)
            explained[chosen] += own * (share + 0.1) * (own >= LEAST_CHANCE)
        for _, found in parts:
            mentioned.update(self._finder.mentions(found))
        return chances, explained, mentioned

    def _present(self, text: str) -> Ints:
        return np.array(sorted({self._columns[term] for term in _telling(text) if term in self._columns}), np.int32)

    def _ranked(self, scores: Floats, mentioned: Collection[int], limit: int) -> list[Keyphrase]:
        scores = scores * self._merits
        return [
            Keyphrase(self.phrases[at].spelling, float(scores[at] / scores.max()), at in mentioned)
            for at in largest(scores, limit)
        ]

    @cached_property
    def _merits(self) -> Floats:
        return np.array([phrase.quality**0.25 for phrase in self.phrases], np.float32)

    @cached_property
    def _finder(self) -> Finder:
        return Finder({phrase.key: at for at, phrase in enumerate(self.phrases)})

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}

    def to_files(self) -> dict[str, bytes]:
        arrays, links = io.BytesIO(), self.network.links
        weights, parents = links.data.astype(np.float16), links.indices.astype(np.uint16)
        np.savez_compressed(arrays, leaks=self.network.leaks, weights=weights, parents=parents, starts=links.indptr)
        phrases = [(key, spelling, round(quality, 4)) for key, spelling, quality in self.phrases]
        names = {"format": FORMAT, "usual_size": self.network.usual_size, "phrases": phrases, "terms": self.terms}
        return {ARRAYS: arrays.getvalue(), NAMES: json.dumps(names, separators=(",", ":")).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        try:
            names = json.loads(files[NAMES])
            with np.load(io.BytesIO(files[ARRAYS])) as arrays:
                parts = arrays["weights"].astype(np.float32), arrays["parents"].astype(np.int32), arrays["starts"]
                leaks, count = arrays["leaks"], len(names["phrases"])
            links = csr_array(parts, shape=(count + len(names["terms"]), count))
            links.check_format(full_check=True)  # the compiled loops don't check bounds
            if names["format"] != FORMAT or leaks.shape != links.shape[:1]:
                raise ValueError("its parts don't fit each other")
        except (KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise ModelError(f"The keyphrases are damaged: {error}.") from None
        return cls(
            list(map(Phrase._make, names["phrases"])), names["terms"], NoisyOr(links, leaks, names["usual_size"])
        )


def _telling(text: str) -> list[str]:
    return [term for term in terms(text) if not term.isdigit()]


def _ones(rows: Sequence[Sequence[int]], width: int) -> Sparse:
    distinct = [sorted(set(row)) for row in rows]
    columns = np.array([column for row in distinct for column in row], np.int32)
    starts = np.cumsum([0, *map(len, distinct)], dtype=np.int32)
    return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(rows), width))
