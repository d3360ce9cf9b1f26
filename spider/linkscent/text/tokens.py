"""The tokeniser: text as lower-case words, as stemmed terms without stop words, or as tokens with their offsets.

The stemmer is English. `any_form_of` and `matcher` match a word of any language with its inflections and compounds.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

import Stemmer

_STOP_WORDS = """
a about above after again against all also although am among an and another any are around as at be because
been before being below between both but by can cannot could did do does doing down during each either else etc
even ever every few for from further had has have having he her here hers herself him himself his how however i
if in into is it its itself just ll many may me might more most much must my myself neither no nor not of off
often on once only onto or other others our ours ourselves out over own per rather re s same shall she should
since so some still such t than that the their theirs them themselves then there therefore these they this those
though through thus to too under until up upon us ve very via was we were what when where whether which while
who whom whose why will with within without would yet you your yours yourself
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb'
MAX_WORD_LENGTH = 40
CACHED_WORDS = 2**18

# Thai, kana and Han put no spaces between words, so overlapping pairs of characters stand in for them.
UNSPACED = "\u0e01-\u0e4e\u3041-\u30ff\u3400-\u9fff"
_UNSPACED = f"[{UNSPACED}]+"
# Vowel signs and accents, which `\w` leaves out although words of many scripts are full of them.
MARKS = "".join(char for char in map(chr, range(0x300, 0x2000)) if unicodedata.category(char).startswith("M"))
_WORD = re.compile(rf"[^\W_](?:[^\W_]|[{MARKS}])*")
_ACCENT = re.compile("(?<=[A-Za-z\u0391-\u03c9])[\u0300-\u036f]+")
# A token is a character of an unspaced script, a word, a blank line, or a mark of punctuation. A hyphen is none, so
# that it equals a space. In plain prose a dash is one, and so ends a phrase.
_TOKEN = rf"([{UNSPACED}]|(?:[^\W_{UNSPACED}][{MARKS}]*)+|\n\n|[^\s-]|\s-)"
_IDENTIFIER_TOKEN = rf"([{UNSPACED}]|(?:[^\W{UNSPACED}]+|[{MARKS}])+(?:\(\)|\+\+|#(?!\w))?|\n\n|[^\s-])"
_compiled = cache(re.compile)  # when first used, since a class of all Han characters is slow to compile
_ASCII_TO_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256)).lower()
_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()

ANY_FORM = "*"  # before a stem, it stands for every word that holds that stem
CACHED_TERMS = 2**17
WHOLE_WORD_UP_TO = 3  # Latin letters; inside a longer word, so few are there by chance
# The commonest function words of German, French, Spanish, Italian, Portuguese, Dutch and Russian.
_LITTLE_WORDS = """
der die das den dem ein eine eines einer und oder von vom mit für im zu zum zur über aus bei le la les un une des du de
et ou en au aux sur pour dans avec el los las una del y para por con sobre il lo gli di della e da em het een van voor
и в во на с со по о об для из или к
"""  # noqa: RUF001
LITTLE_WORDS = frozenset(_LITTLE_WORDS.split())
_WITHOUT_ENDINGS = f"[{UNSPACED}\\d]"
_HANGUL = "[\\uac00-\\ud7a3]+"
_ENDING = rf"(?:\w{{0,3}}|{_HANGUL})$"


class Tokens(NamedTuple):
    texts: list[str]
    starts: list[int]
    ends: list[int]


def tokenize(text: str, *, identifiers: bool = False) -> Tokens:
    """Split a text into words and punctuation as they are written, for matching phrases.

    With `identifiers`, a word keeps the marks that change what it names, as in read_csv, open(), C++ and C#.
    """
    pieces = _compiled(_IDENTIFIER_TOKEN if identifiers else _TOKEN).split(text)  # gaps and tokens in turn
    edges = list(accumulate(map(len, pieces)))
    return Tokens(pieces[1::2], edges[:-1:2], edges[1::2])


def _spaced(text: str) -> bytes:
    """Spaces for ASCII punctuation: several times faster than a regular expression, and it settles most words."""
    return text.encode(errors="replace").translate(_ASCII_TO_WORDS)


