"""The docs describe the product as it is."""

import re
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from linkscent import api
from linkscent.cli import make_app

sys.path.insert(0, str(Path(__file__).parents[1] / "docs" / "tools"))

import references
import transcripts

ROOT = transcripts.ROOT
TOOLS = ROOT / "docs" / "tools"
PAGES = transcripts.PAGES
MARKDOWN = MarkdownIt("commonmark").enable("table")
# The measurements also show the options of benchmarks.
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES if page.parent.name not in ("measurements", "reference"))


def commands(command, name="linkscent"):
    """Each command's full name, with its options."""
    found = {name: {"--help", *(flag for option in command.params for flag in option.opts + option.secondary_opts)}}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= commands(subcommand, f"{name} {word}")
    return found


COMMANDS = commands(get_command(make_app()))


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


@cache
def anchors(page):
    """The ids that GitHub gives a page's headings."""
    tokens, seen = MARKDOWN.parse(page.read_text("utf-8")), Counter()
    for heading in (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"):
        seen[re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")] += 1
    return {f"{anchor}-{repeat}" if repeat else anchor for anchor, count in seen.items() for repeat in range(count)}


def test_the_generated_parts_are_up_to_date():
    # In a process of its own, because the command line sets up its terminal only once.
    check = subprocess.run([sys.executable, TOOLS, "--check"], capture_output=True, text=True)
    assert check.returncode == 0, check.stdout + check.stderr


def test_the_references_cover_every_command_option_and_public_name():
    pages = {path.name: text for path, text in references.render().items()}
    assert options_in(pages["commands.md"]) == options_in(" ".join(set().union(*COMMANDS.values())))
    assert [name for name in COMMANDS if f"```text\n{name} " not in pages["commands.md"]] == []
    assert set(re.findall(r"^### `(\w+)`", pages["api.md"], re.MULTILINE)) == set(api.__all__)


def test_stale_output_is_rewritten(tmp_path):
    page = "```text file=notes/a.txt\nowl\n```\n\n```console\n$ cat notes/a.txt\n{}\n```\n"
    assert transcripts.run_page(page.format("hawk"), tmp_path) == page.format("owl")


def test_an_example_that_fails_is_an_error(tmp_path):
    with pytest.raises(RuntimeError, match=r"missing\.db"):
        transcripts.run_page("```console\n$ linkscent export --db missing.db\n```\n", tmp_path)


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("0.92 Mars, 48% of 20", True),
        ("0.91 Mars, 49% of 20", True),
        ("0.89 Mars, 48% of 20", False),
        ("0.92 Mars, 46% of 20", False),
        ("0.92 Mars, 48% of 21", False),
        ("0.92 Moon, 48% of 20", False),
        ("0.92 Mars", False),
    ],
)
def test_output_may_differ_only_in_the_rounding_of_scores(printed, agrees):
    assert transcripts.agree("0.92 Mars, 48% of 20", printed) == agrees


def test_the_options_in_the_prose_exist():
    assert options_in(MANUAL)
    without_benchmarks = re.sub(r"(?m)^python benchmarks/.*", "", MANUAL)  # which have options of their own
    assert options_in(without_benchmarks) - set().union(*COMMANDS.values()) == set()


def test_the_example_commands_exist_and_take_their_options():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    examples = re.findall(r"^linkscent [^#&\n]*", blocks, re.MULTILINE)
    assert examples
    for example in examples:
        name = max((name for name in COMMANDS if f"{example} ".startswith(f"{name} ")), key=len)
        assert name != "linkscent", example
        assert options_in(example) <= COMMANDS[name], example


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL):
        exec(example, {})
    printed = capsys.readouterr().out
    assert "Stopped because the budget is spent" in printed
    assert "[the moons of Mars](https://" in printed
    assert len(re.findall(r"(?m)^0\.9 ", printed)) >= 5  # by the relevance function


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    inline = [child for token in MARKDOWN.parse(page.read_text("utf-8")) for child in token.children or []]
    broken = []
    for link in filter(None, (token.attrGet("href") or token.attrGet("src") for token in inline)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not link.startswith("http") and not (target.exists() and (not anchor or anchor in anchors(target))):
            broken.append(link)
    assert broken == []
