"""How many requests a crawl may still make, and the rules that stop it sooner."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import monotonic

from linkscent.core.urls import host_of
from linkscent.crawl.status import Stop

RECOUNT_GROWTH = 0.05


class Budget:
    def __init__(self, limit: int, per_host: int | None) -> None:
        self.limit, self.per_host = limit, per_host
        self.spent = 0
        self.spent_by_host = Counter[str]()  # kept only if there is a limit for each host

    def restore(self, spent_by_origin: Mapping[str, int]) -> None:
        for origin, requests in spent_by_origin.items():
            self.spent_by_host[host_of(f"{origin}/")] += requests

    def spend(self, url: str) -> None:
        self.spent += 1
        if self.per_host:
            self.spent_by_host[host_of(url)] += 1

    @property
    def remaining(self) -> int:
        return self.limit - self.spent

    def is_spent_on(self, url: str) -> bool:
        """Whether the URL's host has had its share."""
        return self.per_host is not None and self.spent_by_host[host_of(url)] >= self.per_host


@dataclass
class HarvestCounts:
    """For the stop rules. The number of on-topic pages is `ResultCounter`'s to tell."""

    pages: int = 0
    candidates: int = 0  # the pages that reach the threshold or are marked good, duplicates among them
    finds: int = 0  # goes up with each candidate that says something new, and never down


@dataclass
class StopRules:
    """No request starts while a rule is met. One in flight may still bring a page that lifts it."""

    budget: Budget
    deadline: float
    is_cancelled: Callable[[], bool]
    harvest: HarvestCounts = field(default_factory=HarvestCounts)
    enough: float = math.inf
    patience: float = math.inf

    def __post_init__(self) -> None:
        self._next_count_at, self._duplicates = 0, 0
        self._finds, self._spent_at_last_find = self.harvest.finds, self.budget.spent

    def met(self, harvest_counts: bool = True) -> Stop | None:
        """Without `harvest_counts`, the rules about on-topic pages are left out."""
        budget, harvest = self.budget, self.harvest
        if harvest.finds > self._finds:
            self._finds, self._spent_at_last_find = harvest.finds, budget.spent
        rules = {
            Stop.ENOUGH: harvest_counts and self._shortfall() <= 0 and budget.spent >= self._next_count_at,
            Stop.BUDGET: budget.remaining <= 0,
            Stop.ASKED: self.is_cancelled(),
            Stop.TIME: monotonic() >= self.deadline,
            Stop.DRIED_UP: harvest_counts and budget.spent - self._spent_at_last_find >= self.patience,
        }
        return next((stop for stop, holds in rules.items() if holds), None)

    def counted(self, results: int) -> None:
        """`export` would now write so many pages. ENOUGH is met when later candidates could make up the rest."""
        self._duplicates = self.harvest.candidates - results

    def _shortfall(self) -> float:
        return self.enough - (self.harvest.candidates - self._duplicates)

    def postpone_enough(self) -> None:
        """An exact count has fallen short. It reads all pages, so the next one waits until there are more."""
        self._next_count_at = self.budget.spent + 1 + int(RECOUNT_GROWTH * self.budget.spent)

    def finds_wanted(self) -> int:
        """How many more on-topic pages it would take to stop the crawl, at least 1."""
        return int(max(1, min(self._shortfall(), self.budget.limit)))
