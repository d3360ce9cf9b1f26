"""`--help` in sections. Typer makes those only with rich, which would double the time that it takes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperGroup

Entry = tuple[str, str, str]  # its section, its name and its help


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
        _write(entries, formatter)


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = ((getattr(it, "rich_help_panel", None), name, it) for name, it in self.commands.items())
        _write(((section or "Commands", name, it.get_short_help_str(200)) for section, name, it in sections), formatter)


def group(help: str) -> Typer:
    plain: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}
    return Typer(cls=Group, help=help, no_args_is_help=True, **plain)


def _write(entries: Iterable[Entry], formatter: Any) -> None:
    sections = defaultdict(list)
    for section, name, help in entries:
        sections[section].append((name, help))
    for section, rows in sections.items():
        with formatter.section(section):
            formatter.write_dl(rows)
