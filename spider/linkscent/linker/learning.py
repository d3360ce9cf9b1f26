"""Learns from a corpus's own links which words carry a link, and to where."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from linkscent.core.arrays import Flags, Ints
from linkscent.core.progress import OnProgress
from linkscent.learn.choice import Choice, fit_choice
from linkscent.learn.model import Model
from linkscent.linker.candidates import among, find_candidates
from linkscent.linker.evidence import Evidence, as_matrix, link_evidence
from linkscent.linker.further import Shortlister
from linkscent.linker.judging import Judges
from linkscent.linker.knowledge import Knowledge
from linkscent.linker.survey import NameSurvey, Testimony, UsageSurvey
from linkscent.store import Store

TRAINING_PAGES = 2000
FURTHER_TRAINING_PAGES = 400
MAX_EXAMPLES = 1_000_000
MIN_CHOSEN = 200  # with fewer links than this to learn from, the prior is the better guide

Examples = tuple[Evidence, Ints, Flags]  # one page's evidence, its groups of rivals, and which the author chose


async def learn_links(
    store: Store, urls: Sequence[str], page_at: Callable[[str], int | None], model: Model, progress: OnProgress
) -> tuple[Knowledge, Judges]:
    knowledge, witnesses = await survey(store, urls, page_at, model, progress)
    link = fit_examples(link_examples(knowledge, witnesses, progress))
    further = fit_examples(_further_examples(knowledge, witnesses[:FURTHER_TRAINING_PAGES])) if link else None
    return knowledge, Judges(link, further, len(urls))


async def survey(
    store: Store, urls: Sequence[str], page_at: Callable[[str], int | None], model: Model, progress: OnProgress
) -> tuple[Knowledge, list[Testimony]]:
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


def link_examples(knowledge: Knowledge, witnesses: list[Testimony], progress: OnProgress) -> Iterator[Examples]:
    for done, own in enumerate(witnesses, 1):
        if found := find_candidates(knowledge, own.reading, [own.page], own):
            chosen = among(found.spots.mentions.keys[found.first], found.pages, own.senses_listed)
            yield link_evidence(knowledge, own.reading, found, own.citing), found.groups, chosen
        progress("Learning to link", done, len(witnesses))


def _further_examples(knowledge: Knowledge, witnesses: list[Testimony]) -> Iterator[Examples]:
    shortlist = Shortlister(knowledge.targets)
    for own in witnesses:
        found = find_candidates(knowledge, own.reading, [own.page], own)
        _, pages, evidence = shortlist(own.reading, [own.page, *(found.pages if found else ())], own.citing)
        if evidence:
            chosen = np.isin(pages, [page for _, page in own.senses_listed])
            yield evidence, np.arange(len(pages), dtype=np.int32), chosen


def fit_examples(examples: Iterable[Examples]) -> Choice | None:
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
    return fit_choice(np.concatenate(features), np.concatenate(groups), np.concatenate(chosen), helpful)
