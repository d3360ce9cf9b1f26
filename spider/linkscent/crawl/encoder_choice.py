"""Which sentence encoder a crawl uses. By default that follows its language, as its phrase or its first pages show."""

import asyncio
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from linkscent.core.errors import EncoderError
from linkscent.parse.language import language_of
from linkscent.text.encoder import ENGLISH, MULTILINGUAL, Encoder, MultilingualEncoder
from linkscent.text.hub import HubModel, Notify

FIRST_PAGES, LEAD_OVER_ENGLISH, LANGUAGE_CHARACTERS = 30, 3, 5000
POLL_SECONDS = 0.1
_SYMBOL = re.compile(r"(?<![\u0370-\u03ff])[\u0370-\u03ff\u00b5](?![\u0370-\u03ff])")  # a lone Greek letter

_loaded: dict[tuple[str, Path | None], Encoder] = {}  # once a process, by its name and the folder that caches it


def is_latin(phrase: str) -> bool:
    """Whether at least half of its letters are. An English phrase may well have a few others."""
    letters = [char for char in unicodedata.normalize("NFKC", _SYMBOL.sub("", phrase)) if char.isalpha()]
    return 2 * sum(unicodedata.name(char, "").startswith("LATIN") for char in letters) >= len(letters)


class LanguageVote:
    """A crawl is foreign from the moment that, among its first pages, one language has a clear lead over English."""

    def __init__(self, phrase: str) -> None:
        self.is_foreign, self._pages = not is_latin(phrase), Counter[str | None]()

    @property
    def is_open(self) -> bool:
        return not self.is_foreign and self._pages.total() < FIRST_PAGES

    def update(self, texts: Sequence[str]) -> None:
        """`texts` are those of all the first pages so far, in order."""
        for text in texts[self._pages.total() :]:
            if not self.is_open:
                return
            self._pages[language := language_of(text[:LANGUAGE_CHARACTERS], "")] += 1
            self.is_foreign = bool(language) and self._pages[language] - self._pages["en"] >= LEAD_OVER_ENGLISH


class EncoderChoice:
    """What the `encoder` setting stands for. Each default encoder is tried once, and a failure is only notified."""

    def __init__(self, setting: bool | Path, notify: Notify, proxy: str | None = None) -> None:
        self.follows_language, self._notify, self._proxy = setting is True, notify, proxy
        self._given = None if isinstance(setting, bool) else Encoder(setting)
        self._defaults: dict[str, Encoder | None] = {}

    async def first(self, phrase: str) -> Encoder | None:
        """The one for a crawl that isn't known to be foreign."""
        return await self._default(ENGLISH, Encoder) if self.follows_language and is_latin(phrase) else self._given

    async def for_phrase(self, phrase: str) -> Encoder | None:
        """The one that a new crawl starts with."""
        is_foreign = self.follows_language and not is_latin(phrase)
        return await (self.multilingual(lambda: False) if is_foreign else self.first(phrase))

    async def multilingual(self, is_late: Callable[[], bool]) -> Encoder | None:
        """A download is given up as soon as `is_late`."""
        loading = asyncio.create_task(self._default(MULTILINGUAL, MultilingualEncoder))
        try:
            while not (await asyncio.wait([loading], timeout=POLL_SECONDS))[0]:
                if is_late():
                    self._notify("There is no time to wait for the multilingual encoder. The crawl goes on without it.")
                    return None
            return loading.result()
        finally:
            loading.cancel()
            await asyncio.wait([loading])

    async def _default(self, model: HubModel, kind: type[Encoder]) -> Encoder | None:
        if (name := model.repository) not in self._defaults:
            try:
                if (key := (name, model.snapshot_folder())) not in _loaded:
                    _loaded[key] = kind(await model.folder(self._notify, self._proxy))
                self._defaults[name] = _loaded[key].with_empty_cache()
            except EncoderError as error:
                self._defaults[name] = None
                self._notify(f"{error} The crawl goes on without it.")
        return self._defaults[name]
