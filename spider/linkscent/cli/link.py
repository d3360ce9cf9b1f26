"""The `link` command with its interactive review, and the `segment` command."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from linkscent.cli.documents import STDIN, Documents, Files, KindOption, heading
from linkscent.cli.options import (
    DEFAULT_DB,
    Db,
    Format,
    KeyphrasesDb,
    ModelLocation,
    check_output_file,
    db_if_any,
    format_option,
)
from linkscent.cli.terminal import console, count_of, echo, print_row, printable, progress_bar, run, topic_label
from linkscent.core.errors import SettingsError

if TYPE_CHECKING:
    from linkscent.linker.draft import Draft, Suggestion
    from linkscent.linker.linker import Linker
    from linkscent.linker.segmentation import Segment

CONTEXT_CHARACTERS = 70
_QUESTION = "[y]es, [n]o, ne[v]er in any file, [s]kip for now, [a]ll in this file, [q]uit: "
_ANSWERS = {"yes": "y", "no": "n", "never": "v", "skip": "s", "all": "a", "quit": "q"}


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
    from linkscent.core.settings import LinkSettings
    from linkscent.linker.linker import forget_rejections, load_linker

    if forget:
        if files:
            raise SettingsError("--forget is for all files, so it takes none.")
        echo(f"Forgot {count_of(run(forget_rejections(db)), 'rejection')}.")
        return
    given = {"threshold": threshold, "density": density, "further_reading": further_reading}
    options = LinkSettings.given(given).model_dump()
    documents = Documents(files or [STDIN], kind)
    paths = documents.paths
    if diff and format is Format.JSONL:
        raise SettingsError("Choose --diff or --format jsonl, not both.")
    if STDIN in paths and (in_place or review):
        raise SettingsError("--in-place and --review need files, not standard input.")
    with progress_bar() as progress:
        linker = run(load_linker(db, progress))
    added, has_quit = 0, False
    for path in paths:
        with documents.trying(path):
            draft = documents.read(path)
            links = linker.suggest(draft, **options)
            if review:
                links, has_quit = _review(db, linker, draft, links)
            _write_result(draft, links, "diff" if diff else format, in_place, wiki_links, named=len(paths) > 1)
            added += len(links)
        if has_quit:
            break
    if documents.failures < len(paths):
        _print_summary(linker, added, in_place, review, piped=paths == [STDIN])
    raise Exit(documents.exit_code)


def _review(db: Db, linker: "Linker", draft: "Draft", links: list["Suggestion"]) -> tuple[list["Suggestion"], bool]:
    """Return the accepted links, and whether the user quit. Rejections are stored at once."""
    from linkscent.linker.linker import reject

    accepted: list[Suggestion] = []
    for number, link in enumerate(links):
        _show_link(draft, link, f"{number + 1} of {len(links)}")
        match answer := _ask():
            case "a":
                return accepted + links[number:], False
            case "q":
                return accepted, True
            case "y":
                accepted.append(link)
            case "n" | "v":
                run(reject(db, linker, draft, link, everywhere=answer == "v"))
    return accepted, False


def _show_link(draft: "Draft", link: "Suggestion", position: str) -> None:
    from rich.text import Text

    def excerpt(start: int, end: int) -> str:
        return printable(draft.text[max(0, start) : end].replace("\r", "").replace("\n", " "))

    line = draft.text.count("\n", 0, link.start) + 1
    echo(f"\n{draft.name}, line {line} ({position})", "dim")
    before = excerpt(link.start - CONTEXT_CHARACTERS, link.start)
    anchor = f"[{excerpt(link.start, link.end) or 'further reading'}]"
    after = excerpt(link.end, link.end + CONTEXT_CHARACTERS)
    console().print(Text.assemble("  ", before, (anchor, "bold green"), after))
    echo(f"  -> {link.title}  {link.href}  ({link.score:.0%})")


def _ask() -> str:
    while True:
        console().print(_QUESTION, end="", soft_wrap=True)
        line = sys.stdin.readline()
        answer = line.strip().lower() if line else "q"
        if (answer := _ANSWERS.get(answer, answer)) in _ANSWERS.values():
            return answer


def _write_result(
    draft: "Draft", links: list["Suggestion"], output: str, in_place: bool, wiki_links: bool, named: bool
) -> None:
    from linkscent.linker.edits import add_links, diff

    out = sys.stdout.buffer
    text = add_links(draft, links, wiki_links=wiki_links)
    if in_place and links:
        draft.save(text)
        echo(f"{draft.name}: {count_of(len(links), 'link')}")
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


def segment(
    files: Files = None,
    db: KeyphrasesDb = None,
    model: ModelLocation = None,
    plot: Annotated[Path | None, Option(metavar="FILE.svg", help="Draw one document's path and cuts.")] = None,
    format: Annotated[Format, format_option("each segment")] = Format.TEXT,
    kind: KindOption = None,
) -> None:
    """Cut documents where their topic changes.

    \b
    Example: linkscent segment essay.txt --plot essay.svg
    """
    from linkscent.core.outputs import whole_file
    from linkscent.corpus.models import load_model
    from linkscent.keyphrases.network import load_keyphrases
    from linkscent.linker.segmentation import PLOT_SIGNATURE, plot_path, segment

    documents = Documents(files or [STDIN], kind)
    if plot:
        check_output_file(plot, "--plot", [".svg"], PLOT_SIGNATURE)
        if len(documents.paths) > 1:
            raise SettingsError("--plot draws one document, and there are several.")
    with progress_bar() as progress:
        loaded, keyphrases = run(load_model(model)), run(load_keyphrases(db_if_any(db), progress))
    for path in documents.paths:
        with documents.trying(path):
            draft = documents.read(path)
            parts = segment(draft, loaded, keyphrases)
            if format is Format.TEXT and len(documents.paths) > 1:
                print(heading(draft.name))
            for number, part in enumerate(parts, 1):
                if format is Format.JSONL:
                    print_row({"file": draft.name} | vars(part))
                else:
                    _show_segment(number, part)
            if plot:
                with whole_file(plot) as file:
                    file.write_text(plot_path(draft, loaded), "utf-8", "replace")
                echo(f"Drew the path in {plot}.")
    raise Exit(documents.exit_code)


def _show_segment(number: int, part: "Segment") -> None:
    blocks = [textwrap.indent(textwrap.fill(block, 92), "    ") for block in part.text.split("\n\n")]
    print(printable("\n\n".join([f"[{number}] {topic_label(part.keyphrases, part.words)}", *blocks])), end="\n\n")
