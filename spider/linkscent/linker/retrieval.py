"""Candidates by meaning: the pages that a text's passages would cite, and the features of each such target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from linkscent.core.arrays import Flags, Floats, Indices, Ints, Sparse, largest, scaled_rows, unit_rows
from linkscent.linker.candidates import ranges
from linkscent.linker.passages import membership, row_numbers
from linkscent.linker.source import Source

RETRIEVED = 15  # pages, from each ranking
NEIGHBOURS = 30
BATCH = 512  # passages; this bounds the memory in use
OPENING_CHARACTERS = 300
PLACES = 3  # the sentences that are considered for a target's anchor

Columns = dict[str, NDArray[Any]]  # each feature's value for each candidate


class NamedFeatures(NamedTuple):
    content: Columns  # what is known even of a target that nothing links to yet
    inlinks: Columns  # what comes from the links to the target


@dataclass(frozen=True)
class Targets:
    """Each array has a row for each page that the text may link to."""

    pages: Ints  # in order
    by_content: Flags  # whether it was retrieved without the help of links to it
    features: NamedFeatures
    neighbours: Sparse  # (1, pages): the weights of the pages that are most like the text
    cited_from: Floats  # (targets, factors): the point of the pages that cite it
    anchor_words: Sparse
    citing_words: Sparse
    places: Ints  # (targets, PLACES): the sentences that fit it best, best first
    fits: Floats  # and how well


def find_targets(source: Source, named: Ints, allowed: Callable[[Ints], Flags]) -> Targets | None:
    """The pages that are `named`, and the best of those that share the text's words or are cited in such words."""
    corpus, index, text = source.corpus, source.index, source.text
    words, citations = text.words, index.citations
    similarity = (words @ corpus.by_word).toarray()[0]
    similarity[list(source.copies)] = 0
    nearest = np.array(largest(similarity, NEIGHBOURS), np.int32)
    neighbours = csr_array((similarity[nearest] ** 2, nearest, [0, len(nearest)]), (1, len(similarity)))
    votes = (neighbours @ index.usage.links).toarray()[0]
    cited_so = (words @ corpus.by_citing_word).toarray()[0] * source.is_other_citation
    by_content = _best([similarity, (words @ corpus.by_title_word).toarray()[0]])
    by_links = _best([votes, np.bincount(citations.targets, cited_so**4, len(votes))])
    found = np.setdiff1d(np.union1d(by_content, by_links), named)
    if not len(pages := np.union1d(named, found[allowed(found)]).astype(np.int32)):
        return None

    owners, rows = ranges(corpus.first_citation[pages], corpus.first_citation[pages + 1])
    owners, rows = owners[source.is_other_citation[rows]], rows[source.is_other_citation[rows]]
    summed = membership(owners, len(pages))
    anchor_words = _normalised(summed @ citations.anchor_words[rows])
    citing_words = _normalised(summed @ citations.context_words[rows])
    cited_from = unit_rows(summed @ index.pages.points[citations.sources[rows]] + index.pages.points[pages])
    table = index.pages
    fields = {"words": table.words[pages], "title": table.title_words[pages], "lead": table.lead_words[pages]}
    cosines, places, fits = _match(source, fields | {"anchors": anchor_words, "citing": citing_words})

    roots = np.sqrt(text.point)
    content = {name: values for name, values in cosines.items() if name.endswith(tuple(fields))}
    content["text similarity"] = np.sqrt(table.points[pages]) @ roots
    opening: Floats = text.sentence_words[: int(np.searchsorted(text.sentences, OPENING_CHARACTERS))].sum(axis=0)
    content["opening words"] = np.sqrt(fields["words"] @ opening)
    inlinks = {name: values for name, values in cosines.items() if name not in content}
    inlinks["text citing point"] = np.sqrt(cited_from) @ roots
    inlinks["neighbours linking"] = np.sqrt(votes[pages])
    inlinks["share of neighbours"] = np.sqrt(votes[pages] / (neighbours.sum() + 1e-3))
    counts = source.inlinks(pages)
    inlinks = _relative(inlinks) | {
        "inlinks": np.log1p(counts),
        "citations": np.log1p(np.bincount(owners, minlength=len(pages))),
        "no inlinks": counts == 0,
    }
    content = _relative(content) | _place_features(source, pages) | _cue_features(source, places, fits)
    features, is_by_content = NamedFeatures(content, inlinks), np.isin(pages, by_content)
    return Targets(pages, is_by_content, features, neighbours, cited_from, anchor_words, citing_words, places, fits)


def _best(rankings: list[NDArray[Any]]) -> Ints:
    return np.array([page for scores in rankings for page in largest(scores, RETRIEVED)], np.int32)


