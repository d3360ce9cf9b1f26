"""From features to probabilities: by what the corpus's links teach, or by a prior where it has too few."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from linkscent.core.arrays import Flags, Floats, Ints
from linkscent.core.progress import OnProgress
from linkscent.linker.anchor_index import AnchorIndex, NameSurvey, Testimony, UsageSurvey
from linkscent.linker.candidates import among, find_candidates
from linkscent.linker.features import Evidence, Shortlister, as_matrix, link_evidence
from linkscent.model.factor_model import Model
from linkscent.model.regression import ConditionalLogit, fit_conditional_logit
from linkscent.store import Store

# Log-odds for each piece of evidence; "" is the intercept. docs/internals/methods.md says where these come from.
LINK_PRIOR = {
    "": -2.7,
    "widespread": -2.6,
    "spelt as named": 0.9,
    "rarity": 0.25,
    "several words": 0.8,
    "lower case": -0.6,
    "repeats": 0.3,
    "beside a name": -1.9,
    "segment closeness": 2.6,
    "segment words": 1.75,
    # Set by judgement from here on.
    "opening capital": -0.6,  # as for lower case
    "nested": -3.0,
    "glued": -4.0,
    "short title": -4.0,
    "other words when qualified": 8.0,
    "heading": -2.3,
    "one-word heading": -1.0,  # mostly "Options", "Errors" and the like
    "unnamed": -2.0,
    "linked": 1.5,
    "segment closeness lead": 4.0,
    "segment words lead": 8.0,
}
FURTHER_PRIOR = {"": -8.0, "segment closeness": 3.0, "segment words": 6.0}
SMALL, LARGE, SMALL_CORPUS_BONUS = 50, 2000, 2.0


@dataclass(frozen=True)
class LinkModel:
    link: ConditionalLogit | None
    further: ConditionalLogit | None
    pages: int

    def link_chances(self, evidence: Evidence, groups: Ints) -> Floats:
        if self.link:
            return self.link.probabilities(as_matrix(evidence), groups)
        return _by_prior(LINK_PRIOR, evidence, groups, self._smallness())

    def further_chances(self, evidence: Evidence) -> Floats:
        alone = np.arange(len(evidence["cited"]), dtype=np.int32)
        if self.further:
            return self.further.probabilities(as_matrix(evidence), alone)
        return _by_prior(FURTHER_PRIOR, evidence, alone, self._smallness())

    def _smallness(self) -> float:
        """A writer with a few notes made each one to be pointed at; an encyclopedia has a page for everything."""
        return SMALL_CORPUS_BONUS * float(np.clip(np.log(LARGE / self.pages) / np.log(LARGE / SMALL), 0, 1))


def _by_prior(prior: dict[str, float], evidence: Evidence, groups: Ints, bonus: float) -> Floats:
    names = [name for name in prior if name]
    weights = np.array([*(prior[name] for name in names), prior[""] + bonus], np.float32)
    unbounded = np.full(len(names), np.inf, np.float32)
    return ConditionalLogit(weights, -unbounded, unbounded).probabilities(
        as_matrix({name: evidence[name] for name in names}), groups
    )


TRAINING_PAGES = 2000
FURTHER_TRAINING_PAGES = 400
MAX_EXAMPLES = 1_000_000
MIN_CHOSEN = 200  # with fewer links than this to learn from, the prior is the better guide

Examples = tuple[Evidence, Ints, Flags]  # one page's evidence, its groups of rivals, and which the author chose


async def learn_links(
    store: Store, urls: Sequence[str], page_at: Callable[[str], int | None], model: Model, progress: OnProgress
) -> tuple[AnchorIndex, LinkModel]:
    knowledge, witnesses = await survey(store, urls, page_at, model, progress)
    link = fit_examples(link_examples(knowledge, witnesses, progress))
    further = fit_examples(_further_examples(knowledge, witnesses[:FURTHER_TRAINING_PAGES])) if link else None
    return knowledge, LinkModel(link, further, len(urls))


async def survey(
    store: Store, urls: Sequence[str], page_at: Callable[[str], int | None], model: Model, progress: OnProgress
) -> tuple[AnchorIndex, list[Testimony]]:
    """A page with no links may just not have been linked yet, so only pages with some are trained on."""
    names, done = NameSurvey(model, page_at), count(1)
    async for document in store.pages.documents(urls):
        names.add(document)
        progress("Collecting anchors", next(done), len(urls))
    knowledge = names.finish()
    linking = np.flatnonzero(np.diff(knowledge.targets.links.indptr))
    sample = np.random.default_rng(0).permutation(linking)[:TRAINING_PAGES].tolist()
    usage, pages, wanted, witnesses = UsageSurvey(knowledge, model, page_at), count(), set(sample), {}
    async for document in store.pages.documents(urls):
        page = next(pages)
        if testimony := usage.add(page, document, keep=page in wanted):
            witnesses[page] = testimony
        progress("Counting mentions", page + 1, len(urls))
    return knowledge, [witnesses[page] for page in sample if page in witnesses]


def link_examples(knowledge: AnchorIndex, witnesses: list[Testimony], progress: OnProgress) -> Iterator[Examples]:
    for done, own in enumerate(witnesses, 1):
        if found := find_candidates(knowledge, own.reading, [own.page], own):
            chosen = among(found.spots.mentions.keys[found.first], found.pages, own.senses_listed)
            yield link_evidence(knowledge, own.reading, found, own.citing), found.groups, chosen
        progress("Learning to link", done, len(witnesses))


def _further_examples(knowledge: AnchorIndex, witnesses: list[Testimony]) -> Iterator[Examples]:
    shortlist = Shortlister(knowledge.targets)
    for own in witnesses:
        found = find_candidates(knowledge, own.reading, [own.page], own)
        _, pages, evidence = shortlist(own.reading, [own.page, *(found.pages if found else ())], own.citing)
        if evidence:
            chosen = np.isin(pages, [page for _, page in own.senses_listed])
            yield evidence, np.arange(len(pages), dtype=np.int32), chosen


def fit_examples(examples: Iterable[Examples]) -> ConditionalLogit | None:
    features, groups, chosen, rows = [], [], [], 0
    for evidence, page_groups, page_chosen in examples:
        features.append(as_matrix(evidence))
        groups.append(page_groups + rows)
        chosen.append(page_chosen)
        rows += len(page_groups)
        if rows > MAX_EXAMPLES:
            break
    if sum(map(np.count_nonzero, chosen)) < MIN_CHOSEN:
        return None
    # Few names may be ambiguous, and chance must not teach that the worse-fitting sense is the right one.
    helpful = [name.endswith(" lead") for name in evidence]
    return fit_conditional_logit(np.concatenate(features), np.concatenate(groups), np.concatenate(chosen), helpful)
