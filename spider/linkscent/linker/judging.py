"""From evidence to probabilities: by what the corpus's links taught, or by a prior where it has too few."""

from dataclasses import dataclass

import numpy as np

from linkscent.core.arrays import Floats, Ints
from linkscent.learn.choice import Choice
from linkscent.linker.evidence import Evidence, as_matrix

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
class Judges:
    link: Choice | None
    further: Choice | None
    pages: int

    def link_chances(self, evidence: Evidence, groups: Ints) -> Floats:
        if self.link:
            return self.link.chances(as_matrix(evidence), groups)
        return _by_prior(LINK_PRIOR, evidence, groups, self._smallness())

    def further_chances(self, evidence: Evidence) -> Floats:
        alone = np.arange(len(evidence["cited"]), dtype=np.int32)
        if self.further:
            return self.further.chances(as_matrix(evidence), alone)
        return _by_prior(FURTHER_PRIOR, evidence, alone, self._smallness())

    def _smallness(self) -> float:
        """A writer with a few notes made each one to be pointed at; an encyclopedia has a page for everything."""
        return SMALL_CORPUS_BONUS * float(np.clip(np.log(LARGE / self.pages) / np.log(LARGE / SMALL), 0, 1))


def _by_prior(prior: dict[str, float], evidence: Evidence, groups: Ints, bonus: float) -> Floats:
    names = [name for name in prior if name]
    weights = np.array([*(prior[name] for name in names), prior[""] + bonus], np.float32)
    unbounded = np.full(len(names), np.inf, np.float32)
    return Choice(weights, -unbounded, unbounded).chances(as_matrix({name: evidence[name] for name in names}), groups)
