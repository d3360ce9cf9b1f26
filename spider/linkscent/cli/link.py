"""`link`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from linkscent.cli.documents import STDIN, Documents, Files, KindOption, heading
from linkscent.cli.options import DEFAULT_DB, Db, Format, format_option
from linkscent.cli.terminal import counted, print_row, progress_bar, run, say
from linkscent.core.errors import SettingsError

if TYPE_CHECKING:
    from linkscent.linker.draft import Draft
    from linkscent.linker.edits import Suggestion
    from linkscent.linker.linker import Linker


def link(
    files: Files = None,
    db: Db = DEFAULT_DB,
    format: Annotated[Format, format_option("each link")] = Format.TEXT,
    diff: Annotated[bool, Option("--diff", help="Print the changes as a unified diff.")] = False,
    in_place: Annotated[bool, Option("--in-place", help="Save the links in the files.")] = False,
    review: Annotated[bool, Option("--review", help="Ask about each link, and remember rejections.")] = False,
    wiki_links: Annotated[bool, Option("--wiki-links", help="Write [[wiki links]] to notes.")] = False,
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

    \b
    Example: linkscent link draft.md --db notes.db --diff
    """
    from linkscent.cli.review import Review
    from linkscent.core.settings import LinkSettings
    from linkscent.linker.linker import forget_rejections, load_linker

    if forget:
        if files:
            raise SettingsError("--forget is for all files, so it takes none.")
        say(f"Forgot {counted(run(forget_rejections(db)), 'rejection')}.")
        return
    given = {"threshold": threshold, "density": density, "further_reading": further_reading}
    options = LinkSettings.given(given).model_dump()
    documents = Documents(files or [STDIN], kind)
    paths = documents.paths
    _check_combination(paths, diff and format is Format.JSONL, in_place or review)
    with progress_bar() as progress:
        linker = run(load_linker(db, progress))
    reviewer, added = Review(db, linker), 0
    for path in paths:
        with documents.trying(path):
            draft = documents.read(path)
            links = linker.suggest(draft, **options)
            links = reviewer.accepted(draft, links) if review else links
            _deliver(draft, links, "diff" if diff else format, in_place, wiki_links, named=len(paths) > 1)
            added += len(links)
        if reviewer.quit:
            break
    if documents.failures < len(paths):
        _conclude(linker, added, in_place, review, piped=paths == [STDIN])
    raise Exit(documents.exit_code)


def _check_combination(paths: list[Path], two_formats: bool, needs_files: bool) -> None:
    if two_formats:
        raise SettingsError("Choose --diff or --format jsonl, not both.")
    if STDIN in paths and needs_files:
        raise SettingsError("--in-place and --review need files, not standard input.")


def _deliver(
    draft: "Draft", links: list["Suggestion"], output: str, in_place: bool, wiki_links: bool, named: bool
) -> None:
    from linkscent.linker.edits import add_links, diff

    out, text = sys.stdout.buffer, add_links(draft, links, wiki_links=wiki_links)
    if in_place and links:
        draft.save(text)
        say(f"{draft.name}: {counted(len(links), 'link')}")
    if output == "diff":
        out.write(diff(draft, links, wiki_links=wiki_links))
    elif output == Format.JSONL:
        for link in links:
            row = {"file": draft.name, "start": link.start, "end": link.end, "anchor": link.anchor, "url": link.url}
            print_row(row | {"score": link.score, "title": link.title})
    elif not in_place:
        body = draft.encode(text)
        out.write(f"{heading(draft.name)}\n".encode() + body + b"\n" if named else body)
    sys.stdout.flush()


def _conclude(linker: "Linker", added: int, in_place: bool, reviewed: bool, piped: bool) -> None:
    from linkscent.parse.sources import path_of

    if linker.missing:
        say(
            f"Left out links to {counted(len(linker.missing), 'file')} moved or deleted since indexing,"
            f" such as {path_of(min(linker.missing))}. "
            " Index its folder again, or if that is gone, run `linkscent index --forget FOLDER`.",
            "yellow",
        )
    if linker.unpublished:
        say(
            f"Published pages got no links to {counted(len(linker.unpublished), 'unpublished file')},"
            f" such as {path_of(min(linker.unpublished))}.",
            "dim",
        )
    if added:
        outcome = "saved" if in_place else "found" if piped else "found. No file was changed; --in-place does that"
        say(f"{counted(added, 'link')} {outcome}.")
    elif not (linker.missing or linker.unpublished):
        pages = counted(len(linker.knowledge.targets.urls), "page")
        say(
            "No link was accepted."
            if reviewed
            else f"No new link to the {pages} is likely enough. A lower --threshold may find some."
        )
