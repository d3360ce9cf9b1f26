"""A corpus's keyphrases, with the noisy-OR network that ties them to words and to each other."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from random import Random
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse, largest
from linkscent.core.data_paths import bundled
from linkscent.core.database_url import Db
from linkscent.core.errors import EmptyStoreError
from linkscent.core.records import OnProgress, silent
from linkscent.corpus.models import current_key, load_if_fresh, save_if_free, with_key
from linkscent.keyphrases.labels import is_label, plain_words
from linkscent.keyphrases.miner import MinedPhrase, PhraseMatcher, TokenizedCorpus, mine, stem_of
from linkscent.model.noisy_or import NoisyOr
from linkscent.model.storage import dump_arrays, load_arrays, load_json, reporting_damage
from linkscent.store import Store
from linkscent.text.lexicon import WordLexicon, count_matrix
from linkscent.text.tfidf import document_frequencies
from linkscent.text.tokens import term_counts, terms, tokenize

FORMAT = 1
NAMES, ARRAYS = "keyphrases.json", "keyphrases.npz"
ITERATIONS = 2
PASSAGE_TOKENS, PASSAGES_AT_ONCE = 150, 100
MAX_PASSAGES, MAX_CHARACTERS = 60, 500_000  # of one text; the passages are spread over it
MIN_PROBABILITY = 0.2
MIN_NAME_SCORE = 0.25  # of the best, so that a narrow topic has one name and not two strays besides
SAMPLE_PAGES, SAMPLE_CHARACTERS, MAX_PAGE_CHARACTERS = 6000, 12_000_000, 200_000
MAX_NAME_LENGTH = 60
MAX_CODE_RATIO = 3  # a word that is this much commoner in code than in prose is an identifier


class Keyphrase(NamedTuple):
    """A `phrase` with its `score`, and whether the text `mentioned` it or it was only inferred.

    For a corpus, the score is the phrase's quality from 0 to 1. For a text, it is how much of the text the phrase
    explains, beside 1 for the best.
    """

    phrase: str
    score: float
    mentioned: bool = True


@dataclass(frozen=True)
class Keyphrases:
    """The keyphrases of a corpus, and a network that infers which of them a text is about."""

    phrases: Sequence[MinedPhrase]  # the best first
    terms: Sequence[str]
    network: NoisyOr
    prose_terms: frozenset[str] = frozenset()  # those that the corpus uses in sentences; empty if that isn't known

    @classmethod
    def learn(
        cls,
        texts: Sequence[str],
        names: Collection[str] = (),
        progress: OnProgress = silent,
        iterations: int = ITERATIONS,
    ) -> Self:
        """Mine the keyphrases of `texts`, and fit their network in `iterations` rounds of EM.

        Phrases among `names`, such as the corpus's titles and anchors, are favoured.
        """
        progress("Mining phrases", 0, 1)
        corpus = TokenizedCorpus(list(map(plain_words, texts)))
        phrases, prose_terms = mine(corpus, names)
        passages = [passage for text_range in corpus.ranges for passage in _passages(*text_range)]
        causes = _mention_matrix(phrases, (corpus.stems(*passage) for passage in passages))
        all_terms, effects = _term_matrix([corpus.text(*passage) for passage in passages])
        progress("Mining phrases", 1, 1)
        kept = np.flatnonzero(document_frequencies(effects) >= 2)
        effects = effects[:, kept]
        network = NoisyOr.start(causes, effects)
        for done, improved in enumerate(network.improve(causes, effects, iterations), 1):
            progress("Learning keyphrases", done, iterations)
            network = improved
        return cls(phrases, [all_terms[column] for column in kept], network, frozenset(prose_terms))

    def best(self, limit: int | None = None) -> list[Keyphrase]:
        """Return up to `limit` of the corpus's own keyphrases, the best first."""
        return [Keyphrase(phrase.spelling, phrase.quality) for phrase in self.phrases[:limit]]

    def infer(self, text: str, limit: int = 10) -> list[Keyphrase]:
        """Return up to `limit` keyphrases that the text is about, mentioned or not, the best first."""
        _, explained, mentioned = self._analyse(text)
        return self._ranked(explained, mentioned, limit)

    def vector(self, text: str) -> Floats:
        """Return, for each keyphrase of `best()`, the probability that a passage of the text is about it."""
        probabilities, _, _ = self._analyse(text)
        return probabilities

    def name(self, words: Iterable[str], limit: int) -> list[str]:
        """Return up to `limit` keyphrases for some words, such as a topic's. A mapping gives each word a weight."""
        causes, probabilities, explained = self.network.infer(np.zeros(0, np.int32), self._present(" ".join(words)))
        scores = np.zeros(len(self.phrases), np.float32)
        scores[causes] = probabilities * explained * (probabilities >= MIN_PROBABILITY)
        if not isinstance(words, Mapping):
            return [keyphrase.phrase for keyphrase in self._ranked(scores, set(), limit)]
        # The network knows only whether a word is present, so a topic's fortieth word would count as much as its first.
        ranked = self._ranked(scores * self._mean_weights(words), set(), limit)
        return [keyphrase.phrase for keyphrase in ranked if keyphrase.score >= MIN_NAME_SCORE]

    def label_words(self, words: Iterable[str]) -> list[str]:
        """Return the words that could name a topic, in order: no fillers, and none only from code or tables."""
        labels = list(filter(is_label, words))
        return [word for word in labels if stem_of(word) in self.prose_terms or not word.isascii()] or labels

    def to_files(self) -> dict[str, bytes]:
        """Return the content of each file that `from_files` reads."""
        links = self.network.links
        weights, parents = links.data.astype(np.float16), links.indices.astype(np.uint16)
        arrays = {"leaks": self.network.leaks, "weights": weights, "parents": parents, "starts": links.indptr}
        phrases = [(key, spelling, round(quality, 4)) for key, spelling, quality in self.phrases]
        names = {"format": FORMAT, "usual_size": self.network.usual_size, "phrases": phrases, "terms": self.terms}
        names["prose_terms"] = sorted(self.prose_terms)
        return {ARRAYS: dump_arrays(arrays), NAMES: json.dumps(names, separators=(",", ":")).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        """Read what `to_files` returned. Raises `ModelError` if it is damaged."""
        with reporting_damage("The keyphrase model"):
            names, arrays = load_json(files, NAMES), load_arrays(files[ARRAYS])
            phrases = list(map(MinedPhrase._make, names["phrases"]))
            parts = arrays["weights"].astype(np.float32), arrays["parents"].astype(np.int32), arrays["starts"]
            links = csr_array(parts, shape=(len(phrases) + len(names["terms"]), len(phrases)))
            links.check_format(full_check=True)  # the compiled loops don't check bounds
            if names["format"] != FORMAT or arrays["leaks"].shape != links.shape[:1]:
                raise ValueError("its parts don't fit each other")
            network = NoisyOr(links, arrays["leaks"], names["usual_size"])
            return cls(phrases, names["terms"], network, frozenset(names.get("prose_terms", ())))

    def _analyse(self, text: str) -> tuple[Floats, Floats, set[int]]:
        """Return each keyphrase's probability, how much of the text it explains, and the ones that are mentioned."""
        probabilities, explained = np.zeros((2, len(self.phrases)), np.float32)
        text = plain_words(text[:MAX_CHARACTERS])
        tokens, starts, ends = tokenize(text)
        passages = [
            (text[starts[first] : ends[stop - 1]], self._matcher.mentions(list(map(stem_of, tokens[first:stop]))))
            for first, stop in _passages(0, len(tokens))
        ]
        sample = passages[:: 1 + len(passages) // MAX_PASSAGES]
        for passage, mentions in sample:
            observed = np.unique(np.array(mentions, np.int32))
            causes, posterior, effects = self.network.infer(observed, self._present(passage))
            probabilities[causes] += posterior / len(sample)
            explained[causes] += posterior * (effects + 0.1) * (posterior >= MIN_PROBABILITY)
        return probabilities, explained, {number for _, mentions in passages for number in mentions}

    def _present(self, text: str) -> Ints:
        columns = {self._columns[term] for term in _content_terms(text) if term in self._columns}
        return np.array(sorted(columns), np.int32)

    def _mean_weights(self, words: Mapping[str, float]) -> Floats:
        """Return, for each keyphrase, the mean weight of the words that it can cause, by the strength of its links."""
        weights = {column: weight for word, weight in words.items() for column in self._present(word).tolist()}
        links = self.network.links[np.fromiter(weights, np.intp) + self.network.causes]
        totals = np.fromiter(weights.values(), np.float32) @ links
        return np.asarray(totals / np.maximum(links.sum(axis=0), 1e-9), np.float32)

    def _ranked(self, scores: Floats, mentioned: Collection[int], limit: int) -> list[Keyphrase]:
        scores = scores * self._quality_weights
        return [
            Keyphrase(self.phrases[number].spelling, float(scores[number] / scores.max()), number in mentioned)
            for number in largest(scores, limit)
        ]

    @cached_property
    def _quality_weights(self) -> Floats:
        return np.array([phrase.quality**0.25 for phrase in self.phrases], np.float32)

    @cached_property
    def _matcher(self) -> PhraseMatcher:
        return PhraseMatcher({phrase.key: number for number, phrase in enumerate(self.phrases)})

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}


async def load_keyphrases(db: Db | None = None, progress: OnProgress = silent) -> Keyphrases:
    """Return the `Keyphrases` of a database's pages, or with no `db`, the bundled ones of a general encyclopaedia.

    A database's are learned on first use and after its pages change, which reports to `progress`.
    """
    if db is None:
        folder = bundled("models") / "keyphrases"
        return Keyphrases.from_files({name: (folder / name).read_bytes() for name in (NAMES, ARRAYS)})
    async with Store(db) as store, store.transaction():
        key = await current_key(store, FORMAT)
        if saved := await load_if_fresh(store, "keyphrases", key):
            return Keyphrases.from_files(saved)
        texts, names, code_terms = await sample_texts(store)
    if not texts:
        raise EmptyStoreError(store.location)
    learned = Keyphrases.learn(texts, names, progress)
    files = replace(learned, prose_terms=learned.prose_terms - code_terms).to_files()
    await save_if_free(db, "keyphrases", with_key(files, key))
    return Keyphrases.from_files(files)


async def sample_texts(store: Store) -> tuple[list[str], set[str], set[str]]:
    """Return the openings of pages without their code, up to a fixed amount in all; their titles and anchors; and the
    terms that they use mostly in code.
    """
    urls = await store.pages.urls()
    urls = sorted(Random(0).sample(urls, min(len(urls), SAMPLE_PAGES)))
    texts, names, in_code = [], set[str](), Counter[str]()
    async for document in store.pages.documents(urls):
        cuts = [0, *(offset for block in document.code for offset in block), len(document.text)]
        prose = "\n\n".join(document.text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
        length = min(SAMPLE_CHARACTERS // len(urls), MAX_PAGE_CHARACTERS)
        texts.append(f"{document.title}\n\n{prose[:length]}")
        in_code.update(term_counts(" ".join(document.text[start:end] for start, end in document.code)[:length]))
        anchors = (link.anchor for link in document.links if link.start is not None)
        names.update(name for name in (document.title, *document.aliases, *anchors) if len(name) <= MAX_NAME_LENGTH)
    in_prose = term_counts(" ".join(texts)) if in_code else {}
    return texts, names, {term for term, uses in in_code.items() if uses > MAX_CODE_RATIO * in_prose.get(term, 0)}


def _passages(first: int, stop: int) -> Iterable[tuple[int, int]]:
    """Cut a range of tokens into stretches of about equal length."""
    count = max(1, round((stop - first) / PASSAGE_TOKENS))
    return pairwise(first + (stop - first) * number // count for number in range(count + 1)) if stop > first else ()


def _mention_matrix(phrases: Sequence[MinedPhrase], passages: Iterable[Sequence[str]]) -> Sparse:
    """(passages, phrases) of ones, from each passage's stems."""
    matcher = PhraseMatcher({phrase.key: number for number, phrase in enumerate(phrases)})
    mentions = list(map(matcher.mentions, passages))
    edges = np.cumsum([0, *map(len, mentions)], dtype=np.int32)
    return count_matrix(np.fromiter(chain.from_iterable(mentions), np.int32), edges, len(phrases)).sign()


def _term_matrix(passages: Sequence[str]) -> tuple[list[str], Sparse]:
    """The terms of some passages, and (passages, terms) of ones."""
    lexicon, columns, edges = WordLexicon(_content_terms), [np.zeros(0, np.int32)], [0]
    for first in range(0, len(passages), PASSAGES_AT_ONCE):
        numbers, own_edges = lexicon.read_all(passages[first : first + PASSAGES_AT_ONCE])
        columns.append(numbers)
        edges += (edges[-1] + own_edges[1:]).tolist()
    return lexicon.names, count_matrix(np.concatenate(columns), np.array(edges), len(lexicon.names)).sign()


def _content_terms(text: str) -> list[str]:
    return [term for term in terms(text) if not term.isdigit()]
