import io
import sys
import threading
from contextlib import redirect_stdout

import pytest
from rich.console import Console

from linkscent.cli import progress as bars
from linkscent.cli import terminal


class Screen(io.StringIO):
    def __init__(self):
        super().__init__()
        self.changed = threading.Condition()

    def write(self, text):
        with self.changed:
            self.changed.notify_all()
            return super().write(text)

    def comes_to_show(self, text):
        with self.changed:
            return self.changed.wait_for(lambda: text in self.getvalue(), timeout=30)


class Streams:
    """`sys` with another stderr, since pytest puts its own back before each test."""

    def __init__(self, stderr):
        self.stderr = stderr

    def __getattr__(self, name):
        return getattr(sys, name)


@pytest.fixture
def screen(request, monkeypatch):
    screen = Screen()
    screen.isatty = lambda: request.param
    console = Console(file=screen, force_terminal=request.param, _environ={"TERM": "xterm"})
    monkeypatch.setattr(bars, "console", lambda: console)
    monkeypatch.setattr(bars, "SILENT_SECONDS", 0)
    for module in bars, terminal:
        monkeypatch.setattr(module, "sys", Streams(screen))
    return screen


@pytest.mark.parametrize("screen", [True], indirect=True)
def test_silent_work_gets_a_bar_on_a_terminal_and_so_do_its_stages(screen):
    with bars.progress_bar("Searching") as progress:
        assert screen.comes_to_show("Searching")
        progress("Counting words", 3, 7)
        assert screen.comes_to_show("3/7")


@pytest.mark.parametrize("screen", [True], indirect=True)
def test_quick_work_shows_nothing(screen, monkeypatch):
    monkeypatch.setattr(bars, "SILENT_SECONDS", 600)
    with bars.progress_bar("Searching"):
        pass
    assert not screen.getvalue()


@pytest.mark.parametrize("screen", [True], indirect=True)
def test_the_bars_end_at_the_first_row_on_the_same_terminal(screen):
    with redirect_stdout(screen), bars.progress_beside_rows("Exporting") as progress:
        assert screen.comes_to_show("Exporting")
        print("first row")
        progress("Reading pages", 1, 2)
        print("second row")
    assert screen.getvalue().endswith("\x1b[2Kfirst row\nsecond row\n")  # the bar's line is erased


@pytest.mark.parametrize("screen", [True], indirect=True)
def test_a_bar_makes_room_for_each_result_and_comes_back(screen):
    bar = bars.BarBetweenResults("Linking", 9)
    for done in 2, 5:
        bar.show(done)
        assert screen.comes_to_show(f"{done}/9")
        bar.close()
        assert screen.getvalue().endswith("\x1b[2K")  # its line is erased


@pytest.mark.parametrize("screen", [False], indirect=True)
def test_a_log_has_each_stage_once_however_long_the_work_takes(screen):
    others = set(threading.enumerate())
    with bars.progress_bar("Searching") as progress:
        for timer in set(threading.enumerate()) - others:
            timer.join()
        for done in range(3):
            progress("Counting words", done, 3)
    assert screen.getvalue() == "Counting words...\n"


def test_a_terminal_that_cannot_draw_bars_gets_no_blank_line_from_silent_work(monkeypatch):
    console = Console(file=io.StringIO(), force_terminal=True, _environ={"TERM": "dumb"})
    monkeypatch.setattr(bars, "console", lambda: console)
    monkeypatch.setattr(bars, "SILENT_SECONDS", 0)
    others = set(threading.enumerate())
    with bars.progress_bar("Searching"):
        for timer in set(threading.enumerate()) - others:
            timer.join()
    assert not console.file.getvalue()