def words(text: str) -> list[str]:
    """The lower-case words of a text, in order."""
    chunks = _spaced(text).decode().split()
    if text.isascii():
        return chunks
    return [word for chunk in chunks for word in ((chunk,) if chunk.isascii() else _unicode_words(chunk))]


def _unicode_words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold().replace("\N{SOFT HYPHEN}", "")
    unspaced = _compiled(_UNSPACED)
    pairs = [run[at : at + 2] for run in unspaced.findall(text) for at in range(max(1, len(run) - 1))]
    return _WORD.findall(unspaced.sub(" ", text)) + pairs


def _term_of(word: str) -> str:
    """The stem of a lower-case word, or "" for one that is a stop word or too long."""
    if word in STOP_WORDS or len(word) > MAX_WORD_LENGTH:
        return ""
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


term_of = lru_cache(maxsize=CACHED_WORDS)(_term_of)


class _TermCache(dict[bytes, str]):
    """A chunk's terms, with spaces between. A dictionary, since this is looked up for every word of every page."""

    def __missing__(self, chunk: bytes) -> str:
        if len(self) >= CACHED_WORDS:
            self.clear()
        text = chunk.decode()
        found = _term_of(text) if text.isascii() else " ".join(filter(None, map(term_of, words(text))))
        if len(chunk) <= 2 * MAX_WORD_LENGTH:
            self[chunk] = found
        return found


_terms_of = _TermCache().__getitem__


def terms(text: str) -> list[str]:
    """The stems of a text's words in order, without stop words."""
    found = map(_terms_of, _spaced(text).split())
    return list(filter(None, found)) if text.isascii() else " ".join(found).split()


def term_counts(text: str) -> dict[str, int]:
    counts = Counter(map(_terms_of, _spaced(text).split()))
    counts.pop("", None)
    if not text.isascii():  # only then can a chunk hold several terms
        for several in [key for key in counts if " " in key]:
            times = counts.pop(several)
            for term in several.split():
                counts[term] += times
    return counts


@lru_cache(maxsize=CACHED_WORDS)
def _stem(word: str) -> str:
    return term_of(word) or word[: 2 * MAX_WORD_LENGTH]


def stems(text: str) -> list[str]:
    """Every word in order, stop words too, as phrase search needs them."""
    return list(map(_stem, words(text)))


def unaccented(text: str) -> str:
    """The text without the accents of its Latin and Greek letters. In other scripts, a mark makes another letter."""
    if text.isascii() or not _ACCENT.search(unicodedata.normalize("NFD", text)):
        return text
    return _WORD.sub(lambda word: _unaccented_word(word[0]), text)


@lru_cache(maxsize=CACHED_WORDS)
def _unaccented_word(word: str) -> str:
    """One that would become a stop word, as "thé" would, stays as it is."""
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    return word if plain.lower() in STOP_WORDS else plain


def any_form_of(term: str) -> str:
    """A key for the term without its likely ending, or the term itself if it has to be matched whole."""
    plain = _without_marks(term)
    is_short = len(plain) < 2 or (plain.isascii() and len(plain) <= WHOLE_WORD_UP_TO)
    if is_short or _compiled(_WITHOUT_ENDINGS).search(term):
        return term
    least = 2 if _compiled(_HANGUL).fullmatch(term) else 4 if plain.isascii() else 3
    return ANY_FORM + plain[: max(least, len(plain) - (1 if len(plain) <= 5 else 2))]


def matcher(keys: Iterable[str]) -> Callable[[str], str] | None:
    """A function from a term to the key that it is a form of, or else to itself. None if no key has other forms."""
    keys = set(keys)
    if not (stems := sorted((key[1:] for key in sorted(keys) if key.startswith(ANY_FORM)), key=len, reverse=True)):
        return None
    # A short stem must begin its word, and leave room for no more than an ending.
    forms = (f"({re.escape(it)})" if len(it) > 4 else rf"^({re.escape(it)}){_ENDING}" for it in stems)
    pattern = re.compile("|".join(forms))

    @lru_cache(CACHED_TERMS)
    def key_of(term: str) -> str:
        found = pattern.search(_without_marks(term))
        return ANY_FORM + found[found.lastindex or 0] if found and term not in keys else term

    return key_of


def _without_marks(term: str) -> str:
    if term.isascii():
        return term
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", term)))
