"""When a crawl has done what it was asked to."""

import math
from copy import copy
from time import monotonic

from linkscent.core.settings import CrawlSettings
from linkscent.crawl.status import Status, Stop


class StopRules:
    def __init__(self, settings: CrawlSettings, status: Status) -> None:
        self._status, self.refresh = status, settings.refresh
        self._enough, self._patience = settings.enough or math.inf, settings.patience or math.inf
        self._deadline = monotonic() + 60 * (settings.max_minutes or math.inf)

    def met(self, finds_count: bool = True) -> Stop | None:
        """No request starts while a rule is met. One in flight may still bring news that lifts it."""
        status = self._status
        rules = {
            Stop.ENOUGH: finds_count and status.on_topic >= self._enough,
            Stop.BUDGET: status.requests >= status.max_pages,
            Stop.ASKED: status.asked_to_stop,
            Stop.TIME: monotonic() >= self._deadline,
            Stop.DRIED_UP: finds_count and status.requests - status.last_find >= self._patience,
        }
        return next((stop for stop, holds in rules.items() if holds), None)

    def without_finds(self) -> "StopRules":
        """The same budget and deadline, for requests that are made before anything can be found."""
        rules = copy(self)
        rules._enough = rules._patience = math.inf
        return rules

    def finds_wanted(self) -> int:
        """How many more on-topic pages it would take to stop the crawl, at least 1."""
        return int(max(1, min(self._enough - self._status.on_topic, self._status.max_pages)))
