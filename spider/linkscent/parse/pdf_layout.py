"""From the lines on a PDF's pages to paragraphs, headings and code, without running headers and footers."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

SOFT_HYPHEN = "\xad"  # ends a line that ends in a hyphen, which may or may not belong to the word
LARGER = 1.08  # than the body's type, for a heading
MARGIN_GAP = 1.6  # font sizes between a running header's baseline and the body's
MAX_MARGIN_LINES = 4
MAX_HEADING_LENGTH = 150

_PAGE_NUMBER = re.compile(r"\W*(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))\W*")
_NUMBERING = re.compile(r"^(?:[^\W\d]+ )?(?:\d+|[A-Z]|[IVX]+)(?:\.\d+)*[.:]? ")
_BULLET = re.compile(r"[•◦▪■●∙‣] ?|\[\d+\] [A-Z]")
_SENTENCE_END = re.compile(r"[.:!?。][\"'”\u2019)]?$")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u9fff\uff00-\uffef]{2}")  # scripts without spaces between words


class PdfLine(NamedTuple):
    text: str
    page: int
    left: float
    right: float
    y: float  # of its baseline, upwards
    size: float
    is_bold: bool
    is_code: bool
    advance: float  # the width of its first character
    level: int = 0  # if it is a heading in the outline

    def goes_on_from(self, other: "PdfLine") -> bool:
        """Whether it stands just to the right of the other."""
        size = max(self.size, other.size)
        return abs(self.y - other.y) < 0.7 * size and -size < self.left - other.right < size


class Bookmark(NamedTuple):
    level: int
    title: str
    page: int
    y: float


class PdfBlock(NamedTuple):
    text: str
    page: int
    level: int  # 0 unless it is a heading
    is_code: bool


def blocks_of(pages: list[list[PdfLine]], outline: list[Bookmark]) -> list[PdfBlock]:
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text) * (1 if line.is_code else 4)
    [(body_size, _)] = sizes.most_common(1)
    pages = _without_margins(pages, body_size)
    outline = [bookmark for bookmark in outline if not re.fullmatch(r"(?i)(?:page|slide)? ?\d+", bookmark.title)]
    if has_outline := len(outline) > 1:
        for number, bookmarks in groupby(sorted(outline, key=lambda it: it.page), lambda it: it.page):
            pages[number] = _with_headings(pages[number], list(bookmarks))
    lines = [line for page in pages for line in page]
    if sum(line.is_code for line in lines) > 0.9 * len(lines):  # a typescript
        lines = [line._replace(is_code=False) for line in lines]
    groups = list(_paragraphs(lines))
    levels = [group[0].level for group in groups] if has_outline else _levels_by_font(groups, body_size)
    words = Counter(re.findall(r"\w+(?:-\w+)?", " ".join(line.text for line in lines).lower()))
    return [
        PdfBlock(_code(group) if group[0].is_code else _prose(group, words), group[0].page, level, group[0].is_code)
        for group, level in zip(groups, levels, strict=True)
    ]


def _without_margins(pages: list[list[PdfLine]], body_size: float) -> list[list[PdfLine]]:
    """Running headers and footers stand at a height where most lines come again or count the pages."""
    by_height = defaultdict(list)
    dropped = set()
    for page in pages:
        downwards = sorted(page, key=lambda line: -line.y)
        for margin in (_margin(downwards), _margin(downwards[::-1])):
            for line in margin:
                if line.size < 1.25 * body_size:
                    by_height[round(line.y / 3)].append(line)
                    dropped |= {line} if line is margin[0] and _PAGE_NUMBER.fullmatch(line.text) else set()
    for lines in map(set, by_height.values()):
        pages_with = Counter(mark for mark, _ in {(mark, line.page) for line in lines for mark in _marks(line)})
        running = {line for line in lines if any(pages_with[mark] > 1 for mark in _marks(line))}
        if 2 * len(running) > len(lines) and len(running) > min(len(pages) / 4, 5):
            largest = max(line.size for line in running)
            dropped |= {line for line in lines if line.size <= largest}
    kept = [[line for line in page if line not in dropped] for page in pages]
    left = sum(len(line.text) for page in kept for line in page)
    return kept if left > sum(len(line.text) for line in dropped) / 2 else pages


def _margin(inwards: Sequence[PdfLine]) -> Sequence[PdfLine]:
    """The lines at one edge of a page, if a gap parts them from the rest."""
    for count, (line, inner) in enumerate(pairwise(inwards[: MAX_MARGIN_LINES + 1]), 1):
        if abs(line.y - inner.y) > MARGIN_GAP * line.size:
            return inwards[:count]
    return inwards if len(inwards) == 1 else ()


def _marks(line: PdfLine) -> set[str | int]:
    """What it would share with a running header on another page: its text, or how far its number is from the page's."""
    return {line.text, *(int(number) - line.page for number in re.findall(r"\b\d{1,4}\b", line.text))}


