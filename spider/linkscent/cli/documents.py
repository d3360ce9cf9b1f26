"""The documents that `link`, `segment` and `keyphrases` are given."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from linkscent.cli.terminal import printable, say
from linkscent.core.errors import DraftError

if TYPE_CHECKING:
    from linkscent.linker.draft import Draft

STDIN = Path("-")


class DocumentType(StrEnum):
    MARKDOWN = "markdown"
    TEXT = "text"
    HTML = "html"


Files = Annotated[
    list[Path] | None, Argument(metavar="[FILE...]", help="Text, Markdown or HTML, or folders; standard input if none.")
]
KindOption = Annotated[
    DocumentType | None,
    Option("--type", metavar="markdown|text|html", case_sensitive=False, help="What the input is.  [default: by name]"),
]


class Documents:
    """One that can't be used is named, and stops none of the others."""

    def __init__(self, files: Sequence[Path], kind: DocumentType | None) -> None:
        from linkscent.linker.draft import draft_paths

        self.paths, self.failures = list(draft_paths(files)), 0
        self._files, self._html = files, None if kind is None else kind is DocumentType.HTML

    def read(self, path: Path) -> "Draft":
        from linkscent.linker.draft import MAX_DRAFT_BYTES, Draft

        if path != STDIN:
            return Draft.read(path, self._html)
        if sys.stdin.isatty():
            say("Reading standard input. End it with Ctrl-D, or name a file.")
        return Draft.decode(sys.stdin.buffer.read(MAX_DRAFT_BYTES + 1), html=self._html)

    @contextmanager
    def trying(self, path: Path) -> Iterator[None]:
        from linkscent.linker.draft import EmptyDraftError

        try:
            yield
        except DraftError as error:
            # An empty note in a folder is a stub that is yet to be written.
            if isinstance(error, EmptyDraftError) and path not in self._files:
                say(str(error), "dim")
            else:
                say(f"Error: {error}", "red")
                self.failures += 1

    @property
    def exit_code(self) -> int:
        return int(self.failures > 0)


def heading(name: str) -> str:
    """For each of several documents."""
    return f"==> {printable(name)} <=="
