"""What the page may ask for. No field names a file."""

from typing import Annotated, Any

from pydantic import Field, StrictBool

from linkscent.core.settings import Validated

Text = Annotated[str, Field(max_length=2**20)]  # with a limit, pydantic also refuses what isn't Unicode


class Nothing(Validated):
    pass


class Start(Validated):
    """The crawl checks these itself."""

    phrase: Text
    seeds: tuple[Text, ...]
    sitemaps: tuple[Text, ...] = ()
    include: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()
    max_pages: Any = None
    max_depth: Any = None
    delay: Any = None
    same_site: bool = False
    allow_private: bool = False
    encoder: StrictBool = True


class Listing(Validated):
    limit: int = Field(default=20, ge=0, le=1000)
    all_pages: bool = False


class Search(Validated):
    query: Text = ""
    like: tuple[Text, ...] = ()
    method: Text | None = None
    limit: int = Field(default=20, ge=1, le=1000)


class Division(Validated):
    query: Text = ""
    method: Text | None = None
    count: Any = None


class SeenFrom(Division):
    topic: int
    seen_from: int


class OnePage(Validated):
    url: Text


class Feedback(Validated):
    kind: Text | None = None  # a kind of remark, or "unmarked"
    pages: tuple[Text, ...] = ()
    query: Text = ""
    undo: tuple[int, ...] = ()


class Draft(Validated):
    text: Text
    threshold: Any = None
    rejected: tuple[int, ...] = ()  # by where they start
