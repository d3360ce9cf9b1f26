"""A text as the linker reads it: its tokens and mentions, and the words of each of its sentences and paragraphs."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Flags, Floats, Ints, Sparse, unit_rows
from linkscent.linker.mentions import NumberedTokens, PhraseFinder
from linkscent.linker.sparse_rows import membership, places_in, row_numbers
from linkscent.linker.topics import load_topics
from linkscent.model.factor_model import SHORT_TEXT_ITERATIONS
from linkscent.text.lexicon import TermLexicon, TokenLexicon, count_matrix
from linkscent.text.passages import sentence_starts
from linkscent.text.tfidf import tfidf

TOKEN_BUCKETS = 2**14
# Added to the squared length of a passage's vector, so that a passage of two words isn't a perfect match.
DAMPING = 40.0
PARAGRAPH_BREAK = "\n\n"


class WordSpace:
    """The terms of a corpus with their idf. A last column stands for all other terms."""

    def __init__(self, known: Sequence[str], idf: Floats) -> None:
        self.idf = np.append(idf, idf.max(initial=1))
        self._columns = {term: column for column, term in enumerate(known)}

    def column(self, term: str) -> int:
        return self._columns.get(term, len(self._columns))

    def counts(self, texts: Sequence[Sequence[str]]) -> Sparse:
        columns = np.array([self.column(term) for text in texts for term in text], np.int32)
        return count_matrix(columns, np.cumsum([0, *map(len, texts)], dtype=np.int32), len(self.idf))

    def vectors(self, counts: Sparse, damping: float = DAMPING) -> Sparse:
        """The tf-idf of each row of counts, at nearly unit length."""
        return _vectors(counts, self.idf, damping)


def _vectors(counts: Sparse, idf: Floats, damping: float = DAMPING) -> Sparse:
    weights, rows = tfidf(counts.data, idf[counts.indices]), row_numbers(counts)
    lengths = np.sqrt(np.bincount(rows, weights**2, counts.shape[0]) + damping + 1e-9)
    weights *= (1 / lengths).astype(np.float32)[rows]
    return csr_array((weights, counts.indices, counts.indptr), counts.shape)


class Lexicons(NamedTuple):
    """The texts of a corpus share these, so that each word is analysed once."""

    tokens: TokenLexicon
    terms: TermLexicon


class AnalysedText:
    def __init__(
        self,
        text: str,
        is_body: Flags,
        finder: PhraseFinder,
        space: WordSpace,
        lexicons: Lexicons | None = None,
        compiled: bool = False,
    ) -> None:
        """`is_body` is false for each character of a heading, whose words count but can't be linked.

        `compiled` is as in `PriorTopics.fold_in`.
        """
        self.text = text
        lexicons = lexicons or Lexicons(TokenLexicon(), TermLexicon())
        tokens = NumberedTokens.of(text, lexicons.tokens)
        mentions = finder.find(tokens)
        self.mentions = mentions.where(is_body[mentions.starts])
        self.token_starts, self.token_ends = tokens.starts, tokens.ends
        # The last stands for what is before the text and after it.
        self.buckets = np.append(lexicons.tokens.values(_bucket, tokens.numbers), np.int32(_bucket(PARAGRAPH_BREAK)))

        self.sentences = np.array([*(sentence_starts(text) or [0]), len(text)], np.int32)  # their edges
        self.paragraphs = np.array([0, *(gap.end() for gap in re.finditer(r"\n\n\s*", text)), len(text)], np.int32)
        self.is_body = is_body[self.sentences[:-1]]  # of each sentence
        numbers, edges = lexicons.terms.read_all([text[start:end] for start, end in pairwise(self.sentences.tolist())])
        self.paragraph_of = self.paragraph_at(self.sentences[:-1])  # for each sentence
        grouping = membership(self.paragraph_of, len(self.paragraphs) - 1)

        # The vectors have a column for each of the text's own terms, which spares every product the corpus's width.
        columns = lexicons.terms.values(space.column, numbers)
        whole = space.vectors(count_matrix(columns, edges[[0, -1]], len(space.idf)))
        self.terms: Ints = whole.indices.astype(np.int32)  # their columns in the WordSpace, in order
        self.words: Floats = whole.data
        columns, idf = places_in(self.terms, len(space.idf))[columns], space.idf[self.terms]
        self.sentence_words = _vectors(count_matrix(columns, edges, len(idf)), idf)
        self.sentence_words.data *= self.is_body[row_numbers(self.sentence_words)]
        self.paragraph_words = _vectors(count_matrix(columns, edges[grouping.indptr], len(idf)), idf)

        vocabulary = load_topics().vocabulary
        content = grouping @ vocabulary.matrix_of(lexicons.terms.values(vocabulary.column, numbers), edges)
        self.points = load_topics().fold_in(content, 2 * SHORT_TEXT_ITERATIONS, compiled=compiled)  # of the paragraphs
        self.point = unit_rows(content.sum(axis=1) @ self.points)

    def paragraph_at(self, offsets: Ints) -> Ints:
        return part_at(self.paragraphs[:-1], offsets)

    def sentence_at(self, offsets: Ints) -> Ints:
        return part_at(self.sentences[:-1], offsets)

    def token_at(self, offsets: Ints) -> Ints:
        return part_at(self.token_starts, offsets)


def part_at(starts: Ints, offsets: Ints) -> Ints:
    """For each offset, the number of the last part that starts at or before it."""
    return np.maximum(np.searchsorted(starts, offsets, "right") - 1, 0).astype(np.int32)


def _bucket(token: str) -> int:
    spelling = unicodedata.normalize("NFC", token).lower().replace("\u2019", "'")
    return zlib.crc32(spelling.encode(errors="replace")) % TOKEN_BUCKETS
