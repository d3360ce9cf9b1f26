"""Results as JSONL or CSV, with one row for each page."""

import csv
import json
import re
from typing import IO

from linkscent.core.records import Page
from linkscent.export.formats import ExportJob

COLUMNS = ("url", "title", "score", "passage", "text")
# Where the separator is a semicolon, a spreadsheet also starts a cell after one of those, a tab or a line break.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def as_text(cell: str) -> str:
    """Escape a cell so that no spreadsheet takes it for a formula."""
    return _FORMULA.sub("'", cell)


def fields_of(page: Page) -> dict[str, str | float | None]:
    score = None if page.score is None else round(page.score, 4)
    return dict(zip(COLUMNS, (page.url, page.title, score, page.passage, page.text), strict=True))


async def write_jsonl(job: ExportJob, out: IO[str]) -> int:
    count = 0
    async for page in job.pages:
        out.write(json.dumps(fields_of(page)) + "\n")
        count += 1
    return count


async def write_csv(job: ExportJob, out: IO[str]) -> int:
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    count = 0
    async for page in job.pages:
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in fields_of(page).values())
        count += 1
    return count
