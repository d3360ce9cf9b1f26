"""`link` and `segment`."""

import json
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from linkscent.cli.options import DEFAULT_DB, Db, Format
from linkscent.cli.terminal import counted, labelled, printable, progress_bar, run, say
from linkscent.core.errors import DraftError, SettingsError

if TYPE_CHECKING:
    from linkscent.linker.drafts import Draft
    from linkscent.linker.markup import Suggestion
    from linkscent.linker.suggesting import Linker

STDIN = Path("-")


class Kind(StrEnum):
    MARKDOWN = "markdown"
    TEXT = "text"
    HTML = "html"


KindOption = Annotated[
    Kind | None, Option("--type", case_sensitive=False, help="What the input is.  [default: by its name]")
]


def link(
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE...", help="Files or folders; standard input if none.")
    ] = None,
    db: Db = DEFAULT_DB,
    format: Annotated[Format, Option(case_sensitive=False, help="The document, or a row for each link.")] = Format.TEXT,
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
    """Add the links that an editor would, to pages of the database.

    \b
    Example: linkscent link draft.md --db notes.db --diff
    """
    from linkscent.cli.review import Review
    from linkscent.core.settings import LinkSettings
    from linkscent.linker.drafts import EmptyDraftError, draft_paths
    from linkscent.linker.loading import forget_rejections, load_linker

    if forget:
        say(f"Forgot {counted(run(forget_rejections(db)), 'rejection')}.")
        return
    given = {"threshold": threshold, "density": density, "further_reading": further_reading}
    options = LinkSettings.given(given).model_dump()
    paths = list(draft_paths(files or [STDIN]))
    _check_combination(paths, diff and format is Format.JSONL, in_place or review)
    with progress_bar() as progress:
        linker = run(load_linker(db, progress))
    reviewer, added, failed = Review(db, linker), 0, 0
    for path in paths:
        try:
            draft = read_draft(path, kind)
            links = linker.suggest(draft, **options)
            links = reviewer.accepted(draft, links) if review else links
            _deliver(draft, links, "diff" if diff else format, in_place, wiki_links, named=len(paths) > 1)
            added += len(links)
        except DraftError as error:
            # An empty note in a folder is a stub that is yet to be written.
            is_stub = isinstance(error, EmptyDraftError) and files and path not in files
            say(*((str(error), "dim") if is_stub else (f"Error: {error}", "red")))
            failed += not is_stub
        if reviewer.quit:
            break
    if failed < len(paths):
        _conclude(linker, added, in_place, review, piped=paths == [STDIN])
    raise Exit(int(failed > 0))


def _check_combination(paths: list[Path], two_formats: bool, needs_files: bool) -> None:
    if two_formats:
        raise SettingsError("Choose --diff or --format jsonl, not both.")
    if STDIN in paths and needs_files:
        raise SettingsError("--in-place and --review need files, not standard input.")


def read_draft(path: Path, kind: Kind | None) -> "Draft":
    from linkscent.linker.drafts import MAX_DRAFT_BYTES, Draft

    html = None if kind is None else kind is Kind.HTML
    if path != STDIN:
        return Draft.read(path, html)
    if sys.stdin.isatty():
        say("Reading standard input. End it with Ctrl-D, or name a file.")
    return Draft.decode(sys.stdin.buffer.read(MAX_DRAFT_BYTES + 1), html=html)


def _deliver(
    draft: "Draft", links: list["Suggestion"], output: str, in_place: bool, wiki_links: bool, named: bool
) -> None:
    from linkscent.linker.diffs import diff
    from linkscent.linker.markup import add_links

    out, text = sys.stdout.buffer, add_links(draft, links, wiki_links=wiki_links)
    if in_place and links:
        draft.save(text)
        say(f"{draft.name}: {counted(len(links), 'link')}")
    if output == "diff":
        out.write(diff(draft, links, wiki_links=wiki_links))
    elif output == Format.JSONL:
        for link in links:
            row = {"file": draft.name, "start": link.start, "end": link.end, "anchor": link.anchor, "url": link.url}
            out.write(json.dumps(row | {"score": round(link.score, 4), "title": link.title}).encode() + b"\n")
    elif not in_place:
        out.write(
            f"==> {printable(draft.name)} <==\n".encode() + draft.encode(text) + b"\n" if named else draft.encode(text)
        )
    out.flush()


def _conclude(linker: "Linker", added: int, in_place: bool, reviewed: bool, piped: bool) -> None:
    from linkscent.text.sources import path_of

    if linker.missing:
        say(
            f"Left out links to {counted(len(linker.missing), 'file')} moved or deleted since indexing,"
            f" such as {path_of(min(linker.missing))}. Run `linkscent index` again.",
            "yellow",
        )
    if added:
        outcome = "saved" if in_place else "found" if piped else "found. No file was changed; --in-place does that"
        say(f"{counted(added, 'link')} {outcome}.")
    elif not linker.missing:
        pages = counted(len(linker.knowledge.targets.urls), "page")
        say(
            "No link was accepted."
            if reviewed
            else f"No new link to the {pages} is likely enough. A lower --threshold may find some."
        )


def segment(
    file: Annotated[Path, Argument(metavar="FILE", help="Text, Markdown or HTML; standard input if none.")] = STDIN,
    model: Annotated[Path | None, Option(metavar="PATH", help="A folder from `train` or a file from `index`.")] = None,
    format: Annotated[
        Format, Option(case_sensitive=False, help="For reading, or a row for each segment.")
    ] = Format.TEXT,
    plot: Annotated[Path | None, Option(metavar="FILE.svg", help="Draw the path and the cuts.")] = None,
    kind: KindOption = None,
) -> None:
    """Cut a document where its topic changes.

    \b
    Example: linkscent segment essay.txt --plot essay.svg
    """
    from linkscent.corpus.models import load_model
    from linkscent.keyphrases.loading import load_keyphrases
    from linkscent.linker.plotting import plot_path
    from linkscent.linker.segments import segment

    if plot and plot.suffix.lower() != ".svg":
        raise SettingsError(f"--plot writes SVG, so name it like {plot.stem or 'path'}.svg.")
    draft, loaded = read_draft(file, kind), run(load_model(model))
    with progress_bar() as progress:
        keyphrases = run(load_keyphrases(model if model and model.is_file() else None, progress))
    for number, part in enumerate(segment(draft, loaded, keyphrases), 1):
        if format is Format.JSONL:
            print(json.dumps({"file": draft.name} | asdict(part)))
        else:
            print(
                printable(f"[{number}] {labelled(part.keyphrases, part.words)}\n\n" + "\n\n".join(_wrapped(part.text))),
                end="\n\n",
            )
    if plot:
        try:
            plot.write_text(plot_path(draft, loaded), "utf-8", "replace")
        except OSError as error:
            raise SettingsError(f"Can't write the plot to {plot}: {error.strerror}.") from None
        say(f"Drew the path in {plot}.")


def _wrapped(text: str) -> Iterator[str]:
    return (textwrap.fill(block, 96, initial_indent="    ", subsequent_indent="    ") for block in text.split("\n\n"))
