"""The link model, which turns features into probabilities: how it is trained, and how it is cached with its index."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from linkscent.core.arrays import Flags, Floats, Ints
from linkscent.core.records import OnProgress
from linkscent.linker.anchor_index import AnchorIndex, PageTable, PhraseTable, SenseTable, TrainingPage
from linkscent.linker.candidates import find_candidates, in_pairs
from linkscent.linker.features import Columns, PassageRetriever, link_features
from linkscent.model.regression import ConditionalLogit, fit_conditional_logit
from linkscent.model.storage import Files, dump_arrays, load_arrays

CACHE_VERSION = 3  # raise it whenever the tables, the phrase keys or the features change
FURTHER_TRAINING_PAGES = 400
MAX_EXAMPLES = 1_000_000
MIN_LINKS = 200  # with fewer to learn from, the prior is the better guide

# Log-odds for each feature. docs/internals/methods.md says where these come from.
LINK_PRIOR = {
    "intercept": -2.7,
    "document frequency": -2.6,
    "spelt as named": 0.9,
    "idf": 0.25,
    "several words": 0.8,
    "lower case": -0.6,
    "repeats": 0.3,
    "beside a name": -1.9,
    "segment similarity": 2.6,
    "segment words": 1.75,
    # Set by judgement from here on.
    "sentence case": -0.6,  # as for lower case
    "nested": -3.0,
    "in compound": -4.0,
    "short title": -4.0,
    "other words when qualified": 8.0,
    "heading": -2.3,
    "one-word heading": -1.0,  # mostly "Options", "Errors" and the like
    "only an anchor": -2.0,
    "linked": 1.5,
    "segment similarity margin": 4.0,
    "segment words margin": 8.0,
}
FURTHER_PRIOR = {"intercept": -8.0, "segment similarity": 3.0, "segment words": 6.0}
# A writer with a few notes made each one to be linked to, while an encyclopedia has a page for everything.
# So the prior's intercept gets a bonus, which falls to 0 between these numbers of pages.
SMALL_CORPUS, LARGE_CORPUS, SMALL_CORPUS_BONUS = 50, 2000, 2.0

Examples = tuple[Columns, Ints, Flags]  # for one page's candidates: their features, groups, and which were linked


@dataclass(frozen=True)
class LinkModel:
    """A model is None where the corpus had too few links to fit it, and a prior is used in its place."""

    link: ConditionalLogit | None
    further: ConditionalLogit | None
    pages: int

    def link_probabilities(self, features: Columns, groups: Ints) -> Floats:
        return self._probabilities(self.link, LINK_PRIOR, features, groups)

    def further_probabilities(self, features: Columns) -> Floats:
        groups = np.arange(len(features["cited"]), dtype=np.int32)
        return self._probabilities(self.further, FURTHER_PRIOR, features, groups)

    def _probabilities(
        self, logit: ConditionalLogit | None, prior: dict[str, float], features: Columns, groups: Ints
    ) -> Floats:
        if not logit:
            features = {name: features[name] for name in prior if name != "intercept"}
            smallness = float(np.clip(np.log(LARGE_CORPUS / self.pages) / np.log(LARGE_CORPUS / SMALL_CORPUS), 0, 1))
            weights = [*map(prior.get, features), prior["intercept"] + SMALL_CORPUS_BONUS * smallness]
            unbounded = np.full(len(features), np.inf, np.float32)
            logit = ConditionalLogit(np.array(weights, np.float32), -unbounded, unbounded)
        return logit.probabilities(_as_matrix(features), groups)


def train(index: AnchorIndex, training: list[TrainingPage], progress: OnProgress) -> LinkModel:
    link = fit(link_examples(index, training, progress))
    further = fit(_further_examples(index, training[:FURTHER_TRAINING_PAGES])) if link else None
    return LinkModel(link, further, len(index.pages.urls))


def link_examples(index: AnchorIndex, training: list[TrainingPage], progress: OnProgress) -> Iterator[Examples]:
    for done, own in enumerate(training, 1):
        if candidates := find_candidates(index, own.text, [own.page], own):
            linked = in_pairs(candidates.stats.mentions.phrases[candidates.first], candidates.pages, own.all_links)
            yield link_features(index, own.text, candidates, own.citing), candidates.groups, linked
        progress("Learning to link", done, len(training))


def _further_examples(index: AnchorIndex, training: list[TrainingPage]) -> Iterator[Examples]:
    retriever = PassageRetriever(index.pages)
    for own in training:
        named = find_candidates(index, own.text, [own.page], own)
        _, pages, features = retriever.retrieve(own.text, [own.page, *(named.pages if named else ())], own.citing)
        if features:
            yield features, np.arange(len(pages), dtype=np.int32), np.isin(pages, [page for _, page in own.all_links])


def fit(examples: Iterable[Examples]) -> ConditionalLogit | None:
    matrices, groups, linked, rows = [], [], [], 0
    for features, page_groups, page_linked in examples:
        matrices.append(_as_matrix(features))
        groups.append(page_groups + rows)
        linked.append(page_linked)
        rows += len(page_groups)
        if rows > MAX_EXAMPLES:
            break
    if sum(map(np.count_nonzero, linked)) < MIN_LINKS:
        return None
    # Few phrases may be ambiguous, and noise in those few must not favour the sense that fits worse.
    positive = [name.endswith(" margin") for name in features]
    return fit_conditional_logit(np.concatenate(matrices), np.concatenate(groups), np.concatenate(linked), positive)


def _as_matrix(features: Columns) -> Floats:
    return np.column_stack(list(features.values())).astype(np.float32)


def to_files(index: AnchorIndex, link_model: LinkModel) -> Files:
    parts = vars(index) | {"link": link_model.link, "further": link_model.further}
    values = {f"{name}.{key}": value for name, part in parts.items() if part for key, value in asdict(part).items()}
    return {"arrays.npz": dump_arrays(values)}


def from_files(files: Files) -> tuple[AnchorIndex, LinkModel] | None:
    """None if the files are missing or damaged."""
    try:
        values = load_arrays(files["arrays.npz"])
    except (KeyError, ValueError):
        return None

    def part(name: str, kind: type) -> Any:
        own = {key.partition(".")[2]: value for key, value in values.items() if key.startswith(f"{name}.")}
        return kind(**own) if own else None

    index = AnchorIndex(part("phrases", PhraseTable), part("senses", SenseTable), part("pages", PageTable))
    return index, LinkModel(part("link", ConditionalLogit), part("further", ConditionalLogit), len(index.pages.urls))
