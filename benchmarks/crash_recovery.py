"""Kill one crawl again and again at random moments, and count at the servers what it fetched twice. Linux only.

python benchmarks/crash_recovery.py --kills 50
"""

import argparse
import json
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from linkscent.api import GeneratedWeb
from linkscent.mockweb.generator import read_spec

HOSTS, GROWTH = 4, 20


def serve(web: GeneratedWeb, log: list[str]) -> str:
    """Each host gets a loopback address. Returns the start page."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            body = pages.get(url := f"http://{self.headers['Host']}{self.path}", b"")
            log.extend([url] * bool(body))
            self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (200 if body else 404, len(body), body))

    servers = [ThreadingHTTPServer((f"127.0.0.{number + 1}", 0), Handler) for number in range(HOSTS)]

    def local(text: str) -> str:
        addresses = [f"http://{host}:{port}" for host, port in (server.server_address for server in servers)]
        return re.sub(r"https://site(\d+)\.example", lambda host: addresses[int(host[1]) - 1], text)

    pages = {local(page.url): local(page.body.decode()).encode() for page in web}
    for server in servers:
        server.handle_error = lambda *_: None  # a killed crawler hangs up
        threading.Thread(target=server.serve_forever, daemon=True).start()
    return local(web.start_url)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, spec, log, rng = parser.parse_args().kills, read_spec("demo"), [], random.Random(0)
    topics = {name: topic.model_copy(update={"pages": topic.pages * GROWTH}) for name, topic in spec.topics.items()}
    seed = serve(GeneratedWeb(spec.model_copy(update={"hosts": HOSTS, "topics": topics})), log)
    with tempfile.TemporaryDirectory() as scratch:
        db, program = Path(scratch, "crawl.db"), [sys.executable, "-m", "linkscent"]
        crawl = [*program, "crawl", spec.phrase, "--seed", seed, "--db", db, "--max-pages", "100000", "--delay", "0"]
        crawl += ["--allow-private", "--no-encoder"]
        ends, landed = [], 0
        for _ in range(kills):
            with subprocess.Popen(crawl, stderr=subprocess.DEVNULL) as process:
                time.sleep(rng.uniform(1, 3.5))  # from the middle of starting up
                process.kill()
            landed += process.returncode == -9
            ends.append(len(log))
        subprocess.run(crawl, check=True, stderr=subprocess.DEVNULL)
        rows = subprocess.run([*program, "export", "--all", "--db", db], check=True, capture_output=True).stdout
        with closing(sqlite3.connect(db)) as reader:
            (health,) = reader.execute("PRAGMA integrity_check").fetchone()
            (in_flight,) = reader.execute("SELECT count(*) FROM requests WHERE result = 'interrupted'").fetchone()
            (unfetched,) = reader.execute(
                "SELECT count(DISTINCT url) FROM links WHERE url NOT IN (SELECT url FROM pages)"
            ).fetchone()
    stored, last_asked = [json.loads(row) for row in rows.splitlines()], {url: at for at, url in enumerate(log)}
    repeats = Counter(
        (sum(end <= at for end in ends), url.split("/")[2]) for at, url in enumerate(log) if last_asked[url] > at
    )
    print(f"{landed} kills, {len(set(ends) - {0})} of them after pages were fetched; integrity check: {health}")
    scored = sum(row["score"] is not None for row in stored)
    print(f"{len(last_asked):,} pages served, {len(stored):,} stored, {scored:,} scored")
    print(f"{len(last_asked.keys() - {row['url'] for row in stored})} lost, {unfetched} linked and never fetched")
    print(f"{repeats.total()} fetched again, of {in_flight} in flight; at most {max(repeats.values())} a host a kill")


if __name__ == "__main__":
    main()
