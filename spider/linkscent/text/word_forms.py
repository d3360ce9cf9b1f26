"""Matches a word of any language with its inflections and compounds, where the English stemmer can't."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache

from linkscent.text.tokens import UNSPACED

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
_WITHOUT_ENDINGS = re.compile(f"[{UNSPACED}\\d]")
_HANGUL = re.compile("[\\uac00-\\ud7a3]+")
_ENDING = rf"(?:\w{{0,3}}|{_HANGUL.pattern})$"


def any_form_of(term: str) -> str:
    """A key for the term without its likely ending, or the term itself if it has to be matched whole."""
    plain = _unaccented(term)
    if _WITHOUT_ENDINGS.search(term) or (plain.isascii() and len(plain) <= WHOLE_WORD_UP_TO) or len(plain) < 2:
        return term
    least = 2 if _HANGUL.fullmatch(term) else 4 if plain.isascii() else 3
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
        found = pattern.search(_unaccented(term))
        return ANY_FORM + found[found.lastindex or 0] if found and term not in keys else term

    return key_of


def _unaccented(term: str) -> str:
    if term.isascii():
        return term
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", term)))
