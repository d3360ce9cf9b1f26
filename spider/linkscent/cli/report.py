"""The `report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from linkscent.cli.options import Format, format_option
from linkscent.cli.progress import progress_bar
from linkscent.cli.terminal import CHECK_ERROR, checking, count_of, echo, print_result, relative
from linkscent.core.errors import SettingsError

if TYPE_CHECKING:
    from linkscent.linker.link_checker import PageLink


def report(
    paths: Annotated[list[Path], Argument(metavar="FOLDER...", help="Folders, or single files in them.")],
    backlinks: Annotated[str | None, Option(metavar="PAGE", help="List the links to this page instead.")] = None,
    check: Annotated[bool, Option("--check", help="Exit 1 if a link is broken, and 2 on an error.")] = False,
    site: Annotated[
        str | None, Option(metavar="KIND", help="The kind of site, such as hugo.  [default: recognised]")
    ] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="Where the folder is published.")] = None,
    format: Annotated[Format, format_option("each finding")] = Format.TEXT,
) -> None:
    """List broken links, orphan pages or a page's backlinks.

    It reads only the files, and needs no database.

    \b
    Example: linkscent report notes/
    """
    from linkscent.linker.report import link_report

    if check and backlinks:
        raise SettingsError("Choose --check or --backlinks, not both.")
    with checking(check), progress_bar("Finding the files") as progress:
        found = link_report(paths, site=site, base_url=base_url, progress=progress)
    for error in found.errors:
        echo(f"Error: {error}", "red")
    if backlinks:
        links = found.backlinks(backlinks)
        for link in links:
            _print_link("backlink", link, format)
        echo(f"{count_of(len(links), 'link')} from {count_of(len({link.file for link in links}), 'page')}.")
    else:
        for link in found.broken:
            _print_link("broken", link, format)
        for file in map(relative, found.orphans):
            print_result(format, {"kind": "orphan", "file": str(file)}, [f"{file}: no page links to it"])
        counts = count_of(len(found.broken), "broken link"), count_of(len(found.orphans), "orphan")
        echo(f"{counts[0]} and {counts[1]} in {count_of(len(found.pages), 'page')}.")
        if found.unchecked:
            echo(f"Not checked: {count_of(len(found.unchecked), 'link')} to pages that may be generated.", "dim")
    if found.errors:
        raise Exit(CHECK_ERROR if check else 1)
    raise Exit(int(check and bool(found.broken)))


def _print_link(kind: str, link: "PageLink", format: Format) -> None:
    file, target = str(relative(link.file)), link.target and str(relative(link.target))
    row = {"kind": kind, **link._asdict(), "file": file, "target": target}
    print_result(format, row, [": ".join(filter(None, [f"{file}:{link.line}", link.problem, link.href]))])
