"""A focused crawler and auto-linker.

The common jobs are plain calls, which work alike in a script and in a notebook:

    pages = linkscent.crawl("birds of prey", "https://example.org/", db="birds.db")
    hits = linkscent.search("birds.db", "barn owl")

`linkscent.api` has everything, for asyncio.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linkscent.blocking.calls import (
        crawl,
        export,
        index,
        link,
        list_crawls,
        read_chunks,
        read_pages,
        search,
        suggest_links,
        why,
    )
    from linkscent.core.records import silent

__all__ = [
    "crawl",
    "export",
    "index",
    "link",
    "list_crawls",
    "read_chunks",
    "read_pages",
    "search",
    "silent",
    "suggest_links",
    "why",
]


class _Package(ModuleType):
    """Imports the plain calls when one is first used, so that importing the package costs nothing."""

    def __getattr__(self, name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'linkscent' has no attribute '{name}'. Is it in linkscent.api?")
        return getattr(import_module("linkscent.blocking.calls"), name)

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the module `crawl`, `export` or `index` would put it in the place of the call of that name.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *__all__})


sys.modules[__name__].__class__ = _Package
