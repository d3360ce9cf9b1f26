"""Reads users' lists and tables, as people and spreadsheets save them: seeds, labels, and questions with answers."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.records import PLAIN, Document, Heading, RawPage
from linkscent.core.urls import typed_url_with_login
from linkscent.parse.document import page_source
from linkscent.parse.sandbox import SandboxedParser
from linkscent.parse.sources import read_source, source_paths, without_surrogates
from linkscent.text.control_characters import one_line

MAX_BYTES = 100 * 2**20
SEPARATORS = "\t,;|"
SAMPLE_LINES = 200
HEADER_ROWS = 20  # a title and notes may come first
MAX_PAIRS = 20_000
MAX_CHARACTERS = 5000  # of a question or an answer
URL_HEADERS = frozenset({"url", "urls", "seed", "seeds", "link", "address", "website"})
PAGE_HEADERS = ("url", "page", "title", "file", "name", "path")
LABEL_HEADERS = ("label", "labels", "class", "topic", "category", "subject")
QUESTION_HEADERS, ANSWER_HEADERS = {"question", "questions", "q", "query"}, {"answer", "answers", "a", "reply"}
_URL = re.compile(r"https?://\S+|(?:[\w-]+\.)+[^\W\d][\w-]*(?::\d+)?(?:[/?#]\S*)?|[\d.]{7,15}[:/]\S*", re.IGNORECASE)
_QUESTION_ENDS = "?\N{FULLWIDTH QUESTION MARK}"

Rows = list[tuple[int, list[str]]]  # with their line numbers
Find = Callable[[str], str | None]
Pairs = list[tuple[str, str]]


def read_seeds(path: Path) -> list[str]:
    """The URLs in a list, or in a table's column that is headed 'url' or the like."""
    lines = ("" if line.lstrip().startswith("#") else line for line in _read_text(path).splitlines())
    text = "\n".join(lines).replace("\ufeff", "")
    seeds = []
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
        for header_line, names in _table_rows("\n".join(text.split("\n")[:HEADER_ROWS]), separator, path):
            columns = [at for at, name in enumerate(names) if name.lower() in URL_HEADERS]
            if columns and sum(map(bool, names)) > 1:
                column = min(columns, key=lambda at: names[at].lower() != "url")
                rows = _table_rows(text, separator, path, whole=True)
                return [(line, "".join(cells[column : column + 1])) for line, cells in rows if line > header_line]
    return []


def read_labels(path: Path, find: Find) -> dict[str, list[str]]:
    """Each page's labels. `find` gives the URL of the page that a cell names, or None."""
    _refuse_workbook(path)
    text = _read_text(path)
    sample = "\n".join(text.splitlines()[:SAMPLE_LINES])
    separator = max(SEPARATORS, key=lambda char: _known_pages(_table_rows(sample, char, path), find).total())
    rows = _table_rows(text, separator, path, whole=True)
    header_at = next((at for at, (_, cells) in enumerate(rows[:HEADER_ROWS]) if _is_header(cells, find)), None)
    header = []
    if header_at is not None:
        header = rows[header_at][1]
        rows = rows[header_at + 1 :]
    known = _known_pages(rows[:SAMPLE_LINES], find)
    page_column = next((at for at, _ in known.most_common() if at not in _label_columns(header)), None)
    if page_column is None:
        raise SourceError(f"No row of {path} names one of the pages. Each row needs a page's URL, then its label.")
    rows = [(line, cells + [""] * (page_column + 1 - len(cells))) for line, cells in rows]
    if not header:
        first = next(at for at, (_, cells) in enumerate(rows) if _is_data(cells, page_column, find))
        header = rows[first - 1][1] if first else []
        rows = rows[first:]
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
    return one_line(unicodedata.normalize("NFKC", without_surrogates(text)))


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


