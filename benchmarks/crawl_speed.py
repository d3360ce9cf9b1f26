"""Pages per CPU-second beside Scrapy, on a folder of HTML that nginx serves on loopback.

python benchmarks/crawl_speed.py /usr/share/doc/postgresql-doc-15/html --scrapy PATH/TO/scrapy

Each figure is for the whole command, start-up and child processes included. Pages are counted in nginx's log.
"""

import argparse
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log; events {{}}
http {{
  types {{ text/html html; }} default_type application/octet-stream; access_log access.log;
  server {{ listen 127.0.0.1:{port}; root {folder}; }}
}}
"""
SPIDER = """
import scrapy
from scrapy.linkextractors import LinkExtractor

class Manual(scrapy.Spider):
    name, start_urls, allowed_domains = "manual", ["{url}"], ["127.0.0.1"]
    custom_settings = dict(TELNETCONSOLE_ENABLED=False, REMOTE_CONTROL_ENABLED=False, LOG_LEVEL="ERROR")
    links = LinkExtractor(allow="^{origin}/")

    def parse(self, response):
        links = self.links.extract_links(response)
        yield dict(url=response.url, text=response.xpath("string(//body)").get(), links=[it.url for it in links])
        yield from (scrapy.Request(link.url) for link in links)
"""


@contextmanager
def nginx(folder: Path, scratch: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (scratch / "nginx.conf").write_text(NGINX.format(port=port, folder=folder.resolve()))
    with subprocess.Popen(["nginx", "-p", scratch, "-c", "nginx.conf"]) as server:
        try:
            time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def measure(command: list[str], log: Path) -> tuple[int, float, float]:
    """The pages served, the CPU seconds spent, and the seconds that passed."""
    log.write_text("")
    before, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    with tempfile.TemporaryDirectory() as empty:
        subprocess.run(command, cwd=empty, check=True, capture_output=True)
    spent, passed = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, time.monotonic() - began
    return log.read_text().count('.html HTTP/1.1" 200'), spent, passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scrapy", default="scrapy")
    parser.add_argument("--phrase", default="replication and backup")
    parser.add_argument("--release", type=Path, help="another checkout, to measure in the same rounds")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, nginx(args.folder, Path(scratch)) as origin:
        url, spider = f"{origin}/index.html", Path(scratch, "manual.py")
        spider.write_text(SPIDER.format(url=url, origin=origin))
        ours = [sys.executable, "-m", "linkscent", "crawl", args.phrase, "--seed", url, "--same-site", "--delay", "0"]
        ours += ["--max-pages", "5000"]
        commands = {
            "Scrapy": [args.scrapy, "runspider", str(spider), "-O", "pages.jsonl"],
            "linkscent --no-encoder": [*ours, "--no-encoder"],
            "linkscent": ours,
        }
        for name in list(commands)[1:] if args.release else ():
            commands[name.replace("linkscent", "release")] = [
                "env",
                f"PYTHONPATH={args.release}/spider",
                *commands[name],
            ]
        log = Path(scratch, "access.log")
        rounds = [{name: measure(command, log) for name, command in commands.items()} for _ in range(args.rounds)]
    for name in commands:
        pages, seconds, wall = (median(each[name][kind] for each in rounds) for kind in (0, 1, 2))
        rates = [{key: count / spent for key, (count, spent, _) in each.items()} for each in rounds]
        ratios = sorted(rate[name] / rate["Scrapy"] for rate in rates)
        spread = f"{median(ratios):.2f} x Scrapy ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        times = f"{seconds:6.1f} CPU s {wall:6.1f} s wall"
        print(f"{name:24} {pages:,.0f} pages {times} {pages / seconds:6.1f} a CPU-second   {spread}")


if __name__ == "__main__":
    main()
