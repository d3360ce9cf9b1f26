"""The `link` command."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from linkscent.cli.documents import STDIN, Documents, Files, KindOption, heading
from linkscent.cli.index import echo_refresh
from linkscent.cli.options import DEFAULT_DB, Db, Format, format_option
from linkscent.cli.progress import BarBetweenResults, progress_bar
from linkscent.cli.review import Review
from linkscent.cli.terminal import CHECK_ERROR, checking, command, count_of, echo, print_lines, print_row, relative, run
from linkscent.core.errors import SettingsError, SourceError
from linkscent.core.records import OnProgress

if TYPE_CHECKING:
    from linkscent.linker.draft import Draft, Suggestion
    from linkscent.linker.linker import Linker


def link(
    files: Files = None,
    db: Db = DEFAULT_DB,
    format: Annotated[Format, format_option("each link")] = Format.TEXT,
    diff: Annotated[bool, Option("--diff", help="Print the changes as a unified diff.")] = False,
    in_place: Annotated[bool, Option("--in-place", help="Save the links in the files.")] = False,
    review: Annotated[bool, Option("--review", help="Ask about each link, and remember rejections.")] = False,
    check: Annotated[
        bool, Option("--check", help="List the links and write nothing. Exit 1 if there are any, and 2 on an error.")
    ] = False,
    to: Annotated[
        list[str] | None, Option(metavar="PAGE", help="Link only to this page. With no FILE, look in its folder.")
    ] = None,
    no_index: Annotated[
        bool, Option("--no-index", help="Use the stored pages, without reading the folder for changes.")
    ] = False,
    wiki_links: Annotated[bool, Option("--wiki-links", help="Write [[wiki links]] to notes.")] = False,
    site: Annotated[
        str | None, Option(metavar="KIND", help="The kind of site, such as hugo.  [default: recognised]")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="0..1", help="The least probability of a link.  [default: 0.5]")
    ] = None,
    density: Annotated[
        float | None, Option(metavar="N", help="The most links in 100 words, existing ones included.")
    ] = None,
    further_reading: Annotated[
        bool, Option("--further-reading", help="Also list related pages after each segment.")
    ] = False,
    forget: Annotated[bool, Option("--forget", help="Forget all rejections, and do nothing else.")] = False,
    kind: KindOption = None,
) -> None:
    """Add the links that an editor would, to stored pages.

    A folder's own pages are stored first, unless the database holds another corpus.

    \b
    Example: linkscent link notes/ --diff
    """
    from linkscent.core.settings import LinkSettings
    from linkscent.linker.added_links import added_keys, remember_added
    from linkscent.linker.linker import forget_rejections

    if forget:
        if files:
            raise SettingsError("--forget is for all files, so it takes none.")
        echo(f"Forgot {count_of(run(forget_rejections(db)), 'rejection')}.")
        return
    given = {"threshold": threshold, "density": density, "further_reading": further_reading}
    options = LinkSettings.given(given).model_dump()
    files = files or ([] if to else [STDIN])
    if STDIN in files and (in_place or review):
        raise SettingsError("--in-place and --review need files, not standard input.")
    output = _output(format, diff, check, in_place, review)
    with checking(check):
        documents = Documents(files, kind)
        with progress_bar("Loading the linker") as progress:
            linker, targets, folders = run(_load(files, to or [], db, not no_index, not check, site, progress))
        documents = documents if files else Documents(folders, kind)
        paths, added, asker = documents.paths, 0, Review(db, linker)
        saved: set[str] = set()
        prints_every_file = output == Format.TEXT and not in_place
        with closing(BarBetweenResults("Linking", len(paths))) as bar:
            for done, path in enumerate(paths):
                with documents.trying(path):
                    draft = documents.read(path)
                    bar.show(done)
                    links = linker.suggest(draft, **options, to=targets or None)
                    if review or (sys.stdout.isatty() and (links or prints_every_file)):
                        bar.close()
                    links = asker.choose(draft, links) if review else links
                    _write_result(draft, links, output, in_place, wiki_links, named=len(paths) > 1)
                    added += len(links)
                    saved |= added_keys(draft, links if in_place else ())
                if asker.has_quit:
                    break
        if saved:
            run(remember_added(db, saved))
    if documents.failures < len(paths):
        _print_summary(linker, added, in_place, review, piped=paths == [STDIN])
    if check:
        raise Exit(CHECK_ERROR if documents.failures else int(added > 0))
    raise Exit(asker.exit_code or documents.exit_code)


def _output(format: Format, diff: bool, check: bool, in_place: bool, review: bool) -> str:
    """What to print for each document."""
    if diff and format is Format.JSONL:
        raise SettingsError("Choose --diff or --format jsonl, not both.")
    if check and (in_place or review):
        raise SettingsError("--check changes nothing, so it can't go with --in-place or --review.")
    if diff or format is Format.JSONL:
        return "diff" if diff else format
    if review and not in_place and sys.stdout.isatty():
        echo("The links that you accept are shown, but not saved. --in-place saves them.", "yellow")
        return "diff"  # whole files would push the questions off the screen
    return "check" if check else format


async def _load(
    files: list[Path], names: list[str], db: Db, read: bool, save: bool, site: str | None, progress: OnProgress
) -> tuple["Linker", list[str], list[Path]]:
    """Return the linker, the URLs of the named pages, and the indexed folders around the files or those pages."""
    from linkscent.linker.folders import refreshed
    from linkscent.linker.linker import load_linker

    pages = list(map(Path, filter(os.path.isfile, names)))
    paths = [path for path in (*files, *pages) if path != STDIN] if files or pages else [Path()]
    async with refreshed(paths, db, add=bool(files), read=read, save=save, progress=progress) as current:
        if current.problem and not save:  # a check of stale pages proves nothing
            raise SourceError(current.problem)
        echo_refresh(current, db)
        targets = await _targets(names, current.db, db) if names else []
        folders = list(map(relative, filter(Path.is_dir, current.sources)))
        if not files and not folders:
            raise SettingsError("Name the files or the folder that should get the links.")
        linker = await load_linker(current.db, progress, site=site)
    return linker, targets, folders


async def _targets(names: list[str], current: Db, db: Db) -> list[str]:
    """The URLs of the named pages. `current` is `db`, or its refreshed copy."""
    from linkscent.corpus.page_names import PageNames
    from linkscent.store import Store

    async with Store(current) as store:
        stored = await PageNames.of(store)
    for name in filter(os.path.isfile, names):
        if not stored.find(name):
            add = command("index", Path(name).parent, "--db", db)
            raise SettingsError(f"{name} is not among the pages in {db}. Choose another --db, or add its folder: {add}")
    return list(map(stored.url, names))


def _write_result(
    draft: "Draft", links: list["Suggestion"], output: str, in_place: bool, wiki_links: bool, named: bool
) -> None:
    from linkscent.linker.edits import add_links, diff
    from linkscent.text.lines import line_numbers

    out = sys.stdout.buffer
    text = add_links(draft, links, wiki_links=wiki_links)
    if in_place and links:
        draft.save(text)
        echo(f"{draft.name}: {count_of(len(links), 'link')}")
    if output == "diff":
        out.write(diff(draft, links, wiki_links=wiki_links))
    elif output == "check":
        lines = line_numbers(draft.text, [link.start for link in links])
        print_lines(
            f"{draft.name}:{line}: {link.anchor or 'further reading'} -> {link.href}"
            for line, link in zip(lines, links, strict=True)
        )
    elif output == Format.JSONL:
        for link in links:
            row = {"file": draft.name, "start": link.start, "end": link.end, "anchor": link.anchor, "url": link.url}
            print_row(row | {"score": link.score, "title": link.title})
    elif not in_place:
        body = draft.encode(text)
        out.write(f"{heading(draft.name)}\n".encode() + body + b"\n" if named else body)
    sys.stdout.flush()


def _print_summary(linker: "Linker", added: int, in_place: bool, reviewed: bool, piped: bool) -> None:
    from linkscent.core.urls import path_of

    if linker.missing:
        echo(
            f"Left out links to {count_of(len(linker.missing), 'file')} moved or deleted since indexing,"
            f" such as {path_of(min(linker.missing))}."
            " Index its folder again, or if that is gone, run `linkscent index --forget FOLDER`.",
            "yellow",
        )
    if linker.unpublished:
        echo(
            f"Published pages got no links to {count_of(len(linker.unpublished), 'unpublished file')},"
            f" such as {path_of(min(linker.unpublished))}.",
            "dim",
        )
    if added:
        advice = "" if in_place or piped else " No file was changed; --in-place does that."
        echo(f"{count_of(added, 'link')} {'saved' if in_place else 'found'}.{advice}")
    elif not (linker.missing or linker.unpublished):
        pages = count_of(len(linker.index.pages.urls), "page")
        none_likely = f"No new link to the {pages} is likely enough. A lower --threshold may find some."
        echo("No link was accepted." if reviewed else none_likely)
