"""Several workers on one PostgreSQL. Each has a connection of its own, as on a machine of its own."""

import asyncio
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from random import Random

import httpx2
import pytest

from helpers import BIRDS, fan, finish, html, query, site, varied
from linkscent.api import SettingsError, Stop, crawl, list_crawls
from linkscent.core.errors import LostStoreError
from linkscent.crawl.distributed import DistributedBatchRanker
from linkscent.store import Store

URLS = [f"https://h{number % 6}.example/{number}" for number in range(60)]


class Watched(httpx2.AsyncBaseTransport):
    """Notes when each host's requests begin. `meanwhile` runs in the middle of each."""

    def __init__(self, meanwhile=lambda url: None):
        rng, self.times, self.meanwhile = Random(0), defaultdict(list), meanwhile
        onward = (html("", "", [after, *rng.sample(URLS, 5)]) for after in [*URLS[1:], URLS[0]])
        self.web = site({url: varied(BIRDS, url) + links for url, links in zip(URLS, onward, strict=True)})

    async def handle_async_request(self, request):
        began, answer = time.monotonic(), await self.web.handle_async_request(request)
        await asyncio.sleep(0.02)
        self.times[request.url.host].append(began)
        self.meanwhile(str(request.url))
        return answer

    def least_gap(self):
        return min(later - earlier for own in self.times.values() for earlier, later in pairwise(sorted(own)))


@pytest.fixture
def together(server_db, model):
    def run(count, **options):
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(lambda _: finish(seeds=URLS[0], db=server_db, model=model, **options), range(count)))

    return run


def test_workers_share_the_budget_the_delay_and_the_model(together, server_db):
    net = Watched()
    results = together(3, transport=net, max_pages=45, delay=0.1, max_per_host=8)
    requests = net.web.requests
    assert sorted(page.url for pages, _ in results for page in pages) == sorted(set(requests))
    assert (len(requests), sum(bool(pages) for pages, _ in results) > 1) == (45, True)
    assert {(status.stop, status.requests, status.pages) for _, status in results} == {(Stop.BUDGET, 45, 45)}
    assert max(Counter(url.split("/")[2] for url in requests).values()) == 8
    assert net.least_gap() >= 0.1
    assert query(server_db, "SELECT count(*), max(number) FROM page_features") == [(45, 45)]
    assert int(query(server_db, "SELECT content FROM model_files WHERE name = 'version'")[0][0]) >= 20


def test_a_stalled_workers_answer_is_refused_and_a_lost_connection_is_made_again(together, server_db):
    seen, lock = [], threading.Lock()

    def meanwhile(url):
        with lock:
            seen.extend([url] * (url in URLS))
            turn = len(seen) * (url in URLS)
        if turn == 12:
            leased = f"SELECT token FROM hosts WHERE url = '{url}'"
            mine, deadline = query(server_db, leased), time.monotonic() + 60
            while query(server_db, leased) == mine and time.monotonic() < deadline:
                time.sleep(0.1)  # the whole worker, and its heartbeat
        elif turn == 55:
            others = "usename = 'tester' AND backend_type = 'client backend' AND pid != pg_backend_pid()"
            query(server_db, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")

    results = together(2, transport=(net := Watched(meanwhile)), max_pages=100, delay=0.05, lease=1)
    assert query(server_db, f"SELECT result FROM requests WHERE url = '{seen[11]}' ORDER BY id")[0] == ("interrupted",)
    assert sorted(query(server_db, "SELECT url FROM requests WHERE result = 'page'")) == sorted((url,) for url in URLS)
    assert query(server_db, "SELECT state, count(*) FROM frontier GROUP BY state") == [("done", 60)]
    assert all(status.stop is Stop.FRONTIER and "Trying again" in status.notes[-1] for _, status in results)
    assert net.least_gap() >= 0.05


def test_what_a_lost_worker_left_unread_is_taken_over_and_another_crawl_cannot_join(server_db, model):
    web, options = site(fan(3)), {"db": server_db, "model": model, "encoder": False, "lease": 1}

    async def scenario():
        async with crawl("birds", "a.example", transport=web, **options) as first:
            await anext(first)  # it stays joined, and does no more
            with pytest.raises(SettingsError, match="differ in: phrase"):
                await anext(crawl("trains", "a.example", transport=web, **options))
            query(server_db, "UPDATE frontier SET state = 'fetched', score = NULL WHERE state = 'done'")
            urls = [page.url async for page in crawl("birds", "a.example", transport=web, **options)]
            assert [(it.phrase, it.state) for it in await list_crawls(server_db)] == [("birds", "running")]
            return urls

    assert len(set(asyncio.run(scenario()))) == len(web.requests) == 4


def test_a_host_is_held_by_one_and_a_stale_token_is_refused(server_db):
    async def scenario():
        async with Store(server_db, crawl=True) as one, Store(server_db, crawl=True) as other:
            for _ in ("new", "known"):
                async with one.transaction(), other.transaction():
                    assert (await one.leases.lock("a"), await other.leases.lock("a")) == (0, None)
            await one.leases.lease("a", "token", "https://a/", 0)
            assert (await other.leases.lock("a"), await other.leases.take_back_expired()) == (None, ["https://a/"])
            assert await other.leases.lock("a") == 1
            await other.leases.lease("a", "later", None, 60)
            assert (await one.leases.release("a", "token", 0), await other.leases.release("a", "later", 60)) == (
                False,
                True,
            )
            assert await one.leases.lock("a") is None

    asyncio.run(scenario())


def test_a_long_wait_that_one_worker_is_asked_for_ends_them_all(together):
    web = site({})
    web.stage("https://h0.example/*", lambda _: httpx2.Response(429, headers={"Retry-After": "3600"}))
    web.stage(URLS[0], lambda _: httpx2.Response(200, html=html("Home", BIRDS, ["/1", "/2", "/3"])))
    stops = [status.stop for _, status in together(2, transport=web)]
    assert (stops, len(web.requests)) == ([Stop.FAILING_HOSTS] * 2, 2)


def test_a_batch_that_was_lost_with_the_server_is_learned_again(together, monkeypatch):
    losses = [LostStoreError("Lost.")]

    async def lose_once(_):
        if losses:
            raise losses.pop()

    monkeypatch.setattr(DistributedBatchRanker, "_share_factors", lose_once)
    [(_, status)] = together(1, transport=Watched(), max_pages=3)
    assert (status.pages, losses) == (3, [])
