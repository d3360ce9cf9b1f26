"""Every error that linkscent raises on purpose. Each message is written for the user."""


class LinkscentError(Exception):
    """The base class of every error that linkscent raises on purpose."""


class SettingsError(LinkscentError):
    """An option, phrase, seed or settings file can't be used."""


class SourceError(LinkscentError):
    """A file or folder of pages can't be read."""


class UnreadablePageError(LinkscentError):
    """One page is binary, or past a limit of size, time or memory."""


class DraftError(LinkscentError):
    """A document to link or segment is binary, empty, undecodable or too large, or can't be read or saved."""


class StoreError(LinkscentError):
    """The database can't be opened or written, or lacks what was asked for."""


class MissingStoreError(StoreError):
    """There is no database there yet."""


class EmptyStoreError(StoreError):
    """The database has no pages."""

    def __init__(self, place: object) -> None:
        super().__init__(f"{place} holds no pages yet. `crawl` or `index` adds some.")


class TakenStoreError(StoreError):
    """Another process is writing to it."""


class LostStoreError(StoreError):
    """The server can't be reached, or has ended a transaction. Trying again may work."""


class ModelError(LinkscentError):
    """A model is missing or damaged, or can't be fitted to the pages given."""


class EncoderError(ModelError):
    """The sentence encoder is missing or damaged."""


class BrowserError(LinkscentError):
    """Chromium is missing, or can't be started."""


class CrawlError(LinkscentError):
    """A crawl ended without a single page, or with none that shows anything without JavaScript."""
