"""How a crawl stands, and why it stopped."""

from dataclasses import dataclass, field
from enum import StrEnum


class Stop(StrEnum):
    BUDGET = "the budget is spent"
    FRONTIER = "no link is left to follow"
    FAILING_HOSTS = "only failing hosts are left"
    ENOUGH = "enough on-topic pages are stored"
    TIME = "the time is up"
    DRIED_UP = "the harvest has dried up"
    ASKED = "it was asked to"


@dataclass
class Status:
    """Kept up to date while a crawl runs. The counts include earlier runs."""

    max_pages: int
    requests: int = 0
    pages: int = 0
    on_topic: int = 0  # repeats of an earlier page aside
    unchanged: int = 0  # these three count what this run's refresh found
    changed: int = 0
    dropped: int = 0
    recent_scores: dict[str, float] = field(default_factory=dict, repr=False)  # those still being revised
    last_find: int = 0  # `requests` at the latest new on-topic page, or at the start of this run
    under_way: bool = False  # it has the database, and has caught up with what that holds
    asked_to_stop: bool = False
    stop: Stop | None = None
    notes: list[str] = field(default_factory=list)  # what the user should know from the start
    failing: dict[str, str] = field(default_factory=dict)  # the cause for each origin that is resting now
    problems: dict[str, str] = field(default_factory=dict)  # for the end: failing or capped origins, fruitless seeds
