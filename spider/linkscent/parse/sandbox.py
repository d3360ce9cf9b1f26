"""Runs the parser in a child process under limits of time and memory.

A few kilobytes of unclosed tags can cost an HTML parser gigabytes or minutes, and a thread can't be killed.
"""

import faulthandler
import gc
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Self, TypeVar, cast

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import MAX_PAGE_BYTES, TOO_LARGE, Document, RawPage
from linkscent.parse.document import parse

T = TypeVar("T")

MAX_MEMORY = 350 * 2**20


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def attempt(reader: Callable[[RawPage], T], page: RawPage) -> T | UnreadablePageError:
    try:
        return reader(page)
    except UnreadablePageError as error:
        return error


def _die_after(seconds: float) -> None:
    """Even while C code is stuck. 0 calls it off."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:  # this starts a thread each time
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _serve() -> None:
    gc.set_threshold(100_000)  # pages make many objects and few cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    while True:
        answers = []
        for (reader, page), seconds in pickle.load(sys.stdin.buffer):
            _die_after(seconds)
            answers.append(attempt(reader, page))
        _die_after(0)
        send(sys.stdout.buffer, answers)


BASE_SECONDS = 5.0
SECONDS_PER_MEGABYTE = 3.0
_TOO_COSTLY = "it breaks the parser, or takes too much time or memory"


class Parser:
    """The child starts when needed, and again after a page has killed it."""

    def __init__(self, base_seconds: float = BASE_SECONDS) -> None:
        self._base_seconds = base_seconds
        self._child: subprocess.Popen[bytes] | None = None
        self._lock, self._closed = threading.Lock(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if child := self._child:
            child.kill()  # frees a thread that is waiting for it
        with self._lock:
            self._stop()

    def parse(self, page: RawPage) -> Document:
        if len(page.body) > MAX_PAGE_BYTES:
            raise UnreadablePageError(TOO_LARGE)
        return self.run(parse, page)

    def run(self, reader: Callable[[RawPage], T], page: RawPage) -> T:
        """`reader` is a function at the top of a module."""
        if isinstance(answer := self.run_all([(reader, page)])[0], UnreadablePageError):
            raise answer
        return answer

    def run_all(self, jobs: Sequence[tuple[Callable[[RawPage], T], RawPage]]) -> list[T | UnreadablePageError]:
        """Many in one go, which is a third cheaper. If one of them kills the child, they are tried singly."""
        with self._lock:
            answers = self._exchange(jobs)
        if answers is None and len(jobs) > 1:
            return [answer for job in jobs for answer in self.run_all([job])]
        return [UnreadablePageError(_TOO_COSTLY)] if answers is None else answers

    def _exchange(self, jobs: Sequence[tuple[Callable[[RawPage], T], RawPage]]) -> list[T | UnreadablePageError] | None:
        if self._closed:
            return None
        # -P keeps files in the user's folder from shadowing modules.
        command, pipe = [sys.executable, "-P", "-m", "linkscent.parse.sandbox"], subprocess.PIPE
        self._child = self._child or subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        seconds = [self._base_seconds + SECONDS_PER_MEGABYTE * len(page.body) / 2**20 for _, page in jobs]
        try:
            send(cast(IO[bytes], self._child.stdin), list(zip(jobs, seconds, strict=True)))
            return cast("list[T | UnreadablePageError]", pickle.load(cast(IO[bytes], self._child.stdout)))
        except (EOFError, OSError, pickle.UnpicklingError):
            self._stop()
            return None

    def _stop(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(OSError), child:  # its pipe is broken
                child.kill()


if __name__ == "__main__":
    _serve()
