"""The link model, which turns features into probabilities: its bundled prior, and how a corpus's links adapt it.

It has two stages. The first gives the probability that a phrase is linked to a page that it may name. The second weighs
that with the passages' meaning, and gives the probability that the text links to a page at all. Each is fitted twice:
once with all features, and once as if every target were new, without those that come from the links to it.
"""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from linkscent.core.arrays import Flags, Floats, Ints
from linkscent.core.data_paths import bundled
from linkscent.core.records import OnProgress
from linkscent.linker.anchor_index import AnchorIndex, TrainingPage
from linkscent.linker.anchors import edge_counts, edge_odds
from linkscent.linker.candidates import NameCandidates, find_names, max_by_group
from linkscent.linker.features import name_features
from linkscent.linker.names import Role
from linkscent.linker.retrieval import Columns, NamedFeatures, Targets, find_targets
from linkscent.linker.source import Corpus, Source
from linkscent.model.regression import ConditionalLogit, fit_conditional_logit
from linkscent.model.storage import Files, dump_arrays, load_arrays

CACHE_VERSION = 8  # raise it whenever the tables, the phrase keys, the features, the prior or its topics change
PRIOR_FILE = "prior.npz"
MIN_LINKS = 30  # fewer don't adapt the prior
PENALTY = 4.0
# How much the weights for a small corpus count, by the number of pages. Even a large one needs them while it has no
# links, since the prior alone then often misses most of the links that authors make.
SMALLNESS = {25: 1.0, 110: 0.5}
MANY_LINKS = 80  # from this many links, they don't count at all
MAX_EXAMPLES = 500_000
NEWNESS = 0.7  # each link to a page multiplies by this the chance that it is too new to have been linked
# In log odds. Held-out pages are linked less than the fit expects, and new pages whose titles they use, more.
CAUTION, NEW_TITLE_BONUS = 0.2, 0.65


class FeatureMatrix(NamedTuple):
    """The features of candidates, ready to be weighed."""

    values: Floats  # (candidates, features), with those that need links to the target last
    names: list[str]
    content: int  # how many don't need them

    @classmethod
    def of(cls, features: NamedFeatures) -> "FeatureMatrix":
        columns = features.content | features.inlinks
        return cls(as_matrix(columns), list(columns), len(features.content))

    def column(self, name: str) -> Floats:
        return self.values[:, self.names.index(name)] if self.names else np.zeros(0, np.float32)

    def matrix(self, as_new: bool) -> Floats:
        return self.values[:, : self.content] if as_new else self.values


@dataclass(frozen=True)
class Candidates:
    """All that one text might link to."""

    targets: Targets
    target_table: FeatureMatrix
    inlinks: Floats  # of each target
    names: NameCandidates | None
    name_table: FeatureMatrix
    roles: Ints  # of each name
    groups: Ints
    rows: Ints  # its target


def find_candidates(
    source: Source, may_name: Callable[[Ints], Flags], may_cite: Callable[[Ints], Flags] | None = None
) -> Candidates | None:
    """The two functions say which pages may be candidates by name, and by meaning if that differs."""
    none = np.zeros(0, np.int32)
    names = find_names(source, may_name)
    if not (targets := find_targets(source, names, may_cite or may_name)):
        return None
    about = targets, FeatureMatrix.of(targets.features), source.inlinks(targets.pages)
    if not names:
        return Candidates(*about, None, FeatureMatrix(np.zeros((0, 0), np.float32), [], 0), none, none, none)
    roles, rows = source.index.senses.roles[names.senses], np.searchsorted(targets.pages, names.pages).astype(np.int32)
    return Candidates(*about, names, FeatureMatrix.of(name_features(source, names, targets)), roles, names.groups, rows)


@dataclass(frozen=True)
class Stages:
    names: ConditionalLogit
    targets: ConditionalLogit

    def probabilities(self, found: Candidates, as_new: bool) -> tuple[Floats, Floats]:
        of_names = _name_probabilities(self.names, found, as_new)
        features = _target_matrix(found, of_names, as_new)
        return of_names, self.targets.probabilities(features, np.arange(len(features), dtype=np.int32))


