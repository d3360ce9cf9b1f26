"""The documents that `link`, `segment` and `keyphrases` are given."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from linkscent.cli.terminal import echo, printable
from linkscent.core.errors import DraftError

if TYPE_CHECKING:
    from linkscent.linker.draft import Draft

STDIN = Path("-")


def _format_name(value: str) -> str:
    from linkscent.linker.formats import FORMATS

    if value.lower() not in FORMATS:
        raise BadParameter(f"{value!r} is not one of {', '.join(map(repr, FORMATS))}.")
    return value.lower()


Files = Annotated[
    list[Path] | None, Argument(metavar="[FILE...]", help="Text, Markdown or HTML, or folders; standard input if none.")
]
KindOption = Annotated[
    str | None,
    Option(
        "--type",
        metavar="markdown|text|indented|mdx|html|transcript",
        parser=_format_name,
        help="What the input is.  [default: by name]",
    ),
]


class Documents:
    """The input files of a command. One that can't be used is reported, and stops none of the others."""

    def __init__(self, files: Sequence[Path], format: str | None, *, transcripts: bool = False) -> None:
        from linkscent.linker.draft import draft_paths

        self.paths = list(draft_paths(files, transcripts))
        self.failures = 0
        self._files, self._format, self._transcripts = files, format, transcripts

    def read(self, path: Path) -> "Draft":
        from linkscent.linker.draft import MAX_DRAFT_BYTES, Draft
        from linkscent.linker.formats import FORMATS

        if path != STDIN:
            draft = Draft.read(path, self._format)
        else:
            if sys.stdin.isatty():
                echo("Reading standard input. End it with Ctrl-D, or name a file.")
            draft = Draft.decode(sys.stdin.buffer.read(MAX_DRAFT_BYTES + 1), format=self._format)
        if draft.format is FORMATS["transcript"] and not self._transcripts:
            raise DraftError(f"{draft.display_name} is a transcript, which can't hold links.")
        return draft

    @contextmanager
    def trying(self, path: Path) -> Iterator[None]:
        from linkscent.linker.draft import EmptyDraftError

        try:
            yield
        except DraftError as error:
            # An empty note in a folder is a stub that is yet to be written.
            if isinstance(error, EmptyDraftError) and path not in self._files:
                echo(str(error), "dim")
            else:
                echo(f"Error: {error}", "red")
                self.failures += 1

    @property
    def exit_code(self) -> int:
        return int(self.failures > 0)


def heading(name: str) -> str:
    """The line that starts the output for each of several documents."""
    return f"==> {printable(name)} <=="
