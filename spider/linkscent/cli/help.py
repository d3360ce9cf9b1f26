"""Prints `--help` as plain text in sections.

Typer makes sections only through rich. That takes 1.8 times the CPU time for `linkscent --help`, and it reads the
"[default: ...]" in an option's help as markup and drops it.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperGroup

HelpEntry = tuple[str, str, str]  # its section, its name and its help


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(it.metavar or "" for it in self.params if it.param_type_name == "argument"), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        entries = []
        for parameter in self.params:
            name, help = parameter.get_help_record(ctx) or ("", "")
            if parameter.param_type_name == "argument":
                entries.append(("Arguments", parameter.metavar or name, help.removesuffix("  [required]")))
            else:
                entries.append((getattr(parameter, "rich_help_panel", None) or "Options", name, help))
        _write_sections(entries, formatter)


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        entries = [
            (getattr(command, "rich_help_panel", None) or "Commands", name, command.get_short_help_str(200))
            for name, command in self.commands.items()
        ]
        _write_sections(entries, formatter)


def group(help: str) -> Typer:
    """Make a group of commands. Register each of them with `cls=Command`."""
    plain: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}
    return Typer(cls=Group, help=help, no_args_is_help=True, **plain)


def _write_sections(entries: Iterable[HelpEntry], formatter: Any) -> None:
    sections = defaultdict(list)
    for section, name, help in entries:
        sections[section].append((name, help))
    for section, rows in sections.items():
        with formatter.section(section):
            formatter.write_dl(rows)