def _normalised(vectors: Sparse) -> Sparse:
    """A sum of vectors that is longer than 1 is scaled to that length."""
    lengths = np.sqrt(np.bincount(row_numbers(vectors), vectors.data**2, vectors.shape[0]))
    return scaled_rows(vectors, 1 / np.maximum(lengths, 1))


def _match(source: Source, fields: dict[str, Sparse]) -> tuple[Columns, Ints, Floats]:
    """How well each field of each target matches the best sentence, the best paragraph and the whole text."""
    text, count = source.text, fields["words"].shape[0]
    stacked = vstack(list(fields.values()), "csr")
    # The product of a sentence's 0s and 1s with a title's squares is the share of the title that it has.
    present = text.words.indices
    by_word, titles = stacked[:, present].T.tocsr(), fields["title"][:, present].power(2).T.tocsr()
    best = np.zeros((2, len(fields) * count), np.float32)
    covered, fits = np.zeros(count, np.float32), np.zeros((count, PLACES), np.float32)
    places = np.zeros((count, PLACES), np.int32)
    for first in range(0, text.paragraph_words.shape[0], BATCH):
        cosines = (text.paragraph_words[first : first + BATCH][:, present] @ by_word).toarray()
        best[0] = np.maximum(best[0], cosines.max(axis=0))
    for first in range(0, text.sentence_words.shape[0], BATCH):
        batch = text.sentence_words[first : first + BATCH][:, present]
        cosines, shares = (batch @ by_word).toarray(), (batch.sign() @ titles).toarray()
        best[1], covered = np.maximum(best[1], cosines.max(axis=0)), np.maximum(covered, shares.max(axis=0))
        fits = np.hstack([fits, cosines.reshape(-1, len(fields), count).mean(axis=1).T])
        places = np.hstack([places, np.broadcast_to(first + np.arange(len(shares), dtype=np.int32), shares.T.shape)])
        order = _best_columns(fits)
        fits, places = np.take_along_axis(fits, order, 1), np.take_along_axis(places, order, 1)
    units = {"paragraph": best[0], "sentence": best[1], "text": text.words.data @ by_word}
    columns = {
        f"{unit} {field}": np.sqrt(values)
        for unit, all_values in units.items()
        for field, values in zip(fields, all_values.reshape(-1, count), strict=True)
    }
    return columns | {"share of title": covered}, places, fits


def _best_columns(values: Floats) -> Indices:
    """(rows, PLACES): where each row's largest values are, largest first, and the earlier of equal ones."""
    left, best = values.copy(), []
    for _ in range(PLACES):
        best.append(left.argmax(axis=1))
        left[np.arange(len(left)), best[-1]] = -np.inf
    return np.column_stack(best)


def _relative(columns: Columns) -> Columns:
    """Each feature as it is, over the best candidate's, and by its rank."""
    values = np.array(list(columns.values()), np.float32)
    shares = (values / np.maximum(values.max(axis=1, keepdims=True), 1e-3)) ** 2
    ranks = np.log([len(row) + 1 - np.searchsorted(np.sort(row), row) for row in values]) if values.size else values
    ranks = np.where(values > 0, np.minimum(ranks, 4), 4)
    relative = {f"{name} over best": row for name, row in zip(columns, shares, strict=True)}
    return columns | relative | {f"{name} rank": row for name, row in zip(columns, ranks, strict=True)}


def _place_features(source: Source, pages: Ints) -> Columns:
    """What kind of page the target is, and where it stands from the text if that is in the corpus."""
    links, placed = source.index.usage.links[pages], source.page is not None and source.placed
    up, down = source.corpus.steps(source.location, pages)
    links_back = np.bincount(row_numbers(links), links.indices == source.page, len(pages))
    return {
        "outlinks": np.log1p(np.diff(links.indptr)),
        "target's terms": np.log1p(np.diff(source.index.pages.words.indptr)[pages]),
        "title's terms": np.log1p(np.diff(source.index.pages.title_words.indptr)[pages]),
        "sentences": np.full(len(pages), np.log(len(source.text.sentences))),
        "in the corpus": np.full(len(pages), placed),
        "links back": placed * links_back,
        "same folder": placed & (up + down == 0),
    }


def _cue_features(source: Source, places: Ints, fits: Floats) -> Columns:
    """Whether the sentences that fit best read like ones that have a link, as after "see"."""
    text = source.text
    odds = np.exp(source.edges[:-2, 0] + source.edges[1:-1, 1])
    by_sentence = np.bincount(text.sentence_at(text.token_starts[1:]), odds, len(text.sentences))
    cues = np.log1p(by_sentence)[places]
    return {"cue": cues[:, 0], "cued fit": np.sqrt((cues * fits).max(axis=1))}
