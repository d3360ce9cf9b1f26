"""Results as a folder of Markdown files."""

import hashlib
import json
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import Page, RawPage
from linkscent.export.formats import ExportJob
from linkscent.export.rows import fields_of
from linkscent.parse.html_to_markdown import as_markdown, escaped
from linkscent.parse.sandbox import SandboxedParser

MAX_NAME_BYTES = 80
FRONT_MATTER_FIELDS = ("title", "url", "score", "passage")


async def write_markdown(job: ExportJob, folder: Path) -> int:
    count = 0
    with SandboxedParser() as parser:
        async for page in job.pages:
            received = await job.received(page.url)
            text = f"{_front_matter(page)}\n{_body(page, received and received[0], parser)}\n"
            (folder / file_name(page)).write_text(text, "utf-8", newline="\n")
            count += 1
    return count


def file_name(page: Page) -> str:
    """Words of the title, then a hash of the URL: the same on every export, and valid on every file system."""
    words = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", page.title).lower())) or "page"
    stem = words.encode()[:MAX_NAME_BYTES].decode(errors="ignore").rstrip("-")
    return f"{stem}-{hashlib.sha256(page.url.encode()).hexdigest()[:12]}.md"


def _front_matter(page: Page) -> str:
    row = fields_of(page)
    lines = "".join(f"{name}: {json.dumps(row[name], ensure_ascii=False)}\n" for name in FRONT_MATTER_FIELDS)
    # JSON is YAML. A viewer that doesn't know front matter must find no tag or link in it.
    return "---\n" + re.sub(r"[<\[\ufffe\uffff]", lambda char: f"\\u{ord(char[0]):04x}", lines) + "---\n"


def _body(page: Page, raw: RawPage | None, parser: SandboxedParser) -> str:
    with suppress(UnreadablePageError):
        if raw and (markdown := parser.run(as_markdown, raw)):
            return markdown
    return escaped(page.text)
