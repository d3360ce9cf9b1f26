"""The features of each candidate by name."""

from itertools import chain

import numpy as np

from linkscent.core.arrays import Floats, Ints
from linkscent.linker.anchor_index import ANY_FORM, usage_column
from linkscent.linker.candidates import NameCandidates, max_by_group
from linkscent.linker.mentions import ACRONYM, CASES, LOWER_CASE
from linkscent.linker.names import IDENTIFIER, Role
from linkscent.linker.retrieval import Columns, NamedFeatures, Targets
from linkscent.linker.source import Source
from linkscent.linker.sparse_rows import Cells, places_in, row_sizes, values_at, weighted_sum

BATCH = 4096  # candidates; this bounds the memory in use
# Those of the target's features that also tell the senses of a phrase apart.
OF_TARGET = (
    *(
        "text words",
        "text words rank",
        "opening words",
        "text similarity",
        "outlinks",
        "in the corpus",
        "links back",
        "same folder",
    ),
    *("text citing", "text citing point", "neighbours linking", "share of neighbours", "inlinks", "citations"),
)


def name_features(source: Source, names: NameCandidates, targets: Targets) -> NamedFeatures:
    rows = np.searchsorted(targets.pages, names.pages).astype(np.int32)
    parts = [_passage_features(source, names, targets, rows), _coherence_features(source, names)]
    parts.append(NamedFeatures(*({key: it[key][rows] for key in OF_TARGET if key in it} for it in targets.features)))
    content, inlinks = _mention_features(source, names), _anchor_features(names)
    inlinks |= _neighbour_features(source, names, targets)
    for part in parts:
        content, inlinks = content | part.content, inlinks | part.inlinks
    # A common phrase, or a name that its own page has to qualify, depends the more on the topic.
    inlinks["text citing when common"] = inlinks["mentioned"] * inlinks["text citing point"]
    content["other words when qualified"] = content["short title"] * content["other words"]
    return NamedFeatures(content, inlinks)


def _anchor_features(names: NameCandidates) -> Columns:
    """How often the corpus links the phrase at all (link probability), and to this page (commonness)."""
    stats, first, best = names.stats, names.first, names.best
    internal = np.bincount(names.groups, names.prose_links)[names.groups]
    return {
        "mentioned": np.log1p(stats.could_link[first]),
        "linked": np.log1p(names.prose_links),
        "ever linked": names.prose_links > 0,
        "listed": np.log1p(names.all_links - names.prose_links),
        "log link probability": np.log(stats.link_probability[first]),
        "form linked": np.log1p(stats.form_linking[best]),
        "form probability": stats.form_probability[best],
        "log form probability": np.log(stats.form_probability[best]),
        "inside an anchor": stats.outer_probability[best],
        "share internal": (internal + 0.5) / (np.maximum(stats.pages_linking[first], internal) + 0.5),
    }


def _neighbour_features(source: Source, names: NameCandidates, targets: Targets) -> Columns:
    """Link probability again, among the pages that are most like this text."""
    usage, rows = source.index.usage, targets.neighbours
    columns = usage_column(names.stats.mentions.phrases[names.first], ANY_FORM)
    weights = targets.likeness * source.index.has_links[rows]
    weights /= max(weights.mean() if len(rows) else 0, 1e-9)
    mentioning, links = weighted_sum(usage.mentioned, rows, weights)[columns], Cells.of(usage.senses, rows)
    linking = np.bincount(links.columns, weights[links.rows], usage.senses.shape[1])[names.senses]
    overall = (names.all_links + 0.1) / (np.maximum(names.stats.could_link[names.first], names.all_links) + 1)
    probability = (linking + overall) / (np.maximum(mentioning, linking) + 1)
    return {
        "neighbours mentioning": np.log1p(mentioning),
        "neighbours' probability": probability,
        "log neighbours' probability": np.log(probability),
    }


def _mention_features(source: Source, names: NameCandidates) -> Columns:
    """What kind of name the phrase is, and how it is written in this text."""
    index, text, stats, mentions, best = source.index, source.text, names.stats, names.stats.mentions, names.best
    phrases, roles = mentions.phrases[best], index.senses.roles[names.senses]
    keys = [index.phrases.keys[phrase] for phrase in phrases.tolist()]
    present, earliest, numbers = np.unique(mentions.phrases, return_index=True, return_inverse=True)
    number = np.searchsorted(present, phrases)
    forms_used = np.zeros(len(present), np.int32)  # a bit for each. "Go home" doesn't show that Go is a name.
    np.bitwise_or.at(forms_used, numbers, ~mentions.sentence_case << mentions.forms)
    forms_used = forms_used[number]
    several_words, is_title = np.array([" " in key for key in keys]), roles & Role.TITLE > 0
    spans = zip(mentions.starts[best].tolist(), mentions.ends[best].tolist(), strict=True)
    spellings = [text.text[start:end] for start, end in spans]
    share = (mentions.ends - mentions.starts + 2) / np.diff(text.paragraphs)[text.paragraph_at(mentions.starts)]
    firsts, lasts, alone = mentions.positions, text.token_at(mentions.ends - 1), ~stats.nested & ~mentions.in_compound
    before, after = source.edges[firsts - 1, 0], source.edges[lasts + 1, 3]
    sides = np.bincount(numbers, np.exp(before + after) * alone)[number]
    frequency = stats.pages_mentioning[names.first] / (len(index.pages.urls) + 50)
    return {
        "title": is_title,
        "title of several words": is_title & several_words,
        "short title": roles & (Role.TITLE | Role.SHORT_TITLE) == Role.SHORT_TITLE,
        "heading": roles == Role.HEADING,
        "one-word heading": (roles == Role.HEADING) & ~several_words,
        "part of a title": roles & ~Role.HEADING == Role.TITLE_PART,
        "only an anchor": roles == 0,
        "spelt as named": (forms_used & index.senses.name_forms[names.senses] > 0) & (roles > 0),
        "idf": index.phrases.idf[phrases],
        "document frequency": frequency,
        "root of frequency": np.sqrt(frequency),
        "linked elsewhere": np.log1p(np.bincount(names.groups, names.prose_links)[names.groups] - names.prose_links),
        "length": np.log([len(key) for key in keys]),
        "several words": several_words,
        "not alphabetic": np.array([not key.replace(" ", "").isalpha() for key in keys]),
        "identifier": np.array([bool(IDENTIFIER.fullmatch(spelling)) for spelling in spellings]),
        "lower case": mentions.forms[best] % CASES == LOWER_CASE,
        "sentence case": mentions.sentence_case[best] & (forms_used >> mentions.forms[best] & 1 == 0),
        "capitals": mentions.forms[best] % CASES >= ACRONYM,
        "repeats": np.log1p(np.bincount(numbers, alone)[number]),
        "nested": stats.nested[best],
        "in compound": mentions.in_compound[best],
        "beside a name": mentions.beside_name[best],
        "whole block": max_by_group(alone & (share > 0.8), numbers.astype(np.int32), len(present))[number],
        "word before": before[best],
        "word after": after[best],
        "words around": np.log(sides + 0.1),
        "first position": np.log1p(mentions.positions[earliest[number]]),
        "share before": mentions.positions[earliest[number]] / mentions.tokens,
        "once": np.bincount(numbers)[number] == 1,
        "text length": np.full(len(keys), np.log1p(mentions.tokens)),
    }


