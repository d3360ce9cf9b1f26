"""Cuts pages into chunks: passages of a bounded size, each with an id, its headings and a score."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass

from linkscent.core.errors import SettingsError
from linkscent.core.records import Page, text_hash
from linkscent.export.chunk_score import ChunkScorer
from linkscent.export.cuts import cut_section
from linkscent.export.markdown_pieces import Boundary, Piece, pieces_of
from linkscent.export.rows import CHUNK_SIZE, DETAIL_COLUMNS, MIN_CHUNK_SIZE
from linkscent.parse.html_to_markdown import escaped

ID_DIGITS = 32
MAX_HEADING_CHARACTERS = 200  # in a path, which every chunk below the heading repeats


@dataclass(frozen=True, slots=True, repr=False)
class Chunk:
    """A passage of a page.

    Its `url`, `title`, `date`, `author`, `language`, `description` and `fetched` are those of its `Page`.

    Attributes:
        id: 32 hexadecimal digits, which stay the same for as long as the page has this `text`.
        position: Its place among the page's chunks, from 0.
        headings: The headings that it is under, outermost first.
        score: How far it is on the crawl's topic, from 0 to 1. It is None if there is no topic.
        page_score: The `score` of its page.
        text: The passage as plain text.
        markdown: The passage as Markdown.
    """

    id: str
    url: str
    title: str
    position: int
    headings: tuple[str, ...]
    score: float | None
    page_score: float | None
    text: str
    date: str | None
    author: str | None
    language: str | None
    description: str | None
    fetched: str | None
    markdown: str

    def __repr__(self) -> str:
        score = self.score and round(self.score, 4)
        return f"Chunk(url={self.url!r}, position={self.position}, headings={self.headings!r}, score={score})"


async def chunk_pages(pages: AsyncIterator[Page], size: int, cues: Mapping[str, float]) -> AsyncGenerator[Chunk]:
    """A page that was indexed and not crawled has no score, and nor have its chunks."""
    scorer = ChunkScorer(cues) if cues else None
    async for page in pages:
        for chunk in _chunks(page, size, None if page.score is None else scorer):
            yield chunk


def chunks_of(page: Page, *, size: int = CHUNK_SIZE, cues: Mapping[str, float] | None = None) -> list[Chunk]:
    """Cut a page at its headings, where its topic changes, and wherever else a chunk would exceed `size` characters.

    `cues` has the weight of each stemmed term of a topic. Without it, the chunks have no score.
    """
    check_size(size)
    return _chunks(page, size, ChunkScorer(cues) if cues else None)


def _chunks(page: Page, size: int, scorer: ChunkScorer | None) -> list[Chunk]:
    details = {name: getattr(page, name) for name in ("url", "title", *DETAIL_COLUMNS)}
    chunks, repeats = [], Counter[str]()
    for position, (headings, text, markdown) in enumerate(_passages(page.markdown or escaped(page.text), size)):
        repeats[text] += 1
        heading = headings[-1] if headings else page.title[:MAX_HEADING_CHARACTERS]
        chunk = Chunk(
            id=text_hash(f"{page.url}\n{repeats[text]}\n{text}")[:ID_DIGITS],
            position=position,
            headings=headings,
            score=scorer.score(text, heading) if scorer else None,
            page_score=page.score,
            text=text,
            markdown=markdown,
            **details,
        )
        chunks.append(chunk)
    return chunks


def _passages(markdown: str, size: int) -> Iterator[tuple[tuple[str, ...], str, str]]:
    """The headings, text and Markdown of each."""
    for headings, section in _sections(pieces_of(markdown, size)):
        for run in cut_section(section, size):
            if text := "".join(piece.text for piece in run).rstrip().lstrip("\n"):  # or else it has only images
                yield headings, text, run[0].opening + "".join(it.markdown for it in run).rstrip() + run[-1].closing


def check_size(size: int) -> None:
    if not isinstance(size, int) or size < MIN_CHUNK_SIZE:
        raise SettingsError(f"chunk-size: give a whole number of characters, at least {MIN_CHUNK_SIZE}.")


def _sections(pieces: Sequence[Piece]) -> Iterator[tuple[tuple[str, ...], Sequence[Piece]]]:
    """Each with its path. A heading with no words below it joins the next section, or at the end the previous one."""
    path: dict[int, str] = {}  # by level
    first, has_words = 0, False
    last_words = max((at for at, piece in enumerate(pieces) if _is_body(piece)), default=len(pieces))
    for at, piece in enumerate(pieces[:last_words]):
        if piece.level and piece.boundary == Boundary.BLOCK:
            if has_words:
                yield _shown(path), pieces[first:at]
                first, has_words = at, False
            path = {level: text for level, text in path.items() if level < piece.level}
        if piece.level:
            path[piece.level] = (path.get(piece.level, "") + piece.text)[:MAX_HEADING_CHARACTERS]
        has_words = has_words or _is_body(piece)
    if pieces:
        yield _shown(path), pieces[first:]


def _is_body(piece: Piece) -> bool:
    return not piece.level and any(map(str.isalnum, piece.text))


def _shown(path: Mapping[int, str]) -> tuple[str, ...]:
    return tuple(" ".join(text.split()) for text in path.values() if text.strip())