def read_pairs(path: Path) -> Pairs:
    """Questions with their answers, from a table, or from the headings of a document or folder."""
    _refuse_workbook(path)
    pairs = _from_table(path) if path.suffix.lower() in (".csv", ".tsv") else _from_headings(path)
    if len(pairs) > MAX_PAIRS:
        raise SourceError(f"{path} has {len(pairs):,} questions, over the limit of {MAX_PAIRS:,}.")
    return [(question[:MAX_CHARACTERS], answer[:MAX_CHARACTERS]) for question, answer in pairs]


def _from_table(path: Path) -> Pairs:
    text = _read_text(path)
    start = "\n".join(line[:1000] for line in text.strip().splitlines()[:HEADER_ROWS])
    for separator in SEPARATORS:
        for at, (_, cells) in enumerate(_table_rows(start, separator, path)):
            names = [cell.lower() for cell in cells]
            columns = [names.index(name) for wanted in (QUESTION_HEADERS, ANSWER_HEADERS) for name in wanted & {*names}]
            if len(columns) == 2 and names[columns[0]] in QUESTION_HEADERS and names[columns[1]] in ANSWER_HEADERS:
                return _pairs_under(cells, _table_rows(text, separator, path, whole=True)[at + 1 :], columns, path)
    raise SourceError(f"{path} needs a header row with the columns 'question' and 'answer'.")


def _pairs_under(header: list[str], rows: Rows, columns: list[int], path: Path) -> Pairs:
    pairs = []
    for line, cells in rows:
        question, answer = (cells[at] if at < len(cells) else "" for at in columns)
        if cells == header or (cells[0].startswith("#") and not (question and answer)):
            continue
        if not (question and answer):
            raise SourceError(f"{path}, line {line}: there is no {'answer' if question else 'question'}.")
        if any(cells[len(header) :]):
            raise SourceError(f"{path}, line {line} has more cells than the header. Put quotes around the answer.")
        pairs.append((question, answer))
    return pairs


def _from_headings(path: Path) -> Pairs:
    pairs: Pairs = []
    with SandboxedParser() as parser:
        for page in read_source(source_paths(path)[0]):
            try:
                document = parser.parse(page)
            except UnreadablePageError as error:
                raise SourceError(f"Can't read {page.url}: {error}.") from None
            pairs += _sections(document)
    return pairs


def _sections(document: Document) -> Iterator[tuple[str, str]]:
    """An answer runs to the next question, or the next heading that is not below its own."""
    question = None
    for heading in [*document.headings, Heading(0, "", "", len(document.text))]:
        asks = any(char in heading.text for char in _QUESTION_ENDS)
        if question and (asks or heading.level <= question.level):
            if answer := document.text[question.start : heading.start].partition("\n\n")[2].strip():
                yield question.text, answer
            question = None
        question = heading if asks else question


def _refuse_workbook(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise SourceError(f"{path} is a workbook. Save its sheet as CSV.")


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            body = file.read(MAX_BYTES + 1)
        if len(body) > MAX_BYTES:
            raise SourceError(f"{path} is over the limit of {MAX_BYTES >> 20} MB.")
        return page_source(RawPage("", body, PLAIN))[0]
    except OSError as error:
        raise SourceError(f"Can't read {path}: {error.strerror}.") from None
    except UnreadablePageError:
        raise SourceError(f"{path} is not a text file. Save it as text or CSV.") from None


def _table_rows(text: str, separator: str, path: Path, *, whole: bool = False) -> Rows:
    """In a `whole` file, a quote that is never closed is an error. In a sample, it may close later."""
    end = "\n\0" if whole else ""  # a last row, which an unclosed quote would swallow
    reader = csv.reader(io.StringIO(text + end, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise SourceError(f"{path}, line {reader.line_num}: {error}.") from None
    if whole and rows.pop()[1] != ["\0"]:
        raise SourceError(f"{path}, line {rows[-1][0] + 1 if rows else 1}: a quote opens and is never closed.")
    return [(line, cells) for line, cells in rows if any(cells)]
