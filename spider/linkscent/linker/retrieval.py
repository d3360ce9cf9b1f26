"""Candidates by meaning: the pages that a text's passages would cite, and the features of each such target."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from linkscent.core.arrays import Flags, Floats, Indices, Ints, Sparse, largest, unit_rows
from linkscent.linker.candidates import NameCandidates
from linkscent.linker.source import Source
from linkscent.linker.sparse_rows import (
    Cells,
    distinct_sorted,
    membership,
    places_in,
    ranges,
    row_numbers,
    row_sizes,
    weighted_sum,
)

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
    neighbours: Ints  # the pages that are most like the text
    likeness: Floats  # the weight of each of those
    cited_from: Floats  # (targets, factors): the point of the pages that cite it
    anchor_words: Sparse
    places: Ints  # (targets, PLACES): the sentences that fit it best, best first
    fits: Floats  # and how well
    in_paragraph: Columns  # for each candidate by name: the cosine of its paragraph with each field of its target


class _Matches(NamedTuple):
    cosines: Columns
    places: Ints
    fits: Floats
    in_paragraph: Columns
    opening: Floats  # how well each target's words match the text's first sentences


def find_targets(source: Source, names: NameCandidates | None, allowed: Callable[[Ints], Flags]) -> Targets | None:
    """The pages that are named, and the best of those that share the text's words or are cited in such words."""
    corpus, index, text = source.corpus, source.index, source.text
    none, citations = np.zeros(0, np.int32), index.citations
    named, paragraphs = (names.pages, names.paragraphs) if names else (none, none)
    similarity, by_title, cited_so = corpus.matches(text.terms, text.words)
    similarity[list(source.copies)] = 0
    neighbours = np.array(largest(similarity, NEIGHBOURS), np.int32)
    likeness = similarity[neighbours] ** 2
    votes = weighted_sum(index.usage.links, neighbours, likeness).astype(np.float32)
    by_content = _best([similarity, by_title])
    by_links = _best([votes, np.bincount(citations.targets, (cited_so * source.is_other_citation) ** 4, len(votes))])
    found = np.array(sorted((by_content | by_links).difference(named.tolist())), np.int32)
    if not len(pages := distinct_sorted(np.append(named, found[allowed(found)]))):
        return None

    owners, rows = ranges(corpus.first_citation[pages], corpus.first_citation[pages + 1])
    owners, rows = owners[source.is_other_citation[rows]], rows[source.is_other_citation[rows]]
    summed, table = membership(owners, len(pages), rows, len(citations.sources)), index.pages
    anchor_words = _normalised(summed @ citations.anchor_words)
    citing_words = _normalised(summed @ citations.context_words)
    citing_pages = membership(owners, len(pages), citations.sources[rows], len(votes))
    cited_from = unit_rows(citing_pages @ table.points + table.points[pages])
    own = {"words": table.words, "title": table.title_words, "lead": table.lead_words}
    fields = {name: Cells.of(matrix, pages) for name, matrix in own.items()}
    fields |= {"anchors": Cells.of(anchor_words), "citing": Cells.of(citing_words)}
    named_rows = np.searchsorted(pages, named)
    cosines, places, fits, in_paragraph, opening = _match(source, fields, len(pages), named_rows, paragraphs)

    roots = np.sqrt(text.point)
    content = {name: values for name, values in cosines.items() if name.endswith(tuple(own))}
    content["text similarity"] = np.sqrt(table.points[pages]) @ roots
    content["opening words"] = np.sqrt(opening)
    inlinks = {name: values for name, values in cosines.items() if name not in content}
    inlinks["text citing point"] = np.sqrt(cited_from) @ roots
    inlinks["neighbours linking"] = np.sqrt(votes[pages])
    inlinks["share of neighbours"] = np.sqrt(votes[pages] / (likeness.sum() + 1e-3))
    counts = source.inlinks(pages)
    inlinks = _relative(inlinks) | {
        "inlinks": np.log1p(counts),
        "citations": np.log1p(np.bincount(owners, minlength=len(pages))),
        "no inlinks": counts == 0,
    }
    content = _relative(content) | _place_features(source, pages) | _cue_features(source, places, fits)
    features, is_by_content = NamedFeatures(content, inlinks), np.array([page in by_content for page in pages.tolist()])
    about = neighbours, likeness, cited_from, anchor_words, places, fits, in_paragraph
    return Targets(pages, is_by_content, features, *about)


def _best(rankings: list[NDArray[Any]]) -> set[int]:
    return {page for scores in rankings for page in largest(scores, RETRIEVED)}


