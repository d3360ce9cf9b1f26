"""What a user has said about pages."""

from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    GOOD = "good"
    BAD = "bad"
    TOGETHER = "together"
    APART = "apart"
    LIFT = "lift"
    ANSWERS = "answers"


VERDICTS, PAIRED = (Kind.GOOD, Kind.BAD), (Kind.TOGETHER, Kind.APART)


class Remark(NamedTuple):
    """One piece of feedback."""

    kind: Kind
    url: str  # for question-answer pairs, the name of their file
    other: str = ""  # the second page of two
    about: str = ""  # the phrase or query that the page is good or bad for; empty for any
    number: int = 0  # given when it is stored
