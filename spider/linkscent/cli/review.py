"""Asks about each link in turn."""

import sys

from rich.text import Text

from linkscent.cli.terminal import console, printable, run, say
from linkscent.core.database_url import Location
from linkscent.linker.draft import Draft
from linkscent.linker.edits import Suggestion
from linkscent.linker.linker import Linker, reject

CONTEXT_CHARACTERS = 70
_QUESTION = "[y]es, [n]o, ne[v]er in any file, [s]kip for now, [a]ll in this file, [q]uit: "
_ANSWERS = {"yes": "y", "no": "n", "never": "v", "skip": "s", "all": "a", "quit": "q"}


class Review:
    def __init__(self, db: Location, linker: Linker) -> None:
        self.quit = False
        self._db, self._linker = db, linker

    def accepted(self, draft: Draft, links: list[Suggestion]) -> list[Suggestion]:
        """Rejections are stored at once. Quitting keeps what was accepted so far."""
        kept: list[Suggestion] = []
        for number, link in enumerate(links):
            _show(draft, link, f"{number + 1} of {len(links)}")
            answer = _ask()
            if answer == "a":
                return kept + links[number:]
            if answer == "q":
                self.quit = True
                break
            if answer == "y":
                kept.append(link)
            elif answer != "s":
                run(reject(self._db, self._linker, draft, link, everywhere=answer == "v"))
        return kept


def _show(draft: Draft, link: Suggestion, position: str) -> None:
    def flat(text: str) -> str:
        return printable(text.replace("\r", "").replace("\n", " "))

    line = draft.text.count("\n", 0, link.start) + 1
    say(f"\n{draft.name}, line {line} ({position})", "dim")
    before, after = (
        draft.text[max(0, link.start - CONTEXT_CHARACTERS) : link.start],
        draft.text[link.end : link.end + CONTEXT_CHARACTERS],
    )
    anchor = f"[{flat(link.anchor) or 'further reading'}]"
    console().print(Text.assemble("  ", flat(before), (anchor, "bold green"), flat(after)))
    say(f"  -> {link.title}  {link.href}  ({link.score:.0%})")


def _ask() -> str:
    while True:
        console().print(_QUESTION, end="", soft_wrap=True)
        line = sys.stdin.readline()
        answer = line.strip().lower() if line else "q"
        if (answer := _ANSWERS.get(answer, answer)) in _ANSWERS.values():
            return answer
