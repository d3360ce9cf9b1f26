"""Runs the parser in a child process under limits of time and memory.

A few kilobytes of unclosed tags can cost an HTML parser gigabytes or minutes, and a thread can't be killed.
"""

import atexit
import faulthandler
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, Self, TypeVar, cast

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import MAX_PAGE_BYTES, TOO_LARGE, Document, RawPage
from linkscent.parse.document import parse

T = TypeVar("T")
Job = tuple[Callable[[RawPage], T], RawPage]  # a function at the top level of a module, and its argument
Child = subprocess.Popen[bytes]

MAX_MEMORY = 350 * 2**20
BASE_SECONDS = 5.0
SECONDS_PER_MEGABYTE = 3.0
_TOO_COSTLY = "it breaks the parser, or takes too much time or memory"

# Starting a child costs more than parsing a small site, so a closed parser leaves its child for the next one.
_idle_children: list[Child] = []


class SandboxedParser:
    """Parses pages in a child process, which starts when needed and again after a page has killed it."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        busy = self._lock.locked()
        if busy and (child := self._child):
            child.kill()  # frees the thread that is waiting for it
        with self._lock:
            child, self._child = self._child, None
        if child and (busy or _idle_children):
            _stop(child)
        elif child:
            _idle_children.append(child)

    def parse(self, page: RawPage) -> Document:
        if len(page.body) > MAX_PAGE_BYTES:
            raise UnreadablePageError(TOO_LARGE)
        return self.run(parse, page)

    def run(self, function: Callable[[RawPage], T], page: RawPage) -> T:
        """Call `function(page)` in the child. The function must be at the top level of a module."""
        [result] = self.run_all([(function, page)])
        if isinstance(result, UnreadablePageError):
            raise result
        return result

    def run_all(self, jobs: Sequence[Job[T]]) -> list[T | UnreadablePageError]:
        """Run jobs as one batch, which is a third cheaper. If one of them kills the child, they are retried singly."""
        limits = [BASE_SECONDS + SECONDS_PER_MEGABYTE * len(page.body) / 2**20 for _, page in jobs]
        results = None
        with self._lock:
            if not self._closed:
                self._child = self._child or _idle_child() or _start()
                try:
                    results = _exchange(self._child, list(zip(jobs, limits, strict=True)))
                finally:
                    if results is None:  # also after Ctrl-C, which leaves a reply in the pipe
                        _stop(self._child)
                        self._child = None
        if results is None and len(jobs) > 1:
            return [result for job in jobs for result in self.run_all([job])]
        return [UnreadablePageError(_TOO_COSTLY)] if results is None else results


def attempt(function: Callable[[RawPage], T], page: RawPage) -> T | UnreadablePageError:
    """Call the function in this process, and return its error in place of raising it."""
    try:
        return function(page)
    except UnreadablePageError as error:
        return error


def _start() -> Child:
    command = [sys.executable, "-P", "-m", "linkscent.parse.sandbox"]  # -P: the user's files can't shadow modules
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _idle_child() -> Child | None:
    with suppress(IndexError):
        child = _idle_children.pop()
        # After a fork, `poll` takes the other process's child for dead, so the two never share it.
        # The empty batch shows that it still answers, since no page must get the blame if it doesn't.
        if child.poll() is None and _exchange(child, []) is not None:
            return child
        _stop(child)
    return None


def _exchange(child: Child, batch: list[tuple[Job[T], float]]) -> list[Any] | None:
    """Send jobs with their time limits, and return the results, or None if the child has died."""
    try:
        _send(cast(IO[bytes], child.stdin), batch)
        return list(pickle.load(cast(IO[bytes], child.stdout)))
    except (EOFError, OSError, pickle.UnpicklingError):
        return None


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _stop(child: Child) -> None:
    with suppress(OSError), child:  # its pipe may be broken
        child.kill()


@atexit.register
def _stop_idle_children() -> None:
    while _idle_children:
        _stop(_idle_children.pop())


def _serve() -> None:
    """The child's main loop. It ends when the parent closes the pipe."""
    gc.set_threshold(100_000)  # pages make many objects and few cycles
    os.chdir(os.sep)  # so that an idle child keeps no folder or drive in use
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    # Not sys.stdout, which under PYTHONUNBUFFERED drops the rest of a write that Ctrl-Z interrupts.
    with os.fdopen(sys.stdout.fileno(), "wb") as replies:
        while True:
            _send(replies, _run_batch(pickle.load(sys.stdin.buffer)))


def _run_batch(batch: list[tuple[Job[T], float]]) -> list[T | UnreadablePageError]:
    results = []
    for job, seconds in batch:
        _die_after(seconds)
        results.append(attempt(*job))
    _die_after(0)
    return results


def _die_after(seconds: float) -> None:
    """End this process after so long, even if C code is stuck. 0 cancels the timer."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:  # this starts a thread each time
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve()
