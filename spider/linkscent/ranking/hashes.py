"""Words, URLs and groups of links as places in tables of a fixed size, so that memory can't grow with the web."""

import re
import zlib
from collections.abc import Iterable

SLOTS = 2**20  # slot 0 stands for nothing
PREFIXES = 8

_PART_END = re.compile(r"[/._?=~-]")
_EXTENSION = re.compile(r"\.[a-z]{2,5}$")
_FOLDER_PAGE = re.compile(r"/(?:(?:index|default)\.[a-z]{2,5})?$")


def slot(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) % (SLOTS - 1) + 1


def word_slot(term: str) -> int:
    """A bare number has none."""
    return 0 if term.isdigit() else slot(term)


def padded(values: Iterable[float], length: int) -> list[float]:
    return ([*values] + [0] * length)[:length]


def prefix_slots(url: str) -> list[float]:
    """The host, then ever longer beginnings of the URL, each up to a separator."""
    address = _EXTENSION.sub("", url.partition("://")[2].lower())
    ends = [match.end() for match in _PART_END.finditer(address, address.index("/"))]
    return padded((slot(address[:end]) for end in ends[:PREFIXES]), PREFIXES)


def is_folder(url: str) -> bool:
    return bool(_FOLDER_PAGE.search(url))


def levels(url: str) -> int:
    return _FOLDER_PAGE.sub("", url).count("/") - 2


def shape_slot(url: str) -> int:
    """URLs of one shape are often pages of one kind, such as people's home pages or the days of a calendar."""
    _, _, host, path = url.split("/", 3)
    folder = re.match(r"~|[a-z]*/|", path.lower())
    return slot(f"{host} {folder and folder[0]} {levels(url)} {is_folder(url)} {'?' in path}")
