"""Transcripts in WebVTT and SubRip: the spoken words as running text, with each cue's time and speaker."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from html import unescape
from itertools import pairwise
from typing import NamedTuple

from linkscent.core.errors import DraftError
from linkscent.linker.formats.markdown import MarkdownFormat
from linkscent.linker.formats.prose import Prose
from linkscent.text.lines import line_numbers
from linkscent.text.tokens import UNSPACED

_TIME = r"(?:\d{1,4}:)?\d{1,3}:\d{1,2}(?:[.,]\d{1,6})?"
_TIMING = re.compile(rf"[ \t]*({_TIME})[ \t]*-{{1,2}}>[ \t]*({_TIME})(?:\s|$)")
_BROKEN_TIMING = re.compile(r"[-\d:.,; \t]*\d[ \t]*-->")
_START = re.compile(rf"\s*+(?:WEBVTT(?:\s|$)|\d+\s+{_TIME}[ \t]*-->)")
_LINE = re.compile(r"([^\r\n]*)(?:\r{0,2}\n|\r|\Z)")
_NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)")
_TAG = re.compile(r"</?[a-zA-Z\d][^<>]{0,200}>|\{\\[^{}]{0,200}\}")
_VOICE = re.compile(r"<v(?:\.[^\s<>]{0,99})?\s([^<>]{1,200})>")
_TURN = re.compile(r">>+\s*|[-\u2013\u2014]\s*(?=\D)")
_NAME = re.compile(r"[\[(]?([^\W\d_][^:\[\]]{0,50}?)(?:[\])]?[:\uff1a]|[\])])(?:\s+|$)")
_SOUND = re.compile(r"\[[^\[\]]{0,80}\]|\((?:[A-Z ]{3,40}|[A-Za-z]+(?: [a-z]+)?(?:s|ing|ter|se|sic|ible))\)|[♪♫]")
_UNSPACED = f"[{UNSPACED}\u3001\u3002]"  # slow to compile, so that waits for a transcript
MAX_ROLLING_LINES = 4
CHARACTERS_PER_SECOND = 15  # of speech; what a cue's time leaves over is a pause


class CueLine(NamedTuple):
    text: str  # without tags
    voice: str  # the name in its <v> tag
    start: int  # in the source
    end: int


class Cue(NamedTuple):
    start: float  # in seconds
    end: float
    lines: list[CueLine]


class TranscriptFormat(MarkdownFormat):
    """No word of a transcript can be linked, so the ways to write a link are never used."""

    suffixes: tuple[str, ...] = (".vtt", ".srt")

    def recognises(self, source: str) -> bool:
        return bool(_START.match(source))

    def read_prose(self, source: str) -> Prose:
        return TranscriptProse(source)


class TranscriptProse(Prose):
    """The text has no speakers' names and no sounds, so that they neither cut nor name a segment."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._cues: list[Cue] = []  # those that add words
        self._offsets: list[int] = []  # where each one's words start in the text
        self._turns: dict[int, str] = {}  # where someone starts to speak, and who if that is known
        cues = _without_repeats(_read_cues(source))
        names, speaker = _speaker_names(cues), ""
        for cue in cues:
            begun = self.length
            for line in cue.lines:
                name, text = _split_speaker(line, names)
                if name is not None and (name != speaker or not name):
                    self._turns[self.length] = speaker = name
                if text := " ".join(_SOUND.sub(" ", text).split()):
                    gap = "" if re.match(_UNSPACED, text[-1]) else " "
                    self.add(text[:-1], line.start, line.end - 1, False)
                    self.add(text[-1] + gap, line.end - 1, line.end, False)
            if self.length > begun:
                self._cues.append(cue)
                self._offsets.append(begun)
        self.finish()
        self._turn_starts = list(self._turns)

    def time_at(self, offset: int, *, is_end: bool = False) -> float:
        """The second at which the text from this offset starts, or that up to it ends. Inside a cue it is estimated."""
        number = bisect_right(self._offsets, offset - is_end) - 1
        cue, start = self._cues[number], self._offsets[number]
        if number + 1 == len(self._cues):
            end, until = self.length, cue.end
        else:  # a caption may stay on the screen while the next is spoken
            end, until = self._offsets[number + 1], min(cue.end, max(cue.start, self._cues[number + 1].start))
        share = (offset - start) / len(self.text[start:end].rstrip())
        return round(cue.start + share * (until - cue.start), 3)

    def pauses(self) -> dict[int, float]:
        """For the offset of each cue but the first, about how many seconds no one spoke before it."""
        pauses = {}
        for (start, cue), (end, following) in pairwise(zip(self._offsets, self._cues, strict=True)):
            is_break = end in self._turns or self.text[start:end].rstrip().endswith((".", "?", "!"))
            pauses[end] = following.start - cue.start - (end - start) / CHARACTERS_PER_SECOND + 10 * is_break
        return pauses

    def with_speakers(self, start: int, end: int) -> str:
        """A stretch of the text, with a paragraph for each speaker's turn."""
        first, stop = bisect_right(self._turn_starts, start), bisect_left(self._turn_starts, end)
        edges = [start, *self._turn_starts[first:stop], end]
        names = [self._turns[self._turn_starts[at]] if at >= 0 else "" for at in range(first - 1, stop)]
        turns = zip(names, (self.text[begun:ended].strip() for begun, ended in pairwise(edges)), strict=True)
        return "\n\n".join(f"{name}: {text}" if name else text for name, text in turns)


