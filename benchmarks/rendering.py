"""What a rendered page costs in CPU and memory, beside the same page served as plain HTML.

python benchmarks/rendering.py /usr/share/doc/postgresql-doc-15/html

It crawls a folder of HTML on loopback twice: as it is, and with each page replaced by a shell whose script fetches it.
The figures are for the whole command with its child processes, Chromium's included. It needs Linux.
"""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

SHELL = b'<!doctype html><div id="app"></div><script src="/app.js"></script>'
SCRIPT = b"""fetch('/data' + location.pathname).then(reply => reply.text()).then(text => {
  const page = new DOMParser().parseFromString(text, 'text/html');
  document.title = page.title;
  app.replaceChildren(...page.body.childNodes);
});"""


def serve(folder: Path, is_scripted: bool) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            file, kind, body = folder / self.path.removeprefix("/data").lstrip("/"), "html", b""
            if self.path == "/app.js":
                kind, body = "javascript", SCRIPT
            elif file.is_file():
                body = SHELL if is_scripted and not self.path.startswith("/data/") else file.read_bytes()
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def measure(url: str, pages: int) -> tuple[float, int]:
    """CPU seconds and peak memory, by sampling, since Chromium's processes aren't waited for."""
    command = [sys.executable, "-m", "linkscent", "crawl", "replication and backup", "--seed", url, "--same-site"]
    command += ["--delay", "0", "--no-encoder", "--max-pages", str(pages)]
    seconds, peak = {}, 0
    with tempfile.TemporaryDirectory() as empty, psutil.Popen(command, cwd=empty, stderr=subprocess.DEVNULL) as crawl:
        while crawl.poll() is None:
            with suppress(psutil.Error):
                processes = [crawl, *crawl.children(recursive=True)]
                seconds |= {it.pid: sum(it.cpu_times()[:2]) for it in processes}
                peak = max(peak, sum(it.memory_full_info().pss for it in processes))
            time.sleep(0.05)
    if crawl.returncode:
        sys.exit(f"The crawl of {url} failed.")
    return sum(seconds.values()), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pages", type=int, default=100)
    args = parser.parse_args()
    for name in ("plain", "rendered"):
        with serve(args.folder, name == "rendered") as server:
            url = f"http://127.0.0.1:{server.server_port}/index.html"
            (first, _), (total, peak) = measure(url, 1), measure(url, 1 + args.pages)
            server.shutdown()
        each = 1000 * (total - first) / args.pages
        print(f"{name:9} first page {first:4.1f} CPU s   each further page {each:4.0f} CPU ms   peak {peak >> 20} MB")


if __name__ == "__main__":
    main()
