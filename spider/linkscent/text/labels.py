"""Reads a table that gives pages their labels, as spreadsheets and people save one."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from linkscent.core.errors import SourceError
from linkscent.text.lines import one_line
from linkscent.text.tables import SEPARATORS, Rows, read_text, refuse_workbook, table_rows

SAMPLE_LINES, HEADER_ROWS = 200, 20
PAGE_HEADERS = ("url", "page", "title", "file", "name", "path")
LABEL_HEADERS = ("label", "labels", "class", "topic", "category", "subject")

Find = Callable[[str], str | None]


def read_labels(path: Path, find: Find) -> dict[str, list[str]]:
    """Each page's labels. `find` gives the URL of the page that a cell names, or None."""
    refuse_workbook(path)
    text = read_text(path)
    sample = "\n".join(text.splitlines()[:SAMPLE_LINES])
    separator = max(SEPARATORS, key=lambda mark: _known_pages(table_rows(sample, mark, path), find).total())
    rows = table_rows(text, separator, path, whole=True)
    header_at = next((at for at, (_, cells) in enumerate(rows[:HEADER_ROWS]) if _is_header(cells, find)), None)
    header, rows = ([], rows) if header_at is None else (rows[header_at][1], rows[header_at + 1 :])
    known = _known_pages(rows[:SAMPLE_LINES], find)
    page_column = next((at for at, _ in known.most_common() if at not in _label_columns(header)), None)
    if page_column is None:
        raise SourceError(f"No row of {path} names one of the pages. Each row needs a page's URL, then its label.")
    rows = [(line, cells + [""] * (page_column + 1 - len(cells))) for line, cells in rows]
    if not header:
        first = next(at for at, (_, cells) in enumerate(rows) if _is_data(cells, page_column, find))
        header, rows = rows[first - 1][1] if first else [], rows[first:]
    rows = [
        (line, cells) for line, cells in rows if cells != header and (cells[0][:1] != "#" or find(cells[page_column]))
    ]
    label_column = _label_column(rows, header, page_column, path)
    labels: dict[str, list[str]] = {}
    for line, cells in rows:
        if not (url := find(cells[page_column])):
            raise SourceError(f"{path}, line {line}: there is no page '{cells[page_column][:200]}'.")
        if _label_columns(header) and any(cells[len(header) :]):
            raise SourceError(f"{path}, line {line} has more cells than the header. Give each label a row of its own.")
        labels.setdefault(url, []).extend(filter(None, map(plain_label, cells[label_column : label_column + 1])))
    return labels


def plain_label(text: str) -> str:
    """One spelling for labels that look alike."""
    return one_line(unicodedata.normalize("NFKC", text.encode(errors="replace").decode()))


def _label_columns(header: list[str]) -> set[int]:
    return {at for at, name in enumerate(header) if name.lower() in LABEL_HEADERS}


def _is_header(cells: list[str], find: Find) -> bool:
    """A label may be called "topic", and a page may have the title "URL"."""
    others = [cell for cell in cells if cell and cell.lower() not in LABEL_HEADERS]
    names_a_page = any(cell.lower() not in PAGE_HEADERS and (find(cell) or "://" in cell) for cell in others)
    return bool(_label_columns(cells) and others and not names_a_page)


def _known_pages(rows: Rows, find: Find) -> Counter[int]:
    """For each column, how many pages it names."""
    named = {(at, url) for _, cells in rows if len(cells) > 1 for at, cell in enumerate(cells) if (url := find(cell))}
    return Counter(sorted(at for at, _ in named))


def _is_data(cells: list[str], page_column: int, find: Find) -> bool:
    """A row for a missing page is data too, and must be reported rather than passed over as a title."""
    cell = cells[page_column]
    return bool(find(cell)) or (sum(map(bool, cells)) > 1 and " " not in cell and ("/" in cell or "." in cell))


def _label_column(rows: Rows, header: list[str], page_column: int, path: Path) -> int:
    used = {at for _, cells in rows for at, cell in enumerate(cells) if cell} - {page_column}
    named = _label_columns(header) & used
    if len(columns := named or used) != 1:
        problem = "has several columns that could be the label" if columns else "has no labels"
        raise SourceError(f"{path} {problem}. Put them in one column, headed 'label'.")
    return columns.pop()
