"""What a page calls itself: its title, aliases and headings."""

import re
from collections.abc import Iterator
from enum import IntFlag
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from linkscent.core.records import Document

_SITE_SUFFIX = re.compile(r"\s+(?:[-|\u2013\u2014\u00b7\u00bb]|::)\s")
_QUALIFIER = re.compile(r"\s\(|,\s|:\s")
_NUMBERING = re.compile(r"^(?:[\d.]+\.|\d+(?:\.\d+)+)\s+")
_FOLDER_PAGES = ("index", "readme")


class Role(IntFlag):
    TITLE = 1  # or an alias, or the file's name
    SHORT_TITLE = 2  # "Mercury" for "Mercury (planet)"
    HEADING = 4


class Name(NamedTuple):
    text: str
    role: Role
    fragment: str = ""


def names_of(document: Document) -> Iterator[Name]:
    top = [heading.text for heading in document.headings[:1] if heading.level == 1]
    titles = [document.title, *top, *document.aliases, *_file_name(document.url)]
    for title in titles:
        title = _SITE_SUFFIX.split(_NUMBERING.sub("", title))[0]
        yield Name(title, Role.TITLE)
        short = _QUALIFIER.split(title)[0]
        short = short[4:] if short.startswith("The ") else short
        if short != title:
            yield Name(short, Role.SHORT_TITLE)
    for heading in document.headings[len(top) :]:
        if heading.fragment:
            yield Name(_NUMBERING.sub("", heading.text), Role.HEADING, heading.fragment)


def _file_name(url: str) -> list[str]:
    """People name their notes, while a web page's file name is seldom a phrase."""
    path = PurePosixPath(unquote(url))
    is_note = url.startswith("file:") and not path.suffix.lower().endswith(("html", "htm"))
    return [path.stem.replace("_", " ")] if is_note and path.stem.lower() not in _FOLDER_PAGES else []
