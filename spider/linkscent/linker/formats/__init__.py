"""File formats: what is prose in a file, and how a link is written in it.

To add one, implement `DocumentFormat` in a new module and list it in `FORMATS`.
"""

from typing import Protocol

from linkscent.linker.formats.html import HtmlFormat
from linkscent.linker.formats.markdown import IndentedFormat, MarkdownFormat, MdxFormat
from linkscent.linker.formats.prose import Prose
from linkscent.linker.formats.transcript import TranscriptFormat


class DocumentFormat(Protocol):
    suffixes: tuple[str, ...]  # the endings of its files' names, in lower case and with the dot
    media_type: str  # decides how a file's encoding is detected

    def recognises(self, source: str) -> bool:
        """Whether a text that has no file name is clearly in this format."""

    def read_prose(self, source: str) -> Prose: ...

    def link_markup(self, href: str) -> tuple[str, str]:
        """What to insert before and after an anchor."""

    def escape(self, text: str) -> str: ...

    def paragraph(self, content: str, source: str, offset: int, newline: str) -> str:
        """What to insert at `offset`, where a block of the source ends, to add a paragraph after that block."""


# By the name that `--type` takes. Plain text is read as Markdown. A suffix means the last format that has it.
FORMATS: dict[str, DocumentFormat] = {
    "markdown": MarkdownFormat(),
    "indented": IndentedFormat(),
    "text": MarkdownFormat(),
    "mdx": MdxFormat(),
    "html": HtmlFormat(),
    "transcript": TranscriptFormat(),
}
