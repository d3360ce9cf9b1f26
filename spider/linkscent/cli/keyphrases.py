"""`keyphrases`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from linkscent.cli.linking import KindOption, read_draft
from linkscent.cli.options import DEFAULT_DB, Format, db_option
from linkscent.cli.terminal import printable, progress_bar, run, say

OF_A_TEXT, OF_A_CORPUS = 10, 50


def keyphrases(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="Files or folders, or - for standard input.")
    ] = None,
    db: Annotated[Any, db_option("Whose keyphrases to use.  [default: linkscent.db, or general ones]")] = None,
    pages: Annotated[list[str] | None, Option("--page", metavar="PAGE", help="A stored page. Repeat for more.")] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="The most to list.  [default: 10; for a corpus 50]")
    ] = None,
    format: Annotated[Format, Option(case_sensitive=False, help="For reading, or a row for each.")] = Format.TEXT,
    kind: KindOption = None,
) -> None:
    """List what a text is about, even in phrases that it doesn't use. With no text, list a database's keyphrases.

    \b
    Example: linkscent keyphrases draft.md --db notes.db
    """
    from linkscent.explore.collection import Collection
    from linkscent.keyphrases.loading import load_keyphrases
    from linkscent.linker.drafts import EmptyDraftError, draft_paths

    db = db or (DEFAULT_DB if DEFAULT_DB.exists() or pages or not files else None)
    texts = []
    for path in draft_paths(files or []):
        try:
            texts.append(((draft := read_draft(path, kind)).name, draft.prose.text))
        except EmptyDraftError:
            texts.append((str(path), ""))
    texts += [run(Collection(db).read(page))[:2] for page in pages or [] if db]
    with progress_bar() as progress:
        network = run(load_keyphrases(db, progress))
    if not db:
        say("These are general English keyphrases. --db uses a collection's own.", "dim")
    lists = [(name, network.infer(text, limit or OF_A_TEXT)) for name, text in texts]
    for name, found in lists or [(str(db), network.best(limit or OF_A_CORPUS))]:
        if format is Format.TEXT and len(lists) > 1:
            print(f"==> {printable(name)} <==")
        for phrase, score, mentioned in found:
            if format is Format.JSONL:
                print(json.dumps({"source": name, "phrase": phrase, "score": round(score, 4), "mentioned": mentioned}))
            else:
                print(printable(f"{score:.2f}  {phrase}{'' if mentioned else '  (not mentioned)'}"))
        if not found:
            say(f"{name} has no known keyphrase. A phrase has to recur in a collection to become one of its own.")
