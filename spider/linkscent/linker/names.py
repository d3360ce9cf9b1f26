"""The phrases by which a page names itself, and the words that name nothing."""

import re
from collections.abc import Iterator
from enum import IntFlag
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from linkscent.core.records import Document
from linkscent.text.tokens import terms

MAX_PART_WORDS, MAX_TITLE_WORDS = 4, 16

IDENTIFIER = re.compile(r"(?=.*(?:[a-z][A-Z]|\w[_.]\w|\(\)))[\w.]+(?:\(\))?")
_SITE_SUFFIX = re.compile(r"\s+(?:[-|\u2013\u2014\u00b7\u00bb]|::)\s")
_QUALIFIER = re.compile(r"\s\(|,\s|:\s")
_NUMBERING = re.compile(r"^(?:[\d.]+\.|\d+(?:\.\d+)+)\s+")
FOLDER_PAGES = ("index", "_index", "readme")
# What these point to depends on where and when they are written.
_POINTING_WORDS = """
next previous previously last first second earlier later latest recent recently following preceding new old past today
yesterday tomorrow ago day week month year time post article page section chapter part paragraph entry blog link click
see read look check find learn go back top bottom end start one two full original detail information info summary
overview introduction conclusion background example doc documentation note announcement update discussed described
mentioned explained written wrote way thing step
"""
_POINTING_TERMS = frozenset(terms(_POINTING_WORDS))


class Role(IntFlag):
    TITLE = 1  # or an alias, or the file's name
    SHORT_TITLE = 2  # "Mercury" for "Mercury (planet)"
    HEADING = 4
    TITLE_PART = 8  # "site search" for "Setting up site search"


class Name(NamedTuple):
    text: str
    role: Role
    fragment: str = ""
    is_alias: bool = False  # the author chose its spelling, unlike that of a file's name


def names_of(document: Document) -> Iterator[Name]:
    """The phrases by which a page names itself and its sections."""
    aliases = set(document.aliases)
    top = [heading.text for heading in document.headings[:1] if heading.level == 1]
    for title in [document.title, *top, *document.aliases, *_file_name(document.url)]:
        is_alias = title in aliases
        title = _SITE_SUFFIX.split(_NUMBERING.sub("", title))[0]
        yield Name(title, Role.TITLE, is_alias=is_alias)
        if (short := _QUALIFIER.split(title)[0].removeprefix("The ")) != title:
            yield Name(short, Role.SHORT_TITLE, is_alias=is_alias)
    for heading in document.headings[len(top) :]:
        if heading.fragment:
            yield Name(_NUMBERING.sub("", heading.text), Role.HEADING, heading.fragment)


def title_parts(title: str) -> Iterator[Name]:
    """The runs of several words in a title that start and end with a term."""
    words = title.split()[:MAX_TITLE_WORDS]
    has_term = [any(not term.isdigit() for term in terms(word)) for word in words]
    for first in range(len(words)):
        for last in range(first + 1, min(first + MAX_PART_WORDS, len(words), first + len(words) - 1)):
            if has_term[first] and has_term[last]:
                yield Name(" ".join(words[first : last + 1]), Role.TITLE_PART)


def is_naming_term(term: str) -> bool:
    return bool(term) and term not in _POINTING_TERMS and not term.isdigit()


def names_something(phrase: str) -> bool:
    """False for "below", "this post" and "next year"."""
    return any(map(is_naming_term, terms(phrase)))


def _file_name(url: str) -> list[str]:
    """People name their notes, while a web page's file name is seldom a phrase."""
    path = PurePosixPath(unquote(url))
    is_note = url.startswith("file:") and not path.suffix.lower().endswith(("html", "htm"))
    return [path.stem.replace("_", " ")] if is_note and path.stem.lower() not in FOLDER_PAGES else []
