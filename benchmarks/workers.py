"""Several `linkscent crawl` processes on a real PostgreSQL and 200 loopback hosts, counted at the servers. Linux only.

python benchmarks/workers.py faults    # one worker killed, one paused past its lease, and the database restarted
python benchmarks/workers.py speed     # one worker against four, where latency is the limit
python benchmarks/workers.py cost      # what a page costs the database
"""

import argparse
import asyncio
import os
import re
import signal
import socket
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import psycopg

from linkscent.api import GeneratedWeb
from linkscent.mockweb.generator import read_spec

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgres_server import Postgres

HOSTS, WORKERS = 200, 4


@dataclass
class Request:
    host: str
    url: str  # as the generated web has it
    worker: str
    began: float
    ended: float = 0  # at an error's headers, since the crawler hangs up there; else at the last byte


class Web:
    """A generated web, with a loopback address for each host. The latency falls in the middle of an answer."""

    def __init__(self, pages: int, latency: float) -> None:
        spec = read_spec("demo")
        growth = pages / sum(topic.pages for topic in spec.topics.values())
        topics = {name: it.model_copy(update={"pages": round(it.pages * growth)}) for name, it in spec.topics.items()}
        self.generated = GeneratedWeb(spec.model_copy(update={"hosts": HOSTS, "topics": topics}))
        self.latency, self.log, self.on_half_sent = latency, list[Request](), lambda _: None
        with socket.create_server(("127.0.1.1", 0)) as free:
            self.port = free.getsockname()[1]

    async def listen(self) -> None:
        self.server = await asyncio.start_server(self._serve, [f"127.0.1.{at + 1}" for at in range(HOSTS)], self.port)

    def local(self, text: str) -> str:
        return re.sub(r"https://site(\d+)\.example", rf"http://127.0.1.\1:{self.port}", text)

    @property
    def page_requests(self) -> list[Request]:
        return [request for request in self.log if not request.url.endswith("/robots.txt")]

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host = writer.get_extra_info("sockname")[0]
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                url = f"https://site{host.split('.')[3]}.example{head.split()[1]}"
                self.log.append(request := Request(host, url, re.search(r"worker\d", head)[0], time.monotonic()))
                page = self.generated._find(url)
                body = self.local(page.body.decode()).encode() if page else b"none"
                writer.write(
                    b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (200 if page else 404, len(body), body[:-1])
                )
                self.on_half_sent(request)
                await asyncio.sleep(self.latency)
                request.ended = time.monotonic() if page else request.began
                writer.write(body[-1:])
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def start_workers(web: Web, db: str, count: int, *options: object) -> list[asyncio.subprocess.Process]:
    command = [sys.executable, "-m", "linkscent", "crawl", web.generated.spec.phrase, "--db", db, *map(str, options)]
    command += ["--seed", web.local(web.generated.start_url), "--allow-private", "--no-encoder"]
    start = partial(
        asyncio.create_subprocess_exec, stderr=None if os.environ.get("VERBOSE") else asyncio.subprocess.DEVNULL
    )
    return [await start(*command, "--contact", f"worker{number}") for number in range(count)]


def query(db: str, sql: str) -> list[tuple]:
    with psycopg.connect(db) as connection:
        return connection.execute(sql).fetchall()


async def faults(args, postgres: Postgres) -> None:
    web, db, delay, lease = Web(5 * args.pages, 0.05), postgres.new_database(), 0.5, 10
    await web.listen()
    began, paused = time.monotonic(), asyncio.get_running_loop().create_future()
    workers = await start_workers(
        web, db, WORKERS, "--max-pages", args.pages, "--delay", delay, "--lease", lease, "--concurrency", 32
    )

    async def until(share: float) -> None:
        while len(web.log) < share * args.pages:
            await asyncio.sleep(0.1)

    def pause(request: Request) -> None:
        if request.worker == "worker1" and not paused.done() and not request.url.endswith(".txt"):
            workers[1].send_signal(signal.SIGSTOP)
            paused.set_result(request)

    await until(0.2)
    workers[0].kill()
    await until(0.4)
    web.on_half_sent = pause
    stalled = await paused
    await asyncio.sleep(1.5 * lease)
    workers[1].send_signal(signal.SIGCONT)
    await until(0.7)
    await asyncio.to_thread(postgres.control, "restart", "-m", "immediate")
    restarted = len(web.log)
    codes = [await worker.wait() for worker in workers]

    asked, by_host = Counter(web.local(request.url) for request in web.page_requests), defaultdict(list)
    for request in web.log:
        by_host[request.host].append(request)
    gaps = [later.began - earlier.ended for own in by_host.values() for earlier, later in pairwise(own)]
    stored, states = (
        [url for (url,) in query(db, "SELECT url FROM pages")],
        dict(query(db, "SELECT url, state FROM frontier")),
    )
    cut_off = asked.keys() - set(stored)
    print(f"{time.monotonic() - began:.0f} s, {len(by_host)} hosts; exit codes {codes}")
    for name, part in (("in all", web.log), ("after the restart", web.log[restarted:])):
        print(f"Requests by worker, {name}:", dict(sorted(Counter(request.worker for request in part).items())))
    print(f"{asked.total():,} requests on a budget of {args.pages:,}; {asked.total() - len(asked)} repeated")
    print(f"{len(stored):,} pages stored, {len(stored) - len(set(stored))} twice")
    print(
        "Stored by more than one answer:",
        len(query(db, "SELECT url FROM requests WHERE result = 'page' GROUP BY url HAVING count(*) > 1")),
    )
    print("Stored and never learned from:", sum(states[url] != "done" for url in stored))
    lost = sum(states[url] != "queued" for url in cut_off)
    print(f"Asked for and not stored: {len(cut_off)}, of which {lost} are not queued again")
    print(
        "The paused request ended as",
        query(db, f"SELECT result FROM requests WHERE url = '{web.local(stalled.url)}' ORDER BY id"),
    )
    print(f"Least gap at a host {min(gaps):.3f} s, for a delay of {delay}")