@dataclass(frozen=True)
class LinkModel:
    cited: Stages  # with all features
    new: Stages
    spans: ConditionalLogit
    edges: Floats  # as from `edge_counts`
    links: int = 0  # how many the corpus had to learn from
    smallness: float = 0  # how much the weights for a small corpus count

    def probabilities(self, found: Candidates) -> tuple[Floats, Floats]:
        """The probability of each candidate by name, and of each target."""
        of_names, of_targets = self.cited.probabilities(found, as_new=False)
        names_if_new, targets_if_new = self.new.probabilities(found, as_new=True)
        # A lack of links to a page says nothing against it, as far as it may be new.
        new = NEWNESS**found.inlinks
        of_names += new[found.rows] * np.maximum(names_if_new - of_names, 0)
        of_targets += new * np.maximum(targets_if_new - of_targets, 0)
        odds = of_targets * np.exp(NEW_TITLE_BONUS * new * _has_title(found) - CAUTION)
        of_targets = odds / (odds + 1 - of_targets)
        if self.smallness:
            names_in_small = _in_small_corpus("names", found.name_table, found.groups)
            in_small = _in_small_corpus("targets", found.target_table, np.arange(len(new), dtype=np.int32))
            in_small = np.maximum(in_small, max_by_group(names_in_small, found.rows, len(new)))
            of_names += self.smallness * (names_in_small - of_names)
            of_targets += self.smallness * (in_small - of_targets)
        return of_names, of_targets


def _in_small_corpus(stage: str, table: FeatureMatrix, groups: Ints) -> Floats:
    weights = np.array(
        [_small_corpus_weights()[stage].get(name, 0) for name in [*table.names, "intercept"]], np.float32
    )
    unbounded = np.full(len(table.names), np.inf, np.float32)
    return ConditionalLogit(weights, -unbounded, unbounded).probabilities(table.values, groups)


@cache
def _small_corpus_weights() -> dict[str, dict[str, float]]:
    return tomllib.loads((bundled("models") / "linker" / "small_corpus.toml").read_text("utf-8"))


def _usable_names(found: Candidates, as_new: bool) -> Flags:
    return (found.roles > 0) | (not as_new)


def _name_probabilities(logit: ConditionalLogit, found: Candidates, as_new: bool) -> Floats:
    probabilities = np.zeros(len(found.rows), np.float32)
    if (usable := _usable_names(found, as_new)).any():
        probabilities[usable] = logit.probabilities(found.name_table.matrix(as_new)[usable], found.groups[usable])
    return probabilities


def _has_title(found: Candidates) -> Floats:
    return max_by_group(found.roles & Role.TITLE, found.rows, len(found.inlinks))


def _summary_of_names(found: Candidates, probabilities: Floats) -> Columns:
    count = len(found.inlinks)
    best = max_by_group(probabilities, found.rows, count)
    any_of = 1 - np.exp(np.bincount(found.rows, np.log1p(-0.999 * probabilities), count))
    return {
        "named": best > 0,
        "best name": best,
        "root of best name": np.sqrt(best),
        "any name": np.log((any_of + 0.003) / (1.003 - any_of)),
        "title mentioned": _has_title(found),
    }


def _target_matrix(found: Candidates, by_name: Floats, as_new: bool) -> Floats:
    """A target's meaning counts the less, the surer its name is."""
    summary, meaning = _summary_of_names(found, by_name), found.target_table.matrix(as_new)
    return np.hstack([as_matrix(summary), meaning, meaning * summary["root of best name"][:, None]])


def as_matrix(columns: Columns) -> Floats:
    return np.array(list(columns.values()), np.float32).T


class Example(NamedTuple):
    found: Candidates
    linked_names: Flags
    linked_targets: Flags


def sources_of(corpus: Corpus, training: Sequence[TrainingPage], edges: Floats) -> Iterator[Source]:
    """Each page as if it were a new document, and every third as if it weren't stored. `edges` counts their anchors."""
    for number, (page, text, anchors) in enumerate(training):
        odds = edge_odds((edges - edge_counts(text, anchors)).take(text.buckets, axis=0))
        yield Source(corpus, text, page, [page], corpus.locations[page], odds, placed=number % 3 > 0)


def example_of(source: Source) -> Example | None:
    if not (found := find_candidates(source, lambda pages: pages != source.page)):
        return None
    usage, senses = source.index.usage, found.names.senses if found.names else found.rows
    return Example(found, source.own(usage.senses, senses) > 0, source.own(usage.links, found.targets.pages) > 0)


