"""How a crawl stands, and why it stopped."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice

from linkscent.core.records import ON_TOPIC
from linkscent.crawl.forecast import Forecast

MAX_PROBLEMS_SHOWN = 5


class Stop(StrEnum):
    """Why a crawl stopped. Each value completes the sentence "It stopped because ..."."""

    BUDGET = "the budget is spent"
    FRONTIER = "no link is left to follow"
    FAILING_HOSTS = "only failing hosts are left"
    ENOUGH = "enough on-topic pages are stored"
    TIME = "the time is up"
    DRIED_UP = "the harvest has dried up"
    ASKED = "it was asked to"


@dataclass
class Status:
    """How a crawl stands. It is kept up to date while the crawl runs.

    `requests`, `pages` and `on_topic` include earlier runs. `on_topic` is the number of pages that `export` writes.
    While the crawl runs it is counted twice a second, or less often once that takes over 3% of the time. `threshold`
    is the score from which a page is on topic. `unchanged`, `changed` and `dropped` count what this run's refresh
    found. `notes` has messages for the user, and `failing` has the cause for each site that is being left alone for
    now.

    At the end, `stop` says why the crawl stopped, and `problems` has the cause for each site or seed that gave less
    than it might have: outages first, then seeds. `forecast` estimates what going on would find. It is None if no link
    is left, if seeds or a refresh are still waiting, or if there have been too few requests to tell.
    """

    max_pages: int
    requests: int = 0
    pages: int = 0
    on_topic: int = 0
    threshold: float = ON_TOPIC
    unchanged: int = 0
    changed: int = 0
    dropped: int = 0
    recent_scores: dict[str, float] = field(default_factory=dict, repr=False)  # the latest; at the end, all
    under_way: bool = False  # it has the database, and has caught up with what that holds
    asked_to_stop: bool = False
    is_closing: bool = field(default=False, repr=False)  # its `async with` block has been left
    stop: Stop | None = None
    forecast: Forecast | None = None
    notes: list[str] = field(default_factory=list)
    failing: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def first_problems(self) -> dict[str, str]:
        """As many of the `problems` as suit a message."""
        return dict(islice(self.problems.items(), MAX_PROBLEMS_SHOWN))


def problem_lines(problems: Mapping[str, str]) -> list[str]:
    """A sentence for each of the first few, and one that counts the rest."""
    lines = [f"{where}: {problem}." for where, problem in islice(problems.items(), MAX_PROBLEMS_SHOWN)]
    rest = len(problems) - len(lines)
    return [*lines, f"...and {rest:,} more."] if rest else lines


def higher_limits(stop: Stop | None, requests: int, max_pages: int, on_topic: int) -> list[str]:
    """The options that let a crawl go about as far again."""
    options = ["--enough", str(2 * on_topic)] if stop is Stop.ENOUGH else []
    return [*options, "--max-pages", str(2 * requests)] if stop is Stop.BUDGET or requests >= max_pages else options