async def speed(args, postgres: Postgres) -> None:
    rates = {}
    for count in (1, WORKERS):
        web = Web(args.web_pages, args.latency)
        await web.listen()
        workers = await start_workers(
            web,
            postgres.new_database(),
            count,
            "--max-pages",
            args.pages,
            "--delay",
            0,
            "--concurrency",
            args.concurrency,
        )
        codes, requests = [await worker.wait() for worker in workers], web.page_requests
        rate = len(requests) / (requests[-1].ended - web.log[0].began)
        rates[count] = rate, sum(web.generated.is_on_topic(it.url) for it in requests) / len(requests)
        print(
            "{} workers: {:,} requests, {:.1f} a second, harvest {:.1%}".format(count, len(requests), *rates[count]),
            codes,
            flush=True,
        )
        web.server.close()
    print(
        "Ratios: {:.2f} in speed, {:.1%} in harvest".format(
            *(many / one for one, many in zip(*rates.values(), strict=True))
        )
    )


def cpu_seconds(pid: int) -> float:
    """With that of its children that have ended."""
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:17])) / os.sysconf("SC_CLK_TCK")


async def cost(args, postgres: Postgres) -> None:
    web, db = Web(5 * args.pages, 0.05), postgres.new_database()
    await web.listen()
    server, wal = (
        int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0]),
        "SELECT pg_current_wal_lsn() - '0/0'",
    )
    before, written, began = cpu_seconds(server), query(db, wal)[0][0], time.monotonic()
    workers = await start_workers(web, db, WORKERS, "--max-pages", args.pages, "--delay", 0, "--concurrency", 32)
    samples, held = Counter(), "SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND objid = 4 AND granted"
    with psycopg.connect(db, autocommit=True) as watcher:
        while any(worker.returncode is None for worker in workers):
            samples["ExclusiveLock" in dict(watcher.execute(f"SELECT mode, 1 FROM ({held}) AS held").fetchall())] += 1
            await asyncio.sleep(0.1)
    seconds, pages, children = time.monotonic() - began, len(web.page_requests), os.times()
    await asyncio.sleep(1)
    sizes = query(db, "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables ORDER BY 2 DESC LIMIT 4")
    [(queued,)], [(commits,)] = (
        query(db, "SELECT count(*) FROM frontier"),
        query(db, "SELECT sum(xact_commit) FROM pg_stat_database"),
    )
    print(f"{pages:,} pages in {seconds:.0f} s, {pages / seconds:.0f} a second; {queued:,} URLs known. For each page:")
    at_server, at_workers = 1000 * (cpu_seconds(server) - before) / pages, 1000 * sum(children[2:4]) / pages
    print(f"  CPU: the server's sessions {at_server:.1f} ms, the workers {at_workers:.1f} ms")
    print(f"  {commits / pages:.1f} transactions, {(query(db, wal)[0][0] - written) / pages / 1000:.0f} KB of WAL")
    print(f"  the frontier held alone for {1000 * seconds * samples[True] / samples.total() / pages:.1f} ms")
    print("  on disk:", ", ".join(f"{name} {size / pages / 1000:.1f} KB" for name, size in sizes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=["faults", "speed", "cost"])
    parser.add_argument("--pages", type=int, help="the budget  [default: 20,000; 2,400 for speed, 6,000 for cost]")
    parser.add_argument("--web-pages", type=int, default=20_000, help="for speed")
    parser.add_argument("--latency", type=float, default=1, help="for speed")
    parser.add_argument("--concurrency", type=int, default=8, help="for speed")
    arguments = parser.parse_args()
    arguments.pages = arguments.pages or {"faults": 20_000, "speed": 2400, "cost": 6000}[arguments.experiment]
    with Postgres() as running:
        asyncio.run(globals()[arguments.experiment](arguments, running))
