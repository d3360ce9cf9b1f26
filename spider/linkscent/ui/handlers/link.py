"""The Link view's action."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from linkscent import api
from linkscent.core.settings import Validated
from linkscent.linker.formats import FORMATS
from linkscent.store import Store
from linkscent.ui.actions import Action, Json, Text, attributes
from linkscent.ui.workspace import Workspace

MIN_READ_SHARE = 0.75  # of a text's words; below it, the user is told what isn't prose


class LinkForm(Validated):
    text: Text
    format: Text | None = None
    threshold: Any = None
    rejected: tuple[Text, ...] = ()  # the URLs of the links to leave out


async def link(workspace: Workspace, form: LinkForm) -> object:
    linker = await _current_linker(workspace)
    draft = api.Draft.from_text(form.text, form.format)
    links = linker.suggest(draft, **form.model_dump(include={"threshold"}, exclude_none=True))
    rejected = set(form.rejected)
    result = api.add_links(draft, [link for link in links if link.url not in rejected])
    segments: list[Json] = []
    if words := draft.prose.text.split():
        parts = api.segment(draft, linker.model, await workspace.collection.keyphrases())
        segments = _segments_json(draft.text, parts, links)
    format = next(name for name, it in FORMATS.items() if it is draft.format)
    has_unread_parts = not words or (format == "markdown" and len(words) < MIN_READ_SHARE * len(draft.text.split()))
    return {"segments": segments, "result": result, "format": format, "has_unread_parts": has_unread_parts}


async def _current_linker(workspace: Workspace) -> api.Linker:
    """It is loaded again when the pages have changed, except while a crawl keeps changing them."""
    async with Store(workspace.db) as store:
        version = await store.pages.edition()
    if not workspace.linker or (workspace.linker[0] != version and not workspace.crawl_thread.running):
        workspace.linker = version, await api.load_linker(workspace.db, workspace.set_stage)
    return workspace.linker[1]


def _segments_json(text: str, segments: Sequence[api.Segment], links: Sequence[api.Suggestion]) -> list[Json]:
    """Each segment is extended to the line where the next begins, so that together they hold the whole text."""
    starts = [0]
    for previous, segment in pairwise(segments):
        newline = text.rfind("\n", previous.end, segment.start)
        starts.append(max(newline + 1 if newline >= 0 else segment.start, starts[-1]))
    return [
        attributes(segment, "keyphrases", "words") | {"pieces": list(_split_at_links(text, start, end, links))}
        for segment, (start, end) in zip(segments, pairwise([*starts, len(text)]), strict=True)
    ]


def _split_at_links(text: str, start: int, end: int, links: Sequence[api.Suggestion]) -> Iterator[Json]:
    for link in links:
        if start <= link.start < end:
            yield {"text": text[start : link.start]}
            yield {"text": link.anchor} | attributes(link, "url", "title", "score")
            start = link.end
    yield {"text": text[start:end]}


ACTIONS = {
    "link": Action(LinkForm, link, fits_models=True),
}
