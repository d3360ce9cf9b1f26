"""Reads questions with their answers: from a table, or from an FAQ whose headings are the questions."""

from collections.abc import Iterator
from pathlib import Path

from linkscent.core.errors import SourceError, UnreadablePageError
from linkscent.core.records import Document, Heading
from linkscent.text.sandbox import Parser
from linkscent.text.sources import read_source, source_paths
from linkscent.text.tables import SEPARATORS, Rows, read_text, refuse_workbook, table_rows

MAX_PAIRS, MAX_CHARACTERS = 20_000, 5000
HEADER_ROWS = 20  # a title and notes may come first
QUESTION_HEADERS, ANSWER_HEADERS = {"question", "questions", "q", "query"}, {"answer", "answers", "a", "reply"}
_QUESTION_ENDS = "?\N{FULLWIDTH QUESTION MARK}"

Pairs = list[tuple[str, str]]


def read_pairs(path: Path) -> Pairs:
    refuse_workbook(path)
    pairs = _from_table(path) if path.suffix.lower() in (".csv", ".tsv") else _from_headings(path)
    if len(pairs) > MAX_PAIRS:
        raise SourceError(f"{path} has {len(pairs):,} questions, over the limit of {MAX_PAIRS:,}.")
    return [(question[:MAX_CHARACTERS], answer[:MAX_CHARACTERS]) for question, answer in pairs]


def _from_table(path: Path) -> Pairs:
    text = read_text(path)
    start = "\n".join(line[:1000] for line in text.strip().splitlines()[:HEADER_ROWS])
    for separator in SEPARATORS:
        for at, (_, cells) in enumerate(table_rows(start, separator, path)):
            names = [cell.lower() for cell in cells]
            columns = [names.index(name) for wanted in (QUESTION_HEADERS, ANSWER_HEADERS) for name in wanted & {*names}]
            if len(columns) == 2 and names[columns[0]] in QUESTION_HEADERS and names[columns[1]] in ANSWER_HEADERS:
                return _pairs_under(cells, table_rows(text, separator, path, whole=True)[at + 1 :], columns, path)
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
    with Parser() as parser:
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
        asks = any(mark in heading.text for mark in _QUESTION_ENDS)
        if question and (asks or heading.level <= question.level):
            if answer := document.text[question.start : heading.start].partition("\n\n")[2].strip():
                yield question.text, answer
            question = None
        question = heading if asks else question
