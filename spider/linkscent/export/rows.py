"""The rows that JSONL, CSV and Parquet hold: their columns, and the type of each."""

from collections.abc import Mapping
from typing import Literal

from linkscent.core.records import Page

# Any value may be None. A date and a time are ISO 8601 strings, and a path is a tuple of strings.
ColumnType = Literal["text", "number", "integer", "date", "time", "path"]
Columns = Mapping[str, ColumnType]
Row = Mapping[str, str | float | tuple[str, ...] | None]

DETAIL_COLUMNS: Columns = {
    "date": "date",
    "author": "text",
    "language": "text",
    "description": "text",
    "fetched": "time",
}
PAGE_COLUMNS: Columns = {
    "url": "text",
    "title": "text",
    "score": "number",
    "passage": "text",
    "text": "text",
    **DETAIL_COLUMNS,
    "content_hash": "text",
    "markdown": "text",
}
# Without the page's content_hash, since an edit anywhere on the page would then change the row of every chunk.
CHUNK_COLUMNS: Columns = {
    "id": "text",
    "url": "text",
    "title": "text",
    "position": "integer",
    "headings": "path",
    "score": "number",
    "page_score": "number",
    "text": "text",
    **DETAIL_COLUMNS,
    "markdown": "text",
}
CHUNK_SIZE, MIN_CHUNK_SIZE = 2000, 100  # characters


def row_of(record: object, columns: Columns) -> Row:
    """The record's attributes of these names, with scores rounded."""
    values = {name: getattr(record, name) for name in columns}
    return {name: round(value, 4) if isinstance(value, float) else value for name, value in values.items()}


def page_row(page: Page) -> Row:
    return row_of(page, PAGE_COLUMNS)
