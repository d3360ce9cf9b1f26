"""What each origin's robots.txt allows. The caller makes the requests, one at a time, so each can be paced."""

import re
import time
from dataclasses import dataclass, field

from protego import Protego

from linkscent.core.crawling import Result
from linkscent.core.urls import host_of, origin_of
from linkscent.fetch.client import AGENT, Reply

MAX_REDIRECTS = 5
MAX_AGE_SECONDS = 24 * 3600
MAX_CRAWL_DELAY = 300
# Protego would take the rules for "Links" as ours, since our name starts that way.
_OTHER_AGENT = re.compile(rf"(user[- ]?agent[ \t]*:)[ \t]*+(?!\*|{AGENT}(?![\w-]))[^\s#]+", re.IGNORECASE)


@dataclass(frozen=True)
class _Rules:
    parsed: Protego
    refusal: str = ""  # why nothing at all may be fetched
    read_at: float = field(default_factory=time.monotonic)


class Robots:
    def __init__(self) -> None:
        self._rules: dict[str, _Rules] = {}
        self._redirects: dict[str, list[str]] = {}

    def needed(self, origin: str) -> str | None:
        """The URL to request before anything else from this origin, if any."""
        rules = self._rules.get(origin)
        if rules and time.monotonic() - rules.read_at < MAX_AGE_SECONDS:
            return None
        return self._redirects.get(origin, [f"{origin}/robots.txt"])[-1]

    def learn(self, origin: str, reply: Reply) -> None:
        """Take the reply for `needed`. After a failure it is still needed, so nothing else is fetched."""
        result, hops = reply.outcome.result, self._redirects.pop(origin, [])
        if result in (Result.FAILED, Result.UNREADABLE):
            return
        if result is Result.REDIRECT and len(hops) < MAX_REDIRECTS:
            self._redirects[origin] = [*hops, reply.location]
            return
        # A 4xx or an endless redirect has no body, and so allows everything, as RFC 9309 says.
        parsed = Protego.parse(_OTHER_AGENT.sub(r"\1 another", reply.body.decode("utf-8-sig", "replace")))
        refusal = reply.outcome.detail if result is Result.REFUSED else ""
        if (delay := parsed.crawl_delay(AGENT) or 0) > MAX_CRAWL_DELAY:
            refusal = f"robots.txt asks for {delay:g} s between requests, over the limit of {MAX_CRAWL_DELAY}"
        self._rules[origin] = _Rules(parsed, refusal)

    def redirected(self) -> dict[str, str]:
        """For each origin in the middle of a redirect, the host that its next request goes to."""
        return {origin: host_of(hops[-1]) for origin, hops in self._redirects.items()}

    def refusal(self, url: str) -> str:
        """Why the URL may not be requested, or "" if it may."""
        rules = self._rules[origin_of(url)]
        return rules.refusal or ("" if rules.parsed.can_fetch(url, AGENT) else "robots.txt disallows it")

    def crawl_delay(self, origin: str) -> float:
        rules = self._rules.get(origin)
        return (rules.parsed.crawl_delay(AGENT) or 0) if rules and not rules.refusal else 0
