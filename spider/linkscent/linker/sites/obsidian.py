"""An Obsidian vault."""

import re
from pathlib import Path
from urllib.parse import quote

from linkscent.linker.sites.files import YES, list_of, read_settings, word_of
from linkscent.linker.sites.plain import FILE_LINK, WIKI_LINK, PlainSite, PublishStatus, Section


class ObsidianSite(PlainSite):
    name = "obsidian"
    markers = (".obsidian",)
    own_link = WIKI_LINK
    finds_by_name = True

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.settings = {name: read_settings(root / ".obsidian" / f"{name}.json") for name in ("app", "publish")}
        self.is_vault = self.is_root(root)
        self.styles = {"wiki": WIKI_LINK, "file": FILE_LINK}
        if word_of(self.settings, "app.useMarkdownLinks") in YES:
            self.styles = {"file": FILE_LINK, "wiki": WIKI_LINK}

    def status(self, path: Path) -> PublishStatus:
        """By the folders that Obsidian Publish is set to leave out and to take."""
        if not self.is_vault:
            return super().status(path)  # other tools read wiki links too
        for key, status in (("excluded", PublishStatus.HIDDEN), ("included", PublishStatus.MARKED)):
            if any(path.is_relative_to(self.root / folder) for folder in list_of(self.settings, f"publish.{key}")):
                return status
        return PublishStatus.UNMARKED

    def href(self, style: str, source: Path, target: Path, section: Section) -> str | None:
        """A section is named by its heading, in a Markdown link too."""
        headings = "#".join(map(quote, map(_linkable, [*section.parents, section.heading])))
        return super().href(style, source, target, section._replace(id=headings or section.id))

    def wiki_name(self, target: Path, section: Section, anchor: str, is_unique: bool) -> str:
        section = Section(section.id, _linkable(section.heading), tuple(map(_linkable, section.parents)))
        return super().wiki_name(target, section, anchor, is_unique)


def _linkable(heading: str) -> str:
    """Obsidian puts spaces for the characters that a link can't hold, and ignores these in finding the heading."""
    return " ".join(re.sub(r"[:#|^\\\[\]]|%%", " ", heading).split())
