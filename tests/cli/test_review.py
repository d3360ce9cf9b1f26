import os
import signal
import subprocess

import pytest

from helpers import BIRDS, BREAD, TRAINS, command, rows, write_notes

pty = pytest.importorskip("pty")


def test_a_review_in_a_terminal_keeps_its_answers_after_ctrl_c(tmp_path):
    walk = "---\ntitle: Walk\n---\nA barn owl ate rye bread on a steam engine.\n\nThe end.\n"
    notes = {"Barn owl.md": BIRDS, "Rye bread.md": BREAD, "Steam engine.md": TRAINS, "walk.md": walk}
    arguments = "link", write_notes(tmp_path / "notes", notes), "--db", tmp_path / "notes.db"
    rows(*arguments)
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    environment = os.environ | {"TERM": "dumb", "COLUMNS": "80"}
    with subprocess.Popen(command(*arguments, "--review", "--in-place"), env=environment, **streams) as child:
        os.close(terminal)

        def screen(typed=""):
            os.write(keyboard, typed.encode())
            shown = b""
            while not shown.endswith(b"[q]uit: "):
                shown += os.read(keyboard, 1000)
            return [line.strip() for line in shown.decode().splitlines()]

        try:
            assert "A [barn owl] ate rye bread on a steam engine." in screen()
            assert "Type one of the letters in brackets, and press Enter." in screen("\x1b[A\n")
            assert "A barn owl ate [rye bread] on a steam engine." in screen("y\n")
            assert "A barn owl ate rye bread on a [steam engine]." in screen("n\n")
        finally:
            child.send_signal(signal.SIGINT)
    os.close(keyboard)
    assert child.returncode == 130
    assert (tmp_path / "notes/walk.md").read_text() == walk.replace("barn owl", "[barn owl](Barn%20owl.md)")
    assert [row["anchor"] for row in rows(*arguments)] == ["steam engine"]
