"""What an anchor looks like: the words at its edges, and the runs of words that could carry a link to a page."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Doubles, Flags, Floats, Ints, Sparse
from linkscent.linker.anchor_index import Anchor, AnchorIndex
from linkscent.linker.mentions import phrase_key
from linkscent.linker.names import Role, is_naming_term
from linkscent.linker.passages import TOKEN_BUCKETS, AnalysedText
from linkscent.linker.retrieval import Columns, Targets
from linkscent.linker.source import Source
from linkscent.text.tokens import terms

EDGES = 4  # the token before an anchor, its first, its last, and the one after it
MAX_WORDS = 6
# The least share of a page's title, or of its anchors, that several words must have, and that one alone must.
MIN_SHARE, MIN_SHARE_ALONE = 0.25, 0.8
# Words that only spaces divide. An apostrophe, hyphen or dot inside a word is part of it.
_WORD = re.compile(r"\w+(?:[-'\u2019./:]\w+)*(?:\(\)|\+\+)?")


def edge_counts(text: AnalysedText, anchors: Iterable[Anchor]) -> Floats:
    """(TOKEN_BUCKETS, EDGES + 1): how often each token is at each edge of an anchor, and would be by chance."""
    spans = np.array([(it.start, it.start + len(it.text) - 1) for it in anchors if it.in_prose], np.int32)
    firsts, lasts = text.token_at(spans.reshape(-1, 2)).T
    counts = np.zeros((TOKEN_BUCKETS, EDGES + 1), np.float32)
    np.add.at(counts, (text.buckets[np.column_stack([firsts - 1, firsts, lasts, lasts + 1])], np.arange(EDGES)), 1)
    counts[:, EDGES] = np.bincount(text.buckets, minlength=TOKEN_BUCKETS) * len(spans) / len(text.buckets)
    return counts


def edge_odds(counts: Floats) -> Floats:
    """(tokens, EDGES) log odds, from the tokens' rows of `edge_counts`."""
    counts = np.maximum(counts, 0) + 1
    return np.asarray(np.log(counts[:, :EDGES] / counts[:, EDGES:]), np.float32)


class Spans(NamedTuple):
    starts: Ints
    ends: Ints
    features: Columns
    is_whole: Flags  # it ends with a term, and cuts no name in two


def find_spans(source: Source, targets: Targets, row: int) -> Spans | None:
    """The runs of words that describe a target, in the sentences that fit it best."""
    text, index, page = source.text, source.index, int(targets.pages[row])
    places = [(place, fit) for place, fit in zip(targets.places[row], targets.fits[row], strict=True) if fit > 0]
    found = [(word, fit) for at, fit in places for word in _WORD.finditer(text.text, *text.sentences[at : at + 2])]
    if not found:
        return None
    starts, ends = np.array([word.span() for word, _ in found], np.int32).T
    by_word = [list(filter(is_naming_term, terms(word[0]))) for word, _ in found]
    counts = index.space.counts(by_word)
    fields = {"title": (index.pages.title_words, page), "words": (index.pages.words, page)}
    fields |= {"lead": (index.pages.lead_words, page), "anchors": (targets.anchor_words, row)}
    weights = {name: _weights(counts, matrix, at) for name, (matrix, at) in fields.items()}
    describes = weights["title"] + weights["words"] + weights["anchors"]

    is_joined = [text.text[end:start] == " " for end, start in zip(ends, starts[1:], strict=False)]
    runs = np.cumsum([0, *np.logical_not(is_joined)])
    firsts = np.repeat(np.arange(len(found)), MAX_WORDS)
    lasts = firsts + np.tile(np.arange(MAX_WORDS), len(found))
    firsts, lasts = firsts[lasts < len(found)], lasts[lasts < len(found)]

    def total(values: NDArray[Any]) -> Doubles:
        sums = np.append(0, np.cumsum(values))
        return np.asarray(np.maximum(sums[lasts + 1] - sums[firsts], 0), np.float64)

    kept = (runs[firsts] == runs[lasts]) & (total(describes > 0) > 0)
    # A reader must be able to tell from the words where the link leads.
    shares = np.maximum(total(weights["title"] ** 2), total(weights["anchors"] ** 2))
    kept &= shares >= np.where(
        total(np.array([len(it) for it in by_word]) * (describes > 0)) > 1, MIN_SHARE, MIN_SHARE_ALONE
    )
    # A name of the page has been judged as one already.
    kept[kept] = [
        not _is_name(index, text.text[start:end], page)
        for start, end in zip(starts[firsts[kept]], ends[lasts[kept]], strict=True)
    ]
    if not kept.any():
        return None
    firsts, lasts = firsts[kept], lasts[kept]
    opening, closing = text.token_at(starts[firsts]), text.token_at(ends[lasts] - 1)
    has_term = np.array(list(map(bool, by_word)))
    is_capitalised = np.array([word[0][0].isupper() for word, _ in found])
    in_name = np.append(is_capitalised[:-1] & is_capitalised[1:] & is_joined, False)  # with the next word
    in_phrase = np.append((describes[:-1] > 0) & (describes[1:] > 0) & is_joined, False)
    features = {name: np.sqrt(total(values**2)) for name, values in weights.items()} | {
        "sentence": np.log([found[at][1] / places[0][1] for at in firsts]),
        "words long": lasts - firsts,
        "one word": lasts == firsts,
        "other terms": total(has_term & (describes == 0)),
        "first describes": np.sqrt(describes[firsts]),
        "last describes": np.sqrt(describes[lasts]),
        "first is a term": has_term[firsts],
        "last is a term": has_term[lasts],
        "splits a name": in_name[firsts - 1] | in_name[lasts],
        "cuts its start": in_phrase[firsts - 1],
        "cuts its end": in_phrase[lasts],
        "word before": source.edges[opening - 1, 0],
        "first word": source.edges[opening, 1],
        "last word": source.edges[closing, 2],
        "word after": source.edges[closing + 1, 3],
    }
    return Spans(starts[firsts], ends[lasts], features, has_term[lasts] & ~(in_name[firsts - 1] | in_name[lasts]))


def _is_name(index: AnchorIndex, words: str, page: int) -> bool:
    if (phrase := index.finder.number(phrase_key(words))) is None:
        return False
    senses = slice(*index.phrases.first_sense[phrase : phrase + 2])
    return bool(((index.senses.pages[senses] == page) & (index.senses.roles[senses] & Role.TITLE > 0)).any())


def _weights(counts: Sparse, vectors: Sparse, row: int) -> Floats:
    """The weight of each word's terms in one of the vectors."""
    return np.asarray(counts @ vectors[[row]].toarray()[0], np.float32)