def _coherence_features(source: Source, names: NameCandidates) -> NamedFeatures:
    """How the target is linked with the text's other likely targets."""
    is_name = source.index.senses.roles[names.senses] > 0
    priors = (names.prose_links + 0.1 * is_name) / (names.stats.could_link[names.first] + 1)
    pages, numbers = np.unique(names.pages, return_inverse=True)
    distinct = np.unique(names.senses, return_index=True)[1]
    weights = np.sqrt(max_by_group(priors, numbers.astype(np.int32), len(pages)))
    links, outlinks = source.index.usage.links, Cells.of(source.index.usage.links, pages)
    others = places_in(pages, links.shape[1])[outlinks.columns]
    sources, others = outlinks.rows[others >= 0], others[others >= 0]
    to_others = np.bincount(sources, weights[others], len(pages))
    content = {
        "links to others": np.log1p(to_others)[numbers],
        "share to others": (to_others / (row_sizes(links, pages) + 2))[numbers],
    }
    inlinks = {
        "links from others": np.log1p(np.bincount(others, weights[sources], len(pages)))[numbers],
        "other names": np.log1p(np.maximum(np.bincount(numbers[distinct], priors[distinct])[numbers] - priors, 0)),
        "link density": np.full(len(priors), np.log((priors[distinct].sum() + 0.1) / names.stats.mentions.tokens)),
    }
    return NamedFeatures(content, inlinks)


def _passage_features(source: Source, names: NameCandidates, targets: Targets, rows: Ints) -> NamedFeatures:
    """How near each target is to the paragraph of the mention, and how far behind the best sense of the phrase."""
    index, text, pages, paragraphs = source.index, source.text, names.pages, names.paragraphs
    by_name = list(map(index.columns_of_phrase, names.stats.mentions.phrases[names.first].tolist()))
    owners = np.repeat(np.arange(len(rows)), list(map(len, by_name)))
    terms = np.array(list(chain.from_iterable(by_name)), np.int32)  # of all the phrases
    in_page, in_title = (values_at(it, pages[owners], terms) for it in (index.pages.words, index.pages.title_words))
    places, in_paragraph = places_in(text.terms, len(index.space.idf))[terms], np.zeros_like(in_page)
    in_paragraph[places >= 0] = values_at(text.paragraph_words, paragraphs[owners[places >= 0]], places[places >= 0])

    def of_phrase(values: Floats) -> Floats:
        return np.bincount(owners, values, len(rows)).astype(np.float32)

    shared = targets.in_paragraph["words"]
    content = {
        "paragraph similarity": _closeness(text.points, paragraphs, index.pages.points[targets.pages], rows),
        "paragraph words": np.sqrt(shared),
        # Every sense shares the phrase's own words.
        "other words": np.sqrt(np.maximum(shared - of_phrase(in_page * in_paragraph), 0)),
        "describes the page": np.sqrt(of_phrase(in_page)),
        "share of title": of_phrase(in_title**2),
        "paragraph citing point": _closeness(text.points, paragraphs, targets.cited_from, rows),
        "paragraph citing": np.sqrt(targets.in_paragraph["citing"]),
    }
    for name in ("paragraph similarity", "paragraph words", "paragraph citing point"):
        best = max_by_group(content[name], names.groups, len(names.stats.best_of_group))
        content[f"{name} margin"] = content[name] - best[names.groups]
    inlinks = {name: content.pop(name) for name in list(content) if "citing" in name}
    return NamedFeatures(content, inlinks)


def _closeness(points: Floats, rows: Ints, other_points: Floats, other_rows: Ints) -> Floats:
    """The Bhattacharyya coefficient of each pair of rows."""
    roots, other_roots = np.sqrt(points), np.sqrt(other_points)
    batches = (slice(first, first + BATCH) for first in range(0, len(rows), BATCH))
    return np.concatenate([np.vecdot(roots[rows[at]], other_roots[other_rows[at]]) for at in batches])
