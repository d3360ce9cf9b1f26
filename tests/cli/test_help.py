import re
import subprocess

import pytest
from typer.main import get_command

from helpers import command, invoke
from linkscent.cli import make_app


def every_command(group=None):
    for one in (group or get_command(make_app())).commands.values():
        yield from every_command(one) if hasattr(one, "commands") else [one]


def test_an_option_is_written_alike_wherever_it_appears():
    forms = {}
    for option in (option for one in every_command() for option in one.params):
        forms.setdefault(option.opts[0], set()).add(option.metavar)
    assert all("jsonl" in form for form in forms["--format"])
    shared = ("--db", "--model", "--method", "--random-seed", "--limit", "--config", "--mock", "--encoder", "--type")
    assert [name for name in shared if len(forms[name]) > 1] == []


def test_help_lists_every_option_under_a_section():
    shown = invoke("crawl", "--help").stdout
    assert re.search(r"When to stop:\n  --max-pages N", shown)
    assert all(name in shown for it in get_command(make_app()).commands["crawl"].params[1:] for name in it.opts)


# Typer itself imports pydantic once it parses a command's options.
@pytest.mark.parametrize(("words", "allowed"), [([], set()), (["crawl"], {"pydantic"})], ids=["main", "crawl"])
def test_help_does_not_import_the_heavy_libraries(words, allowed):
    python, *arguments = command(*words, "--help")
    done = subprocess.run([python, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert done.stdout.startswith("Usage: linkscent")
    assert "typer" in imported
    assert imported & {"numpy", "pydantic", "httpx2", "asyncio", "rich"} <= allowed


def test_a_command_loads_a_part_of_numpy_that_scipy_only_touches_when_it_is_used():
    program = """
import sys
from linkscent.cli.startup import import_numpy
import_numpy()
import numpy, scipy.sparse
print([name for name in sys.modules if name.startswith(("numpy.f2py.", "numpy.testing."))])
numpy.testing.assert_equal(scipy.sparse.eye_array(2).nnz, 2)
"""
    assert subprocess.run([command()[0], "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"
