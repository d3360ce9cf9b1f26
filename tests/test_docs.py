"""The docs describe the product as it is."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from linkscent import api
from linkscent.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "models" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES if page.parent.name != "measurements")


def test_the_documented_commands_and_options_are_the_real_ones():
    commands = get_command(app).commands
    real = {
        name
        for command in [
            *commands.values(),
            *commands["eval"].commands.values(),
            *commands["feedback"].commands.values(),
        ]
        for option in command.params
        for name in option.opts + option.secondary_opts
    }
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", MANUAL)) == {name for name in real if name.startswith("--")} | {
        "--help"
    }
    assert set(re.findall(r"linkscent ([a-z]+) ", "".join(re.findall(r"```sh(.*?)```", MANUAL, re.DOTALL)))) == set(
        commands
    )


def test_every_public_name_is_documented():
    text = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in api.__all__ if not re.search(rf"\b{name}\b", text)] == []


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python(.*?)```", MANUAL, re.DOTALL):
        exec(example, {})
    printed = capsys.readouterr().out
    assert "Stopped because the budget is spent" in printed
    assert "[the moons of Mars](https://" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_between_pages_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if section:
            assert f"# {section.replace('-', ' ')}\n" in target.read_text("utf-8").lower().replace("`", "")
