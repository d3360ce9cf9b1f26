"""What the page may ask for. No field names a file."""

from typing import Annotated, Any

from pydantic import Field, StrictBool

from linkscent.core.checked import Checked

Text = Annotated[str, Field(max_length=2**20)]  # with a limit, pydantic also refuses what isn't Unicode


class Nothing(Checked):
    pass


class Start(Checked):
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


class Listing(Checked):
    limit: int = Field(default=20, ge=0, le=1000)
    all_pages: bool = False


class Search(Checked):
    query: Text = ""
    like: tuple[Text, ...] = ()
    method: Text | None = None
    limit: int = Field(default=20, ge=1, le=1000)


class Division(Checked):
    query: Text = ""
    method: Text | None = None
    count: Any = None


class SeenFrom(Division):
    topic: int
    seen_from: int


class OnePage(Checked):
    url: Text


class Feedback(Checked):
    kind: Text | None = None  # a kind of remark, or "unmarked"
    pages: tuple[Text, ...] = ()
    query: Text = ""
    undo: tuple[int, ...] = ()


class Draft(Checked):
    text: Text
    threshold: Any = None
    rejected: tuple[int, ...] = ()  # by where they start
