"""Reads a table that gives pages their labels, as spreadsheets and people save one."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from linkscent.core.errors import SourceError
from linkscent.text.tables import SEPARATORS, Rows, read_text, refuse_workbook, table_rows

SAMPLE_LINES = 200
LABEL_HEADERS = ("label", "labels", "class", "topic", "category", "subject")

Find = Callable[[str], str | None]


def read_labels(path: Path, find: Find) -> dict[str, list[str]]:
    """Each page's labels. `find` gives the URL of the page that a cell names, or None."""
    refuse_workbook(path)
    text = read_text(path)
    sample = "\n".join(text.splitlines()[:SAMPLE_LINES])
    separator = max(SEPARATORS, key=lambda mark: _known_pages(table_rows(sample, mark, path), find).total())
    rows = table_rows(text, separator, path, whole=True)
    if not (known := _known_pages(rows[:SAMPLE_LINES], find)):
        raise SourceError(f"No row of {path} names one of the pages. Each row needs a page's URL, then its label.")
    page_column = known.most_common(1)[0][0]
    rows = [(line, cells + [""] * (page_column + 1 - len(cells))) for line, cells in rows]
    first = next(at for at, (_, cells) in enumerate(rows) if _is_data(cells, page_column, find))
    label_column = _label_column(rows[first:], rows[first - 1][1] if first else [], page_column, path)
    labels: dict[str, list[str]] = {}
    for line, cells in rows[first:]:
        if cells[0].startswith("#") or cells == rows[first - 1][1] * bool(first):  # a comment, or the header again
            continue
        if not (url := find(cells[page_column])):
            raise SourceError(f"{path}, line {line}: there is no page '{cells[page_column][:200]}'.")
        labels.setdefault(url, []).extend(filter(None, cells[label_column : label_column + 1]))
    return labels


def _known_pages(rows: Rows, find: Find) -> Counter[int]:
    """For each column, how many of its cells name a page."""
    return Counter(at for _, cells in rows if len(cells) > 1 for at, cell in enumerate(cells) if find(cell))


def _is_data(cells: list[str], page_column: int, find: Find) -> bool:
    """A row for a missing page is data too, and must be reported rather than passed over as a title."""
    cell = cells[page_column]
    return bool(find(cell)) or (sum(map(bool, cells)) > 1 and " " not in cell and ("/" in cell or "." in cell))


def _label_column(rows: Rows, header: list[str], page_column: int, path: Path) -> int:
    used = {at for _, cells in rows for at, cell in enumerate(cells) if cell} - {page_column}
    named = {at for at, name in enumerate(header) if name.lower() in LABEL_HEADERS} & used
    if len(columns := named or used) != 1:
        problem = "has several columns that could be the label" if columns else "has no labels"
        raise SourceError(f"{path} {problem}. Put them in one column, headed 'label'.")
    return columns.pop()
