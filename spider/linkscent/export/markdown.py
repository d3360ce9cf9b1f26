"""Results as a folder of Markdown files."""

import hashlib
import json
import re
import unicodedata
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from linkscent.core.errors import SettingsError, UnreadablePageError
from linkscent.core.outputs import is_vacant, whole_folder
from linkscent.core.records import Page, RawPage
from linkscent.export.rows import fields_of
from linkscent.parse.html_to_markdown import as_markdown, escaped
from linkscent.parse.sandbox import Parser
from linkscent.store.pages import GonePages, Pages

MAX_NAME_BYTES = 80


async def write_markdown(bodies: Pages | GonePages, pages: AsyncIterator[Page], folder: Path) -> int:
    count = 0
    try:
        with whole_folder(folder, _check_vacant) as draft, Parser() as parser:
            async for page in pages:
                received = await bodies.received(page.url)
                text = f"{_front_matter(page)}\n{_body(page, received and received[0], parser)}\n"
                (draft / file_name(page)).write_text(text, "utf-8", newline="\n")
                count += 1
    except OSError as error:
        raise SettingsError(f"Can't write to {folder}: {error.strerror}.") from None
    return count


def file_name(page: Page) -> str:
    """Words of the title, then a hash of the URL: the same on every export, and valid on every file system."""
    words = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", page.title).lower())) or "page"
    stem = words.encode()[:MAX_NAME_BYTES].decode(errors="ignore").rstrip("-")
    return f"{stem}-{hashlib.sha256(page.url.encode()).hexdigest()[:12]}.md"


def _check_vacant(folder: Path) -> None:
    if not is_vacant(folder):
        raise SettingsError(f"{folder} exists. Name a new or empty folder with --out.")


def _front_matter(page: Page) -> str:
    row = fields_of(page)
    fields = {name: row[name] for name in ("title", "url", "score", "passage")}
    # JSON is YAML. A viewer that doesn't know front matter must find no tag or link in it.
    values = (
        re.sub(r"[<\[\ufffe\uffff]", lambda it: f"\\u{ord(it[0]):04x}", json.dumps(value, ensure_ascii=False))
        for value in fields.values()
    )
    return "---\n" + "".join(f"{name}: {value}\n" for name, value in zip(fields, values, strict=True)) + "---\n"


def _body(page: Page, raw: RawPage | None, parser: Parser) -> str:
    with suppress(UnreadablePageError):
        if raw and (markdown := parser.run(as_markdown, raw)):
            return markdown
    return escaped(page.text)
