"""The `keyphrases` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from linkscent.cli.documents import Documents, KindOption, heading
from linkscent.cli.options import DEFAULT_DB, Format, KeyphrasesDb, db_if_any, format_option
from linkscent.cli.progress import progress_bar
from linkscent.cli.terminal import echo, print_result, run
from linkscent.core.errors import SettingsError

if TYPE_CHECKING:
    from linkscent.keyphrases.network import Keyphrase

TEXT_LIMIT, CORPUS_LIMIT = 10, 50


def keyphrases(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE...]", help="Text, Markdown or HTML, or folders; - for standard input."),
    ] = None,
    db: KeyphrasesDb = None,
    pages: Annotated[list[str] | None, Option("--page", metavar="PAGE", help="A stored page. Repeat for more.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="The most to list.  [default: 10; 50 of a database]")] = None,
    format: Annotated[Format, format_option("each keyphrase")] = Format.TEXT,
    kind: KindOption = None,
) -> None:
    """List the keyphrases of documents, or of a database.

    A document gets those that it is about, even if it doesn't use them.

    \b
    Example: linkscent keyphrases draft.md --db notes.db
    """
    from linkscent.explore.collection import Collection
    from linkscent.keyphrases.network import load_keyphrases

    if limit is not None and limit < 1:
        raise SettingsError("--limit must be at least 1.")
    db = db_if_any(db) if files and not pages else db or DEFAULT_DB
    documents, texts = Documents(files or [], kind, transcripts=True), []
    for path in documents.paths:
        with documents.trying(path):
            draft = documents.read(path)
            texts.append((draft.name, draft.prose.text))
    for page in pages or []:
        stored = run(Collection(db).read(page))
        texts.append((stored.url, stored.text))
    with progress_bar("Loading keyphrases") as progress:
        network = run(load_keyphrases(db, progress))
    if not db:
        echo("These are general English keyphrases. --db uses a collection's own.", "dim")
    if not files and not pages:
        echo(f"These are the keyphrases of {db}. For a text's, name its file, or - for standard input.", "dim")
        _list(str(db), network.best(limit or CORPUS_LIMIT), format)
    for name, text in texts:
        if format is Format.TEXT and len(texts) > 1:
            print(heading(name))
        with progress_bar("Finding keyphrases"):
            found = network.infer(text, limit or TEXT_LIMIT)
        _list(name, found, format)
    raise Exit(documents.exit_code)


def _list(source: str, found: Sequence["Keyphrase"], format: Format) -> None:
    for phrase, score, mentioned in found:
        row = {"file": source, "phrase": phrase, "score": score, "mentioned": mentioned}
        print_result(format, row, [f"{score:.2f}  {phrase}{'' if mentioned else '  (not mentioned)'}"])
    if not found:
        echo(f"{source} has no known keyphrase. A phrase has to recur in a collection to become one of its own.")
