"""Where sentences start."""

import re

MAX_SENTENCE_CHARACTERS = 1000  # text without full stops still has to be cut somewhere

_ABBREVIATIONS = "mr mrs ms dr prof st mt jr sr vs cf fig no vol pp approx inc ltd co gen gov sen rev col lt capt"
_ABBREVIATED = re.compile(rf"(?:^|[\s(.])(?:[^\W\d]|{_ABBREVIATIONS.replace(' ', '|')})\.$", re.IGNORECASE)
_BREAK = re.compile(r"""\n\n\s*|(?P<stop>[.!?])["'\u201d\u2019)\]]{0,3}\s+|[\u3002\uff01\uff1f]\s*""")
_STRETCH = re.compile(rf".{{1,{MAX_SENTENCE_CHARACTERS}}}\S*\s*", re.DOTALL)


def sentence_starts(text: str) -> list[int]:
    """The offset of each sentence's first character. A blank line always ends one."""
    starts = [len(text) - len(text.lstrip())]
    for match in _BREAK.finditer(text, starts[0]):
        if not match["stop"] or "\n\n" in match[0] or _ends_sentence(text, match):
            starts.append(match.end())
    ends = [*starts[1:], len(text)]
    return [
        part.start() for start, end in zip(starts, ends, strict=True) for part in _STRETCH.finditer(text, start, end)
    ]


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    before = text[max(0, stop.start() - 8) : stop.start() + 1]
    return not text[stop.end() : stop.end() + 1].islower() and not _ABBREVIATED.search(before)