def train(corpus: Corpus, training: Sequence[TrainingPage], progress: OnProgress) -> LinkModel:
    """The prior, adapted to the links of some of the corpus's pages."""
    links = sum(len({anchor.page for anchor in it.anchors} - {None, it.page}) for it in training)
    by_pages = np.interp(np.log(len(corpus.locations)), np.log(list(SMALLNESS)), list(SMALLNESS.values()))
    prior = replace(load_prior(), links=links, smallness=float(by_pages * max(1 - links / MANY_LINKS, 0)))
    if links < MIN_LINKS:
        return prior
    edges = sum((edge_counts(it.passages, it.anchors) for it in training), prior.edges)
    examples, rows = [], 0
    for done, source in enumerate(sources_of(corpus, training, edges), 1):
        if rows < MAX_EXAMPLES and (example := example_of(source)):
            examples.append(example)
            rows += len(example.linked_names)
        progress("Learning to link", done, len(training))
    cited, new = fit_stages(examples, False, PENALTY, prior.cited), fit_stages(examples, True, PENALTY, prior.new)
    return replace(prior, cited=cited, new=new, edges=edges)


def fit_stages(examples: Sequence[Example], as_new: bool, penalty: float, prior: Stages | None = None) -> Stages:
    rows = (_name_rows(example, as_new) for example in examples if example.found.names)
    names = fit_rows(rows, penalty, prior.names if prior else None)
    rows = (_target_rows(example, names, as_new) for example in examples)
    return Stages(names, fit_rows(rows, penalty, prior.targets if prior else None))


Rows = tuple[Floats, Ints, Flags]  # for some candidates: their features, their groups, and which were chosen


def _can_teach(found: Candidates, as_new: bool) -> Flags:
    """A page that no other links to may be new itself, and then the links that it lacks are no examples."""
    return (found.inlinks > 0) | (not as_new)


def _name_rows(example: Example, as_new: bool) -> Rows:
    found, usable = example.found, _usable_names(example.found, as_new)
    usable &= _can_teach(found, as_new)[found.rows]
    return found.name_table.matrix(as_new)[usable], found.groups[usable], example.linked_names[usable]


def _target_rows(example: Example, names: ConditionalLogit, as_new: bool) -> Rows:
    found = example.found
    usable = found.targets.by_content | (not as_new)
    usable[found.rows[_usable_names(found, as_new)]] = True
    usable &= _can_teach(found, as_new)
    features = _target_matrix(found, _name_probabilities(names, found, as_new), as_new)[usable]
    return features, np.arange(len(features), dtype=np.int32), example.linked_targets[usable]


def fit_rows(all_rows: Iterable[Rows], penalty: float, prior: ConditionalLogit | None = None) -> ConditionalLogit:
    parts = [rows for rows in all_rows if len(rows[1])]
    if prior and not parts:
        return prior
    features, groups, chosen = zip(*parts, strict=True)
    offsets = np.cumsum([0, *(it.max() + 1 for it in groups)], dtype=np.int32)
    numbered = np.concatenate([it + offset for it, offset in zip(groups, offsets, strict=False)])
    return fit_conditional_logit(np.concatenate(features), numbered, np.concatenate(chosen), penalty, prior)


@cache
def load_prior() -> LinkModel:
    prior: LinkModel = _assemble(LinkModel, load_arrays((bundled("models") / "linker" / PRIOR_FILE).read_bytes()))
    return prior


def to_files(index: AnchorIndex, link_model: LinkModel) -> Files:
    """Not compressed, since they are read for every `link` and written after every change."""
    parts = {"index.npz": index, "arrays.npz": link_model}
    return {name: dump_arrays(flatten(part), compress=False) for name, part in parts.items()}


def from_files(files: Files) -> tuple[AnchorIndex, LinkModel] | None:
    """None if the files are missing or damaged."""
    try:
        index, link_model = load_arrays(files["index.npz"]), load_arrays(files["arrays.npz"])
        return _assemble(AnchorIndex, index), _assemble(LinkModel, link_model)
    except (KeyError, ValueError):
        return None


def flatten(record: Any, prefix: str = "") -> dict[str, Any]:
    """The values of nested dataclasses, by dotted names."""
    if not is_dataclass(record):
        return {prefix[:-1]: record}
    parts = (flatten(getattr(record, it.name), f"{prefix}{it.name}.") for it in fields(record))
    return {key: value for part in parts for key, value in part.items()}


def _assemble(kind: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return values[prefix[:-1]]
    return kind(**{it.name: _assemble(it.type, values, f"{prefix}{it.name}.") for it in fields(kind)})
