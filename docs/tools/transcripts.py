"""Runs the commands that the manual shows, and puts their real output under them.

In a `console` block, each line that starts with `$ ` is a command, and the lines after it are its output.
A block that opens like ```markdown file=notes/owl.md is saved as that file for the commands after it.
The tutorial runs in an empty folder. Every other page starts with the files that the tutorial left.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from linkscent.cli import main

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "models" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# A dumb terminal gets what stays on a user's screen: no colours, no progress bars, and none of a log's timed lines.
ENVIRONMENT = {"TERM": "dumb", "COLUMNS": "100", "LINES": "50", "HF_HUB_OFFLINE": "1"}
SHOWN_FOLDER = "/path/to"  # stands for the temporary folder in the output

BLOCK = re.compile(r"^```(?P<info>[^\n]*)\n(?P<body>.*?)^```$", re.DOTALL | re.MULTILINE)
PIPE_OR_REDIRECTION = re.compile(r"(?= [|>] )")
FRACTION = re.compile(r"(-?\d+\.\d+%?|\d+%)")


class Terminal(io.TextIOWrapper):
    def isatty(self) -> bool:
        return True


def render() -> dict[Path, str]:
    """Returns the text of each page that has commands, with fresh output wherever the old output is out of date."""
    with TemporaryDirectory() as scratch, patch.dict(os.environ, ENVIRONMENT):
        folder, after_tutorial = Path(scratch).resolve() / "work", Path(scratch) / "after-tutorial"
        folder.mkdir()
        pages = {TUTORIAL: run_page(TUTORIAL.read_text("utf-8"), folder)}
        shutil.copytree(folder, after_tutorial)
        for page in PAGES:
            text = page.read_text("utf-8")
            if page != TUTORIAL and "```console" in text:
                shutil.rmtree(folder)
                shutil.copytree(after_tutorial, folder)  # to the same path, which the databases hold in file: URLs
                pages[page] = run_page(text, folder)
    return pages


def run_page(text: str, folder: Path) -> str:
    """Runs a page's blocks in order in `folder`, and returns the page with their output."""

    def run_block(block: re.Match[str]) -> str:
        if name := block["info"].partition(" file=")[2]:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(block["body"], "utf-8")
        if block["info"] != "console":
            return block[0]
        commands = re.findall(r"^\$ (.*)", block["body"], re.MULTILINE)
        body = "".join(f"$ {command}\n{tidy(run(command))}" for command in commands).replace(str(folder), SHOWN_FOLDER)
        return block[0] if agree(block["body"], body) else f"```console\n{body}```"

    with chdir(folder):
        return BLOCK.sub(run_block, text)


def run(command: str) -> str:
    """Returns what a command prints. linkscent runs in this process, to save its start-up; a shell does the rest."""
    if not command.startswith("linkscent "):
        return run_shell(command)
    call, *rest = PIPE_OR_REDIRECTION.split(command, maxsplit=1)
    screen = io.BytesIO()
    data = io.BytesIO() if rest else screen
    stdout, stderr = io.TextIOWrapper(data, "utf-8", write_through=True), Terminal(screen, "utf-8", write_through=True)
    with patch.object(sys, "argv", shlex.split(call)), redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            main()
        except SystemExit as exit:
            if exit.code:
                raise RuntimeError(f"`{command}` failed:\n{screen.getvalue().decode()}") from None
    piped = run_shell(f"cat{rest[0]}", data.getvalue()) if rest else ""
    return screen.getvalue().decode() + piped


def run_shell(command: str, stdin: bytes = b"") -> str:
    return subprocess.run(command, shell=True, input=stdin, stdout=subprocess.PIPE, check=True).stdout.decode()


def tidy(output: str) -> str:
    """Drops trailing white space, and blank lines at either end."""
    return "".join(f"{line.rstrip()}\n" for line in output.strip("\r\n").splitlines())


def agree(shown: str, printed: str) -> bool:
    """Whether two outputs are the same, apart from the rounding of scores, which may differ on another CPU."""
    old, new = FRACTION.split(shown), FRACTION.split(printed)
    if old[::2] != new[::2]:
        return False
    return all(abs(value(a) - value(b)) < 0.011 for a, b in zip(old[1::2], new[1::2], strict=True))


def value(fraction: str) -> float:
    return float(fraction[:-1]) / 100 if fraction.endswith("%") else float(fraction)
