"""What each origin's robots.txt allows. The caller makes the requests, one at a time, so each can be paced."""

import re
import time
from collections import OrderedDict
from itertools import islice

from protego import Protego

from linkscent.core.records import AGENT, Result
from linkscent.core.urls import host_of, resolve
from linkscent.fetch.fetcher import Response

MAX_REDIRECTS = 5
MAX_AGE_SECONDS = 24 * 3600
MAX_CRAWL_DELAY = 300
MAX_SITEMAPS = 100
REMEMBERED_BYTES, LEAST_BYTES = 4 * 2**20, 500  # of files; parsed, they take many times as much


class RobotsRules:
    """One robots.txt. `ban` says why nothing at all may be fetched."""

    def __init__(self, body: bytes, ban: str = "", read_at: float | None = None, agent: str = AGENT) -> None:
        # Protego would take the rules for "Links" as ours, since our name starts that way, and not "linkscent/1.0".
        agent_line = rf"(?im)^([ \t]*user[- ]?agent(?:[ \t]*:|[ \t]))[ \t]*(?:(\*)(?![^\s#])|({agent})(?![a-z_-]))?.*"
        text = "\n".join(body.decode(errors="replace").lstrip("\ufeff\ufffd").splitlines())
        self._parsed = Protego.parse(re.sub(agent_line, lambda line: f"{line[1]} {line[2] or line[3] or '-'}", text))
        self._agent, self.size, self.read_at = agent, max(len(body), LEAST_BYTES), read_at or time.time()
        self.crawl_delay, self.ban = self._parsed.crawl_delay(agent) or 0, ban
        if self.crawl_delay > MAX_CRAWL_DELAY:
            asked, self.crawl_delay = self.crawl_delay, 0
            self.ban = f"robots.txt asks for {asked:g} s between requests, over the limit of {MAX_CRAWL_DELAY}"

    def refusal(self, url: str) -> str:
        """Why the URL may not be requested, or "" if it may."""
        return self.ban or ("" if self._parsed.can_fetch(url, self._agent) else "robots.txt disallows it")

    def sitemaps(self, origin: str) -> list[str]:
        named = (resolve(href, f"{origin}/") for href in islice(self._parsed.sitemaps, MAX_SITEMAPS))
        return [target[0] for target in named if target]


class RobotsCache:
    """The rules used most lately, and the requests for more that are under way."""

    def __init__(self) -> None:
        self._rules: OrderedDict[str, RobotsRules] = OrderedDict()
        self._redirects: dict[str, list[str]] = {}
        self._size = 0

    def rules(self, origin: str) -> RobotsRules | None:
        if (rules := self._rules.get(origin)) and time.time() - rules.read_at < MAX_AGE_SECONDS:
            self._rules.move_to_end(origin)
            return rules
        return None

    def add(self, origin: str, rules: RobotsRules) -> RobotsRules:
        earlier = self._rules.pop(origin, None)
        self._rules[origin] = rules
        self._size += rules.size - (earlier.size if earlier else 0)
        while self._size > REMEMBERED_BYTES:
            self._size -= self._rules.popitem(last=False)[1].size
        return rules

    def next_url(self, origin: str) -> str:
        return self._redirects.get(origin, [f"{origin}/robots.txt"])[-1]

    def add_response(self, origin: str, response: Response, body: bytes) -> RobotsRules | None:
        """Take the response for `next_url`. After a failure there are still no rules, so nothing else is fetched."""
        result, hops = response.outcome.result, self._redirects.pop(origin, [])
        if result in (Result.FAILED, Result.UNREADABLE):
            return None
        if result is Result.WALL and response.outcome.status in (429, 503):  # another try would meet the same
            return self.add(origin, RobotsRules(b"", f"robots.txt can't be read, since {response.outcome.detail}"))
        if result is Result.REDIRECT and len(hops) < MAX_REDIRECTS:
            self._redirects[origin] = [*hops, response.location]
            return None
        # A 4xx or an endless redirect has no body, and so allows everything, as RFC 9309 says.
        return self.add(origin, RobotsRules(body, response.outcome.detail if result is Result.REFUSED else ""))

    def redirected(self) -> dict[str, str]:
        """For each origin in the middle of a redirect, the host that its next request goes to."""
        return {origin: host_of(hops[-1]) for origin, hops in self._redirects.items()}
