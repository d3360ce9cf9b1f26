"""A plain call's progress: one line that is redrawn in a terminal or a notebook, and an occasional one in a log."""

import sys
from time import monotonic

from linkscent.core.database_url import without_passwords
from linkscent.crawl.status import Status, problem_lines
from linkscent.text.control_characters import one_line

LOG_EVERY_SECONDS = 10


class ProgressLine:
    """An `OnProgress` for any thread. Only the caller's thread prints, so a notebook shows it under the right cell."""

    def __init__(self) -> None:
        in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        self._stream = sys.stdout if in_notebook else sys.stderr  # a notebook shows stderr in the colour of an error
        self._redraws = in_notebook or bool(self._stream and self._stream.isatty())
        self._latest, self._drawn, self._logged_at = "", "", monotonic()
        self.status: Status | None = None  # of a crawl, whose notes and ending are printed too
        self._notes_said = 0

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        self._latest = f"{stage}: {done:,}" + (f" of {total:,}" if total else "")

    def draw(self) -> None:
        for note in self.status.notes[self._notes_said :] if self.status else ():
            self._notes_said += 1
            self._say(note)
        if self._redraws:
            self._redraw(self._latest)
        elif self._latest and monotonic() - self._logged_at > LOG_EVERY_SECONDS:
            self._logged_at = monotonic()
            self._write(f"{self._latest}\n")

    def close(self) -> None:
        self._latest = ""
        self.draw()
        if (status := self.status) and status.stop:
            for line in problem_lines(status.problems):
                self._say(line)
            counts = f"Requests: {status.requests:,}. Pages: {status.pages:,}. On topic: {status.on_topic:,}."
            self._say(f"Stopped because {status.stop}. {counts}")
        elif status and status.under_way:
            self._say(f"Pages stored so far: {status.pages:,}. The same call goes on from there.")

    def _say(self, message: str) -> None:
        self._redraw("")
        self._write(f"{one_line(without_passwords(message))}\n")

    def _redraw(self, line: str) -> None:
        if line != self._drawn:
            self._write(f"\r{line:{len(self._drawn)}}" + ("" if line else "\r"))
            self._drawn = line

    def _write(self, text: str) -> None:
        if self._stream:  # a program without a console has none
            print(text, end="", file=self._stream, flush=True)
