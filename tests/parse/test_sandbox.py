import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from helpers import suspend_in_a_write
from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import MAX_PAGE_BYTES, RawPage
from linkscent.parse import sandbox
from linkscent.parse.sandbox import SandboxedParser

URL = "https://a.example/"
SLOW = RawPage(URL, b"<div>" * 400_000)


def child_after_parsing(text="fine"):
    with SandboxedParser() as parser:
        assert parser.parse(RawPage(URL, text.encode())).text == text
    [child] = sandbox._idle_children
    return child


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (SLOW.body, "time or memory"),
        (b"".join(b"<b id=%d>" % n for n in range(2500)).join([b"<p>", b"<p>x" * 2500]), "time or memory"),
        (b"x" * (MAX_PAGE_BYTES + 1), "limit of 10 MB"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary"),
    ],
    ids=["nested", "unclosed", "large", "binary"],
)
def test_a_hostile_page_costs_one_error_and_the_parser_goes_on(body, reason, monkeypatch):
    child_after_parsing()  # the limits hold in a reused child too
    monkeypatch.setattr("linkscent.parse.sandbox.SECONDS_PER_MEGABYTE", 0)
    monkeypatch.setattr(sandbox, "BASE_SECONDS", 0.5)
    with SandboxedParser() as parser:
        with pytest.raises(UnreadablePageError, match=reason):
            parser.parse(RawPage(URL, body))
        assert parser.parse(RawPage(URL, b"<p>fine")).text == "fine"


def test_the_next_parser_reuses_the_child_unless_it_has_died():
    child = child_after_parsing()
    assert child_after_parsing() is child
    child.kill()
    assert child_after_parsing() is not child


def test_open_parsers_never_share_a_child_and_only_one_is_kept():
    child_after_parsing()
    with SandboxedParser() as first, SandboxedParser() as second:
        assert first.run(repr, RawPage(URL, b"1")) != second.run(repr, RawPage(URL, b"2"))
        children = {first._child, second._child}
    assert sorted(child.poll() is None for child in children) == [False, True]


def test_closing_frees_a_waiting_thread_and_keeps_no_busy_child(monkeypatch):
    monkeypatch.setattr(sandbox, "BASE_SECONDS", 60)
    child = child_after_parsing()
    with ThreadPoolExecutor() as pool, SandboxedParser() as parser:
        waiting = pool.submit(parser.parse, SLOW)
        while not parser._child:
            time.sleep(0.001)
    assert isinstance(waiting.exception(), UnreadablePageError)
    assert (child.poll() is None, sandbox._idle_children) == (False, [])


def test_the_reply_to_an_interrupted_call_reaches_no_later_one(monkeypatch):
    with SandboxedParser() as parser, monkeypatch.context() as patch:
        parser.parse(RawPage(URL, b"first"))
        patch.setattr(sandbox.pickle, "load", lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            parser.parse(RawPage(URL, b"interrupted"))
    assert child_after_parsing("later").poll() is None


@pytest.mark.skipif(sys.platform == "win32", reason="it has no Ctrl-Z")
def test_an_unbuffered_child_that_is_suspended_in_its_reply_still_sends_all_of_it(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    page = RawPage(URL, b"x" * 2**21)
    with sandbox._start() as child:
        sandbox._send(child.stdin, [((repr, page), 60)])
        suspend_in_a_write(child)
        assert pickle.loads(child.communicate()[0]) == [repr(page)]


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, and reads /proc")
def test_an_idle_child_holds_no_folder_is_not_inherited_by_a_fork_and_ends_with_the_program(tmp_path):
    script = """
import os, sys
from linkscent.core.records import RawPage
from linkscent.parse.sandbox import SandboxedParser

def child():
    with SandboxedParser() as parser:
        assert parser.parse(RawPage("https://a.example/", b"fine")).text == "fine"
        print(parser._child.pid, os.readlink(f"/proc/{parser._child.pid}/cwd"), flush=True)

child()
if os.fork():
    os.wait()
child()
"""
    done = subprocess.run([sys.executable, "-Werror", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    (first, folder), (in_the_fork, _), (last, _) = map(str.split, done.stdout.splitlines())
    assert folder == "/"
    assert first == last != in_the_fork
    assert not any(Path("/proc", pid).exists() for pid in (first, in_the_fork))
