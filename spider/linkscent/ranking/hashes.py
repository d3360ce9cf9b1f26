"""The hashing trick: words, URLs and groups of links as buckets of fixed tables, so that memory stays bounded."""

import re
import zlib
from functools import lru_cache

BUCKETS = 2**20  # bucket 0 stands for nothing
PREFIXES = 8
_PART_END = re.compile(r"[/._?=~-]")
_EXTENSION = re.compile(r"\.[a-z]{2,5}$")
_FOLDER_PAGE = re.compile(r"/(?:(?:index|default)\.[a-z]{2,5})?$")


def bucket(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) % (BUCKETS - 1) + 1


def term_bucket(term: str) -> int:
    """A bare number has none."""
    return 0 if term.isdigit() else bucket(term)


@lru_cache(2**12)  # a site's pages link to the same ones again and again
def url_hash(url: str) -> int:
    """The same for the spellings under which links most often name a page."""
    return zlib.crc32(_FOLDER_PAGE.sub("", url.partition("://")[2]).encode(errors="replace")) or 1


def source_bucket(url: str) -> int:
    """The group of all the links on a page."""
    return bucket(f"links on {url}")


def prefix_buckets(url: str) -> list[int]:
    """The host, then ever longer beginnings of the URL, each up to a separator. Padded with zeros."""
    address = _EXTENSION.sub("", url.partition("://")[2].lower())
    ends = [match.end() for match in _PART_END.finditer(address, address.index("/"))][:PREFIXES]
    return [bucket(address[:end]) for end in ends] + [0] * (PREFIXES - len(ends))


def shape_bucket(url: str) -> int:
    """URLs of one shape are often pages of one kind, such as people's home pages or the days of a calendar."""
    _, _, host, path = url.split("/", 3)
    folder = re.match(r"~|[a-z]*/|", path.lower())
    return bucket(f"{host} {folder and folder[0]} {path_depth(url)} {is_folder(url)} {'?' in path}")


def is_folder(url: str) -> bool:
    return bool(_FOLDER_PAGE.search(url))


def path_depth(url: str) -> int:
    return _FOLDER_PAGE.sub("", url).count("/") - 2
