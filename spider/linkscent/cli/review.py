"""`link --review`: asks about each link."""

import sys
from typing import TYPE_CHECKING

from linkscent.cli.options import Db
from linkscent.cli.terminal import console, echo, printable, run

if TYPE_CHECKING:
    from linkscent.linker.draft import Draft, Suggestion
    from linkscent.linker.linker import Linker

CONTEXT_CHARACTERS = 70
_QUESTION = "[y]es, [n]o, ne[v]er in any file, [s]kip for now, [a]ll in this file, [q]uit: "
_ANSWERS = {"yes": "y", "no": "n", "never": "v", "skip": "s", "all": "a", "quit": "q"}


def review_links(
    db: Db, linker: "Linker", draft: "Draft", links: list["Suggestion"]
) -> tuple[list["Suggestion"], bool]:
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
