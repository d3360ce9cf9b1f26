"""A Logseq graph, where a link names a page by its title, and can't name a section."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from linkscent.linker.sites.files import date_in, read_front_matter, read_text, text_of
from linkscent.linker.sites.plain import WIKI_LINK, PlainSite, PublishStatus, Section
from linkscent.parse.markdown import MarkdownHeading


class LogseqSite(PlainSite):
    name = "logseq"
    markers = ("logseq/config.edn",)
    own_link = r"\(\[\["
    finds_by_name = True

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.is_vault = True
        self.styles = {"wiki": rf"\(?{WIKI_LINK}"}
        config = re.sub(r";.*", "", read_text(root / "logseq" / "config.edn"))
        hidden = re.search(r":hidden\s*\[([^\]]*)", config)
        self._hidden = [
            root / it.strip("/") for it in ["logseq", *re.findall('"([^"]+)"', hidden[1] if hidden else "")]
        ]
        journal = re.search(r':journal/page-title-format\s*"([^"]+)"', config)
        self._journal_title = journal[1] if journal else "MMM do, yyyy"
        self.settings = {"journal": self._journal_title}

    def status(self, path: Path) -> PublishStatus:
        """The folder `logseq` holds old copies of pages."""
        return PublishStatus.HIDDEN if any(map(path.is_relative_to, self._hidden)) else PublishStatus.UNMARKED

    def names(self, path: Path) -> list[str]:
        return [self._title(path), *super().names(path)]

    def section_ids(self, headings: Sequence[MarkdownHeading]) -> Iterator[str]:
        return ("" for _ in headings)

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        title = self._title(target)
        return f"[[{title}]]" if target.suffix == ".md" and not re.search(r"[\[\]]", title) else None

    def wiki_name(self, target: Path, section: Section, anchor: str, is_unique: bool) -> str:
        """Other words than the title are linked as `[words]([[Title]])`."""
        return anchor if anchor.casefold() == self._title(target).casefold() else ""

    def _title(self, path: Path) -> str:
        if path.parent.name == "journals" and (day := date_in(path.stem.replace("_", "-"))):
            ending = "th" if day.day in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
            codes = {"yyyy": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d", "do": f"{day.day}{ending}"}
            codes |= {"EEEE": "%A", "EEE": "%a", "E": "%a"}
            return re.sub("|".join(codes), lambda code: day.strftime(codes[code[0]]), self._journal_title)
        return text_of(read_front_matter(path).fields, "title") or unquote(path.stem.replace("___", "/"))
