"""Reads a file of start pages: a URL a line, or a table with a column headed `url`."""

import re
from pathlib import Path

from linkscent.core.errors import SettingsError, SourceError
from linkscent.core.urls import typed_url_with_login
from linkscent.text.tables import SEPARATORS, read_text, table_rows

URL_HEADERS = frozenset({"url", "urls", "seed", "seeds", "link", "address", "website"})
HEADER_LINES = 20
_URL = re.compile(r"https?://\S+|(?:[\w-]+\.)+[^\W\d][\w-]*(?::\d+)?(?:[/?#]\S*)?|[\d.]{7,15}[:/]\S*", re.IGNORECASE)


def read_seeds(path: Path) -> list[str]:
    lines = ("" if line.lstrip().startswith("#") else line for line in read_text(path).splitlines())
    text, seeds = "\n".join(line.replace("\ufeff", "") for line in lines), []
    for line, cell in _url_column(text, path) or enumerate(map(_bare, text.split("\n")), 1):
        try:
            if _URL.fullmatch(cell) and not re.search("[,;|]https?://", cell):
                typed_url_with_login(cell)
                seeds.append(cell)
            # Lines before the first URL are a title, unless they seem to hold one.
            elif cell and cell.lower() not in URL_HEADERS and (seeds or re.search(r"/[/\w]|\w\.[a-z]{2}", cell)):
                raise SettingsError("this is not one URL. Put one on a line, or head a table's column 'url'.")
        except SettingsError as error:
            raise SourceError(f"{path}, line {line}: {error}") from None
    if not seeds:
        raise SourceError(f"There are no URLs in {path}. Put one on a line.")
    return seeds


def _bare(line: str) -> str:
    """Without a comment after it, or the quotes and empty cells that a spreadsheet adds."""
    return re.sub(r"\s#.*", "", line).strip().strip(SEPARATORS).strip().strip('"')


def _url_column(text: str, path: Path) -> list[tuple[int, str]]:
    for separator in SEPARATORS:
        for header_line, names in table_rows("\n".join(text.split("\n")[:HEADER_LINES]), separator, path):
            columns = [at for at, name in enumerate(names) if name.lower() in URL_HEADERS]
            if columns and sum(map(bool, names)) > 1:
                column = min(columns, key=lambda at: names[at].lower() != "url")
                rows = table_rows(text, separator, path, whole=True)
                return [(line, "".join(cells[column : column + 1])) for line, cells in rows if line > header_line]
    return []