def _normalised(vectors: Sparse) -> Sparse:
    """A sum of vectors that is longer than 1 is scaled to that length."""
    rows = row_numbers(vectors)
    lengths = np.sqrt(np.bincount(rows, vectors.data**2, vectors.shape[0]))
    vectors.data *= (1 / np.maximum(lengths, 1)).astype(np.float32).take(rows)
    return vectors


def _by_word(fields: list[Cells], count: int, places: Ints, terms: int) -> Sparse:
    """(the text's terms, fields x targets). `places` has each term's place among the text's."""
    rows = np.concatenate([cells.rows + at * count for at, cells in enumerate(fields)])
    columns = places.take(np.concatenate([cells.columns for cells in fields]))
    kept = np.flatnonzero(columns >= 0)
    ends = np.searchsorted(rows.take(kept), np.arange(len(fields) * count + 1, dtype=np.int32)).astype(np.int32)
    values = np.concatenate([cells.values for cells in fields]).take(kept)
    return csc_array((values, columns.take(kept), ends), (terms, len(fields) * count)).tocsr()


def _batches(passages: Sparse) -> Iterator[tuple[int, Sparse]]:
    for first in range(0, passages.shape[0], BATCH):
        yield first, passages[first : first + BATCH] if passages.shape[0] > BATCH else passages


def _match(source: Source, fields: dict[str, Cells], count: int, named: Indices, paragraphs: Ints) -> _Matches:
    """How well each field of each target matches the best sentence, the best paragraph and the whole text.

    `named` and `paragraphs` have the target and the paragraph of each candidate by name.
    """
    text = source.text
    columns = places_in(text.terms, len(source.index.space.idf))
    by_word = _by_word(list(fields.values()), count, columns, len(text.terms))
    # The product of a sentence's 0s and 1s with a title's squares is the share of the title that it has.
    titles = _by_word([fields["title"]], count, columns, len(text.terms))
    titles.data **= 2
    best, in_paragraph = np.zeros((2, len(fields) * count), np.float32), np.zeros((len(named), len(fields)), np.float32)
    covered, fits = np.zeros(count, np.float32), np.zeros((count, PLACES), np.float32)
    places, opening = np.zeros((count, PLACES), np.int32), np.zeros(count, np.float32)
    for first, batch in _batches(text.paragraph_words):
        cosines = (batch @ by_word).toarray()
        best[0] = np.maximum(best[0], cosines.max(axis=0))
        here = (paragraphs >= first) & (paragraphs < first + BATCH)
        in_paragraph[here] = cosines.reshape(-1, len(fields), count)[paragraphs[here] - first, :, named[here]]
    for first, batch in _batches(text.sentence_words):
        cosines, shares = (batch @ by_word).toarray(), (batch.sign() @ titles).toarray()
        best[1], covered = np.maximum(best[1], cosines.max(axis=0)), np.maximum(covered, shares.max(axis=0))
        opening += cosines[: np.searchsorted(text.sentences[first:], OPENING_CHARACTERS), :count].sum(axis=0)
        fits = np.hstack([fits, cosines.reshape(-1, len(fields), count).mean(axis=1).T])
        order, targets = _best_columns(fits), np.arange(count)[:, None]
        fits = fits[targets, order]
        places = np.where(order < PLACES, places[targets, order % PLACES], order + first - PLACES).astype(np.int32)
    units = {"paragraph": best[0], "sentence": best[1], "text": text.words @ by_word}
    features = {
        f"{unit} {field}": np.sqrt(values)
        for unit, all_values in units.items()
        for field, values in zip(fields, all_values.reshape(-1, count), strict=True)
    }
    by_field = dict(zip(fields, in_paragraph.T, strict=True))
    return _Matches(features | {"share of title": covered}, places, fits, by_field, opening)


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
    below = np.array(list(map(np.ndarray.searchsorted, np.sort(values), values)))
    ranks = np.log(values.shape[1] + 1 - below)
    ranks = np.where(values > 0, np.minimum(ranks, 4), 4)
    relative = {f"{name} over best": row for name, row in zip(columns, shares, strict=True)}
    return columns | relative | {f"{name} rank": row for name, row in zip(columns, ranks, strict=True)}


def _place_features(source: Source, pages: Ints) -> Columns:
    """What kind of page the target is, and where it stands from the text if that is in the corpus."""
    links, placed = Cells.of(source.index.usage.links, pages), source.page is not None and source.placed
    up, down = source.corpus.steps(source.location, pages)
    links_back = np.bincount(links.rows, links.columns == source.page, len(pages))
    return {
        "outlinks": np.log1p(row_sizes(source.index.usage.links, pages)),
        "target's terms": np.log1p(row_sizes(source.index.pages.words, pages)),
        "title's terms": np.log1p(row_sizes(source.index.pages.title_words, pages)),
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
