"""`link --review`: asks about each link."""

import re
import sys
from typing import TYPE_CHECKING

from linkscent.cli.options import Db
from linkscent.cli.terminal import console, echo, printable, run
from linkscent.core.errors import StoreError
from linkscent.text.lines import line_numbers

if TYPE_CHECKING:
    from linkscent.linker.draft import Draft, Suggestion
    from linkscent.linker.linker import Linker

CONTEXT_CHARACTERS = 100
INTERRUPTED = 130
_QUESTION = "[y]es, [n]o, ne[v]er in any file, [s]kip for now, [a]ll in this file, [q]uit: "
_ANSWERS = {"yes": "y", "no": "n", "never": "v", "skip": "s", "all": "a", "quit": "q"}
_BLOCK_END = re.compile(r"\n[ \t\r]*\n|\n---\s")


class Review:
    """Asks about the links of one file after another. Rejections are stored at once."""

    def __init__(self, db: Db, linker: "Linker") -> None:
        self.has_quit, self.exit_code = False, 0
        self._db, self._linker = db, linker

    def choose(self, draft: "Draft", links: list["Suggestion"]) -> list["Suggestion"]:
        """Return the accepted links. Ctrl-C keeps the answers so far, as quitting does."""
        accepted: list[Suggestion] = []
        lines = line_numbers(draft.text, [link.start for link in links])
        try:
            for number, link in enumerate(links):
                echo(f"\n{draft.name}, line {lines[number]} ({number + 1} of {len(links)})", "dim")
                _show_link(draft, link)
                match answer := _ask():
                    case "a":
                        return accepted + links[number:]
                    case "q":
                        self.has_quit = True
                        break
                    case "y":
                        accepted.append(link)
                    case "n" | "v":
                        self._reject(draft, link, everywhere=answer == "v")
        except KeyboardInterrupt:
            echo("")
            self.has_quit, self.exit_code = True, INTERRUPTED
        return accepted

    def _reject(self, draft: "Draft", link: "Suggestion", everywhere: bool) -> None:
        from linkscent.linker.linker import reject

        try:
            run(reject(self._db, self._linker, draft, link, everywhere=everywhere))
        except StoreError as error:
            echo(f"Error: That answer won't be remembered. {error}", "red")
            self.exit_code = 1


def _show_link(draft: "Draft", link: "Suggestion") -> None:
    """The anchor among some whole words of its paragraph, and the target."""
    from rich.padding import Padding
    from rich.text import Text

    before = _BLOCK_END.split(draft.text[max(0, link.start - CONTEXT_CHARACTERS) : link.start])[-1]
    after = _BLOCK_END.split(draft.text[link.end : link.end + CONTEXT_CHARACTERS])[0]
    if len(before) == CONTEXT_CHARACTERS:
        before = "..." + before.split(" ", 1)[-1]
    if len(after) == CONTEXT_CHARACTERS:
        after = after.rsplit(" ", 1)[0] + "..."
    parts = before.lstrip(), f"[{link.anchor or 'further reading'}]", after.rstrip()
    before, anchor, after = (printable(re.sub(r"\s+", " ", part)) for part in parts)
    console().print(Padding.indent(Text.assemble(before, (anchor, "bold green"), after), 2))
    echo(f"  -> {link.title}{f' > {link.heading}' if link.heading else ''}  {link.href}  ({link.score:.0%})")


def _ask() -> str:
    while True:
        console().print(_QUESTION, end="", soft_wrap=True)
        line = sys.stdin.readline()
        if not (line and sys.stdin.isatty()):
            echo("")  # nothing has ended the question's line
        answer = line.strip().lower() if line else "q"
        if (answer := _ANSWERS.get(answer, answer)) in _ANSWERS.values():
            return answer
        echo("Type one of the letters in brackets, and press Enter.", "yellow")
