"""The plain calls in a real Jupyter kernel, whose own event loop is running."""

import json
import re
import sys
import threading

import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from helpers import BIRDS, html, varied

FIELDS = "url title text score passage date author language description fetched content_hash markdown"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "ours").mkdir()
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--HistoryManager.enabled=False"]
    (folder / "ours" / "kernel.json").write_text(json.dumps({"argv": argv, "env": {"IPYTHONDIR": str(folder)}}))
    manager = KernelManager(
        kernel_name="ours",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(folder)]),
        connection_file=str(folder / "connection.json"),
    )
    manager.start_kernel(cwd=folder)
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(60)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def run_cell(kernel, code, on_print=lambda printed: None):
    """What the cell printed, and its value or else its error's name."""
    printed, values = [], []

    def receive(message):
        content = message["content"]
        if message["msg_type"] == "stream":
            assert content["name"] == "stdout", content["text"]
            printed.append(content["text"])
            on_print("".join(printed))
        elif message["msg_type"] == "execute_result":
            values.append(content["data"]["text/plain"])

    reply = kernel[1].execute_interactive(code, output_hook=receive, timeout=60, stop_on_error=False)["content"]
    return "".join(printed), reply.get("ename") or "".join(values)


def test_a_crawl_shows_progress_survives_an_interrupt_and_gives_its_pages_again(kernel, serve):
    pages = {f"/{number}": varied(BIRDS, number) for number in range(12)}
    asked, interrupted, ended = (threading.Event() for _ in range(3))
    server = serve({"/": html("Home", "", pages), **pages})

    def hang_once(_):
        server.routes["/11"] = pages["/11"]
        asked.set()
        ended.wait(60)

    def interrupt(printed):
        if "\rCrawling: " in printed and not interrupted.is_set():
            assert asked.wait(60)
            kernel[0].interrupt_kernel()
            interrupted.set()

    server.routes["/11"] = hang_once
    cell = f"pages = linkscent.crawl('birds of prey', '{server.url}', db='birds.db', delay=0, encoder=False); pages"
    run_cell(kernel, "import linkscent")
    printed, error = run_cell(kernel, cell, interrupt)
    ended.set()
    assert error == "KeyboardInterrupt"
    stored = int(re.search(r"Pages stored so far: (\d+)\. The same call goes on", printed)[1])
    assert run_cell(kernel, "len(linkscent.read_pages('birds.db', all_pages=True))")[1] == str(stored)

    printed, shown = run_cell(kernel, cell)
    assert "Stopped because no link is left to follow." in printed
    assert shown.startswith("[Page(url=")
    assert shown.endswith("...and 2 more]")
    assert len(server.paths) <= 13 + 2  # only those in flight are sent again
    requests = len(server.paths)
    assert run_cell(kernel, cell)[1] == shown
    assert len(server.paths) == requests
    assert run_cell(kernel, "import pandas; print(*pandas.DataFrame(pages), end='')") == (FIELDS, "")