def _with_headings(page: list[PdfLine], bookmarks: list[Bookmark]) -> list[PdfLine]:
    """Mark the lines that spell each bookmark's title. Where none do, the title is added at the bookmark's place."""
    spelled = defaultdict(list)
    letters = [_letters(line.text) for line in page]
    for start, first in enumerate(page):
        keys = _title_keys(first.text)
        for end in range(start + 1, min(start + 3, len(page)) + 1):
            if page[end - 1].size != first.size:
                break
            for key in keys:
                spelled[key + "".join(letters[start + 1 : end])].append(range(start, end))
    levels: dict[int, int] = {}
    added = defaultdict(list)
    for level, title, number, y in bookmarks:
        spans = [span for key in _title_keys(title) for span in spelled[key] if levels.keys().isdisjoint(span)]
        if spans:
            span = max(spans, key=lambda it: (page[it[0]].size, page[it[0]].is_bold, -abs(page[it[0]].y - y), -len(it)))
            levels |= dict.fromkeys(span, -level) | {span[0]: level}
        else:
            at = next((at for at, line in enumerate(page) if line.y <= y), len(page))
            added[at].append(PdfLine(title, number, 0, 0, 0, 1, False, False, 0, level))
    lines = []
    for at, line in enumerate(page):
        lines += [*added[at], line._replace(level=levels[at], is_code=False) if at in levels else line]
    return lines + added[len(page)]


def _title_keys(text: str) -> set[str]:
    """With its number and without, since an outline and a page often differ in that."""
    return {_letters(form) for form in {text, _NUMBERING.sub("", text)}} - {""}


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text))).casefold()


def _paragraphs(lines: list[PdfLine]) -> Iterator[list[PdfLine]]:
    steps = Counter(round((a.y - b.y) / a.size, 1) for a, b in pairwise(lines) if 0.9 < (a.y - b.y) / a.size < 3)
    leading = steps.most_common(1)[0][0] if steps else 1.2
    group = [lines[0]]
    for at, line in enumerate(lines[1:], 1):
        if not _continues(group, line, lines[max(at - 4, 0) : at + 3], leading):
            yield group
            group = []
        group.append(line)
    yield group


def _continues(group: list[PdfLine], line: PdfLine, nearby: list[PdfLine], leading: float) -> bool:
    """Whether a line belongs to the block before it. `leading` is the usual step between lines, in font sizes."""
    last = group[-1]
    if line.level or last.level:
        return line.level < 0  # a heading's further line
    step = (last.y - line.y) / last.size if line.page == last.page else -1  # negative at a new column or page
    if group[0].is_code:
        return line.is_code and step < 3 * leading
    if abs(line.size - last.size) > 0.06 * last.size or step > leading + 0.2 or _BULLET.match(line.text):
        return False
    if last.is_bold and line.is_bold and step > 0:
        return not _NUMBERING.match(line.text)
    if last.text.endswith(SOFT_HYPHEN):
        return True
    starts_anew = step < 0 or (line.left > last.left + 0.7 * line.size and len(group) > 1)  # not a hanging indent
    if (starts_anew and (line.is_code or _SENTENCE_END.search(last.text))) or (last.is_bold and len(group) == 1):
        return False
    # A line is full if the next word would not have fitted.
    edge = max(it.right for it in nearby if it.page == last.page and it.left <= max(last.left, last.right))
    word = (line.right - line.left) * (len(line.text.split()[0][:20]) + 3) / len(line.text)
    return last.right + word > edge - 0.1 * (edge - last.left) and last.right - last.left > 10 * last.size


def _levels_by_font(groups: list[list[PdfLine]], body_size: float) -> list[int]:
    """A short block in larger or bold type is a heading, and the larger the type, the higher its level."""
    sizes = [round(group[0].size) if _looks_like_heading(group, body_size) else 0 for group in groups]
    levels = {size: min(level, 6) for level, size in enumerate(sorted(set(sizes) - {0}, reverse=True), 1)}
    return [levels.get(size, 0) for size in sizes]


def _looks_like_heading(group: list[PdfLine], body_size: float) -> bool:
    first, text = group[0], " ".join(line.text for line in group)
    if first.is_code or len(text) > MAX_HEADING_LENGTH or not re.search(r"[^\W\d]{2}", text):
        return False
    if re.search(r"\. ?\. ?\. ?\.|[.,;]$", text):  # a table of contents, or a sentence
        return False
    is_bold = all(line.is_bold for line in group) and text[0].isalnum() and not text[0].islower()
    return first.size > LARGER * body_size or (is_bold and first.size > 0.85 * body_size)


def _prose(group: list[PdfLine], words: Counter[str]) -> str:
    """A hyphen at a line's end stays before a capital, or if the document more often spells the word with it."""
    pieces = []
    for line, following in pairwise(group):
        if line.text.endswith(SOFT_HYPHEN):
            head = re.split(r"\W", line.text[:-1])[-1].lower()
            tail = re.split(r"\W", following.text)[0]
            is_compound = words[f"{head}-{tail.lower()}"] > words[head + tail.lower()]
            pieces.append(line.text[:-1] + "-" * (is_compound or (line.text[-2].islower() and not tail.islower())))
        else:
            pieces.append(line.text + ("" if _UNSPACED.match(line.text[-1] + following.text[0]) else " "))
    return "".join([*pieces, group[-1].text.replace(SOFT_HYPHEN, "-")])


def _code(group: list[PdfLine]) -> str:
    """Indents and blank lines are not in a PDF's text, and come from where the lines stand."""
    lines = []
    for _, on_page in groupby(group, lambda line: line.page):
        part = list(on_page)
        left = min(line.left for line in part)
        for before, line in pairwise([part[0], *part]):
            indent = min(round((line.left - left) / max(line.advance, 1)), 40)
            lines += [""] * (before.y - line.y > 1.8 * line.size) + [" " * indent + line.text.replace(SOFT_HYPHEN, "-")]
    return "\n".join(lines)
