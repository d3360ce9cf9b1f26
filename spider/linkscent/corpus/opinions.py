"""What a list of remarks comes to. Of two that disagree, the later stands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from linkscent.core.feedback import PAIRED, VERDICTS, Kind, Remark
from linkscent.text.tokens import stems, terms


@lru_cache(1024)
def _subject(phrase: str) -> frozenset[str]:
    """Queries that differ only in word order, endings and stop words have one subject."""
    wanted, *unwanted = re.split(r"\bNOT\b", phrase)
    negated = (f"NOT {stem}" for part in unwanted for stem in stems(part))
    return frozenset([*(terms(wanted) or stems(wanted)), *negated])


@dataclass(frozen=True)
class Opinions:
    remarks: Sequence[Remark]

    def about(self, query: str) -> list[Remark]:
        return [remark for remark in self._of(*VERDICTS) if _subject(remark.about) == _subject(query)]

    def on_collection(self, phrase: str) -> list[Remark]:
        """Those that say whether a page belongs in a collection about the phrase. A lifted page does."""
        subjects = _subject(phrase), _subject("")
        return [remark for remark in self._of(*VERDICTS, Kind.LIFT) if _subject(remark.about) in subjects]

    def marks(self, query: str) -> dict[str, bool]:
        """Whether each page that was marked for this very query is good."""
        return {remark.url: remark.kind is Kind.GOOD for remark in self.about(query)}

    def verdicts(self, phrase: str) -> dict[str, bool]:
        """Whether pages belong in a collection about the phrase. Pages that belong together share a verdict."""
        said = self.on_collection(phrase)
        direct = {remark.url: remark.kind is not Kind.BAD for remark in said}
        latest = {id(group): (group, direct[it.url]) for it in said if (group := self.groups().get(it.url))}
        shared = {url: good for group, good in latest.values() for url in sorted(group)}
        return shared | direct

    def lifted(self) -> list[str]:
        return list(dict.fromkeys(remark.url for remark in self._of(Kind.LIFT)))

    def groups(self) -> dict[str, set[str]]:
        """For a page, all those that it belongs with, itself included."""
        return self._constraints[0]

    def apart(self) -> list[tuple[str, str]]:
        return self._constraints[1]

    @cached_property
    def _constraints(self) -> tuple[dict[str, set[str]], list[tuple[str, str]]]:
        groups: dict[str, set[str]] = {}
        apart: list[tuple[str, str]] = []
        for kind, url, other, *_ in reversed(self._of(*PAIRED)):
            one, two = groups.get(url, {url}), groups.get(other, {other})
            if kind is Kind.APART:
                apart += [(url, other)] * (other not in one)
            elif not any((a in one and b in two) or (b in one and a in two) for a, b in apart):
                smaller, larger = sorted((one, two), key=len)
                larger |= smaller
                groups |= dict.fromkeys([*smaller, url, other], larger)
        return groups, apart

    def _of(self, *kinds: Kind) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind in kinds]
