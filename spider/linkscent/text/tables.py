"""Small text files and tables, as spreadsheets and people save them."""

import csv
import io
from pathlib import Path

from linkscent.core.errors import SourceError, UnreadablePageError
from linkscent.core.records import PLAIN, RawPage
from linkscent.text.parsing import decode

MAX_BYTES = 100 * 2**20
SEPARATORS = "\t,;|"

Rows = list[tuple[int, list[str]]]  # with their line numbers


def refuse_workbook(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise SourceError(f"{path} is a workbook. Save its sheet as CSV.")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            body = file.read(MAX_BYTES + 1)
        if len(body) > MAX_BYTES:
            raise SourceError(f"{path} is over the limit of {MAX_BYTES >> 20} MB.")
        return decode(RawPage("", body, PLAIN))[1]
    except OSError as error:
        raise SourceError(f"Can't read {path}: {error.strerror}.") from None
    except UnreadablePageError:
        raise SourceError(f"{path} is not a text file. Save it as text or CSV.") from None


def table_rows(text: str, separator: str, path: Path, *, whole: bool = False) -> Rows:
    """In a `whole` file, a quote that is never closed is an error. In a sample, it may close later."""
    end = "\n\0" * whole
    reader = csv.reader(io.StringIO(text + end, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise SourceError(f"{path}, line {reader.line_num}: {error}.") from None
    if whole and rows.pop()[1] != ["\0"]:
        raise SourceError(f"{path}, line {rows[-1][0] + 1 if rows else 1}: a quote opens and is never closed.")
    return [(line, cells) for line, cells in rows if any(cells)]
