"""Crawl a generated web of 200 hosts and millions of pages. Linux only.

python benchmarks/crawl_scale.py growth      # CPU a page and memory, up to 100,000 pages, and of their export
python benchmarks/crawl_scale.py in-flight   # how many requests are out, at several latencies
python benchmarks/crawl_scale.py hostile     # outcomes and memory with pages past every limit

CPU and memory include the parser's process, and the making of the pages.
"""

import argparse
import asyncio
import os
import re
import resource
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

import httpx2
import psutil

from linkscent.api import GeneratedWeb, crawl, hazards
from linkscent.mockweb.generator import read_spec
from linkscent.parse.sandbox import MAX_MEMORY

HOSTS, LINKS_PER_PAGE, GROWTH = 200, 16, 10_000


class Counting(httpx2.AsyncBaseTransport):
    """Adds up the seconds that requests are out."""

    def __init__(self, web: httpx2.AsyncBaseTransport) -> None:
        self.web, self.seconds = web, 0.0

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self.seconds += self.web.latency
        return await self.web.handle_async_request(request)


def large_web() -> GeneratedWeb:
    spec = read_spec("demo")
    topics = {name: topic.model_copy(update={"pages": topic.pages * GROWTH}) for name, topic in spec.topics.items()}
    return GeneratedWeb(spec.model_copy(update={"hosts": HOSTS, "links_per_page": LINKS_PER_PAGE, "topics": topics}))


def usage() -> tuple[float, float]:
    """The CPU seconds and peak megabytes of this process and its children."""
    children = [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]
    ticks = sum(int(it) for pid in children for it in Path(f"/proc/{pid}/stat").read_text().split()[13:15])
    peaks = (re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1] for pid in ["self", *children])
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK"), sum(map(int, peaks)) / 1024


def yardstick() -> float:
    """The CPU seconds of a fixed piece of work, since a shared machine's speed drifts."""
    began = time.thread_time()
    sum(number * number for number in range(20_000))
    return time.thread_time() - began


async def growth(db: Path, pages: int, encoder: bool) -> None:
    web, step, done, before, drift = large_web(), pages // 10, 0, usage()[0], 0.0
    options = {"db": db, "max_pages": pages, "encoder": encoder, "transport": web.transport()}
    async for _ in crawl(web.spec.phrase, web.start_url, **options):
        done += 1
        drift += yardstick() if done % 50 == 0 else 0
        if done % step == 0:
            (cpu, peak), began = usage(), time.process_time()
            with closing(sqlite3.connect(db)) as reader:
                (queued,) = reader.execute("SELECT count(*) FROM frontier WHERE state = 'queued'").fetchone()
            spent = cpu - before - drift
            print(
                f"{done:7,} pages {queued:9,} queued  {spent / step * 1e3:5.2f} ms a page "
                f"({spent / drift / 50:4.2f} yardsticks)  peak {peak:.0f} MB  file {db.stat().st_size >> 20} MB",
                flush=True,
            )
            before, drift = cpu + time.process_time() - began, 0.0
    print(f"With the final scores, the crawl's peak is {usage()[1]:.0f} MB", flush=True)
    export(db, "--all")


def export(db: Path, *options: str) -> None:
    """As a command. The memory of all its processes is added up, five times a second."""
    command, began = [sys.executable, "-m", "linkscent", "export", "--db", db, *options], time.monotonic()
    before, peak = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0
    with tempfile.TemporaryFile() as out, psutil.Popen(command, stdout=out) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(it.memory_info().rss for it in (process, *process.children())))
            time.sleep(0.2)
        out.seek(0)
        rows, cpu = sum(1 for _ in out), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    times = f"{cpu:.0f} CPU s, {time.monotonic() - began:.0f} s wall"
    print(f"export {' '.join(options)} {rows:7,} rows, {times}, peak {peak >> 20} MB", flush=True)


async def in_flight(db: Path, latency: float, encoder: bool) -> None:
    """Measured from the 1,000th page to the 3,000th, once all hosts are known."""
    web, marks, done = large_web(), [], 0
    transport = Counting(web.transport(latency))
    options = {"db": db, "max_pages": 100_000, "delay": 0, "encoder": encoder, "transport": transport}
    async with crawl(web.spec.phrase, web.start_url, **options) as run:
        async for _ in run:
            if (done := done + 1) in (1000, 3000):
                marks.append((time.perf_counter(), usage()[0], transport.seconds))
            if done == 3000:
                break
    wall, cpu, out = (last - first for first, last in zip(*marks, strict=True))
    print(
        f"{latency * 1e3:5.0f} ms: {out / wall:4.1f} in flight, {2000 / wall:4.0f} pages/s, {cpu / wall:.2f} cores busy"
    )


async def hostile(db: Path, encoder: bool) -> None:
    """Sixteen bombs and sixteen drips, and two pages each of nested and unclosed tags, among 2,000 ordinary pages."""
    web = large_web()
    transport = web.transport()
    handlers = [hazards.compression_bomb(), hazards.drip()] * 16 + [hazards.nested_tags(), hazards.unclosed_tags()] * 2
    seeds = [f"https://hostile{number}.example/" for number in range(len(handlers))]
    for seed, handler in zip(seeds, handlers, strict=True):
        transport.stage(seed, handler)
    options = {"db": db, "max_pages": 2000, "encoder": encoder, "transport": transport}
    async for _ in crawl(web.spec.phrase, [web.start_url, *seeds], **options):
        pass
    peak = usage()[1]
    with closing(sqlite3.connect(db)) as reader:
        print(*reader.execute("SELECT count(*), result, detail FROM requests GROUP BY 2, 3"), sep="\n")
    print(f"peak {peak:.0f} MB, and the parser's process is held to {MAX_MEMORY >> 20} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["growth", "in-flight", "hostile"])
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--encoder", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.measure == "growth":
            asyncio.run(growth(Path(scratch, "crawl.db"), args.pages, args.encoder))
        elif args.measure == "hostile":
            asyncio.run(hostile(Path(scratch, "crawl.db"), args.encoder))
        else:
            for latency in (0.1, 0.5, 1):
                asyncio.run(in_flight(Path(scratch, f"{latency}.db"), latency, args.encoder))


if __name__ == "__main__":
    main()
