"""A page's language, from its text and from what it declares."""

import heapq
import re
from collections import Counter

import gcld3

MAX_SAMPLES, SAMPLE_CHARACTERS = 12, 600
MIN_BYTES, MIN_PROBABILITY = 60, 0.9  # on less, the detector is often sure and wrong
MIN_LETTER_SHARE = 0.85  # code and tables have less
OVERRULING_BYTES = 150

# Templates are written in these, and the detector knows them well. It takes many a rarer language for a neighbour.
_COMMON = frozenset({"ar", "de", "en", "es", "fr", "it", "ja", "ko", "nl", "pl", "pt", "ru", "sv", "tr", "zh"})
_TAG = re.compile(r"\s*([a-z]{2,3})(?:[-_][\w-]*)?\s*", re.ASCII | re.IGNORECASE)
_NO_LANGUAGE = ("und", "mul", "zxx")
_OLD_CODES = {"iw": "he"}
_NOT_PROSE = re.compile(r"[!-&(-+/-@\[-`{-~]")
_detector = gcld3.NNetLanguageIdentifier(0, 4 * SAMPLE_CHARACTERS)


def language_of(text: str, declared: str) -> str | None:
    """A code such as "en", without a region. `declared` is a language tag, which the text can overrule."""
    code = tag[1].lower() if (tag := _TAG.fullmatch(declared)) and tag[1].lower() not in _NO_LANGUAGE else None
    votes = _votes(text, until_decided=not code)
    for found, weight in votes.most_common(1):
        if not code:
            return found
        if weight >= max(OVERRULING_BYTES, 2 * votes[code]) and (code in _COMMON or found == "en"):
            return found
    return code


def _votes(text: str, until_decided: bool) -> Counter[str]:
    """The bytes in each language, among the longest paragraphs of prose."""
    blocks = text.split("\n\n")
    samples = (block[:SAMPLE_CHARACTERS] for block in heapq.nlargest(4 * MAX_SAMPLES, blocks, key=len))
    prose = [it for it in samples if len(_NOT_PROSE.sub("", it)) >= MIN_LETTER_SHARE * len(it)]
    votes = Counter[str]()
    chosen = [it for it in prose if len(it.encode()) >= MIN_BYTES][:MAX_SAMPLES] or [" ".join(prose)]
    unread = sum(len(sample.encode()) for sample in chosen)
    for sample in chosen:
        found, size = _detector.FindLanguage(sample), len(sample.encode())
        # "ru-Latn" and the like are nearly always names or code.
        if size >= MIN_BYTES and found.probability >= MIN_PROBABILITY and "-" not in found.language:
            votes[_OLD_CODES.get(found.language, found.language)] += size
        unread -= size
        first, second, *_ = [*sorted(votes.values(), reverse=True), 0, 0]
        if until_decided and first > second + unread:
            break
    return votes