def _read_cues(source: str) -> list[Cue]:
    """A cue runs up to the next timing line, since files have too many blank lines as well as too few."""
    lines = list(_LINE.finditer(source))
    timings = {number: timing for number, line in enumerate(lines) if (timing := _TIMING.match(line[1]))}
    for line in (line for number, line in enumerate(lines) if number not in timings and _BROKEN_TIMING.match(line[1])):
        [number] = line_numbers(source, [line.start()])
        raise DraftError(f"has a time that can't be read at line {number}. Write it like 00:01:02.500 --> 00:01:04.000")
    if not timings:
        raise DraftError("has no cues. Each starts with a line like 00:01:02.500 --> 00:01:04.000")
    cues, first = [], min(timings)
    is_numbered = source[: lines[first].start()].rstrip().rpartition("\n")[2].strip()[-1:].isdigit()
    for number, following in pairwise([*timings, len(lines)]):
        body = lines[number + 1 : following]
        filled = [at for at, line in enumerate(body) if line[1].strip()]
        if filled and following < len(lines):
            at = filled[-1]
            stands_apart = at == len(body) - 1 and at > filled[0] and not body[at - 1][1].strip()
            if stands_apart or (is_numbered and body[at][1].strip().isdigit()):
                body = body[:at]  # the rest is the next cue's identifier
        start, end = map(_seconds, timings[number].groups())
        cues.append(Cue(start, end, list(_cue_lines(body))))
    return cues


def _cue_lines(body: list[re.Match[str]]) -> Iterator[CueLine]:
    follows_blank = False
    for line in body:
        if follows_blank and _NOT_A_CUE.match(line[1]):
            return
        follows_blank = not line[1].strip()
        voice = _VOICE.search(line[1])
        if (text := " ".join(unescape(_TAG.sub("", line[1])).split())) or voice:
            yield CueLine(text, unescape(voice[1]).strip() if voice else "", *line.span(1))


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 3)


def _without_repeats(cues: list[Cue]) -> list[Cue]:
    """Rolling captions start each cue with the end of the one before. Elsewhere, a repeat was really spoken."""
    trimmed = cues[:1] + [_new_part(cue, before) for before, cue in pairwise(cues)]
    repeats = sum(new != old for new, old in zip(trimmed, cues, strict=True))
    return trimmed if 4 * repeats >= len(cues) else cues


def _new_part(cue: Cue, before: Cue) -> Cue:
    for count in range(min(len(before.lines), len(cue.lines), MAX_ROLLING_LINES), 0, -1):
        (*shown, last), (*same, grown) = before.lines[-count:], cue.lines[:count]
        is_kept = [line[:2] for line in shown] == [line[:2] for line in same] and grown.voice == last.voice
        if is_kept and f"{grown.text} ".startswith(f"{last.text} "):  # a line may also grow a word at a time
            return cue._replace(lines=[grown._replace(text=grown.text[len(last.text) + 1 :]), *cue.lines[count:]])
    return cue


def _speaker_names(cues: list[Cue]) -> set[str]:
    """A line may start with "Note:" too, so a name has to recur, or be in capitals."""
    texts = (line.text[turn.end() if (turn := _TURN.match(line.text)) else 0 :] for cue in cues for line in cue.lines)
    uses = Counter(name[1] for text in texts if (name := _NAME.match(text)) and not _is_sound(name))
    names = (name for name in uses if len(name.split()) <= 4 and not name.islower())
    return {name for name in names if uses[name] > 1 or name.isupper() or (" " in name and name.istitle())}


def _is_sound(name: re.Match[str]) -> bool:
    """In brackets and with no colon, only something like [SPEAKER_01] or (Ann Lee) is a name."""
    label = name[1]
    return not name[0].rstrip().endswith((":", "\uff1a")) and not (
        label[-1].isdigit() or (" " in label and label.istitle())
    )


def _split_speaker(line: CueLine, names: set[str]) -> tuple[str | None, str]:
    """Return who starts to speak and their words. The name is empty if it isn't given, and None if no one starts."""
    turn = _TURN.match(line.text)
    text = line.text[turn.end() :] if turn else line.text
    if (name := _NAME.match(text)) and name[1] in names:
        return name[1], text[name.end() :]
    return line.voice or ("" if turn else None), text
