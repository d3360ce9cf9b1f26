"""Stems for matching names in languages other than English, whose nouns and adjectives change with their role."""

import re
import threading
import unicodedata
from functools import cache, lru_cache

import numpy as np
import Stemmer

from linkscent.core.arrays import Ints
from linkscent.text.tokens import CACHED_WORDS, STOP_WORDS

SAMPLED_WORDS = 2000
# Snowball's stemmers. Most scripts have one, and the languages of the Latin script are told by their commonest words.
_BY_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "HANGUL": "korean",
    "TAMIL": "tamil",
}
_COMMON_WORDS = {
    "czech": "a se na je že v ve jsme jsou pro ale jako který jsem",
    "danish": "og at det er til på af ikke som med vi jeg",
    "dutch": "de het een van en dat op te zijn niet met voor we",
    "finnish": "ja on ei että oli se mutta kun ovat myös joka",
    "french": "le la les de des du et un une est dans que nous pour",
    "german": "der die das und ist den dem ein eine im mit nicht wir von zu in",
    "hungarian": "a az és hogy nem egy is van volt meg",
    "italian": "il la le di che e è un una per del della nel non gli",
    "polish": "i w się na nie z do że jest to od przez",
    "portuguese": "o a os as de do da que e em um uma não no na",
    "romanian": "și de în la cu pe este un o nu care din",
    "spanish": "el la los las de del que y en un una es por con",
    "swedish": "och att det är på av för inte som med en ett vi",
    "turkish": "ve bir bu için ile çok da de olarak daha",
}
_WORDS_OF = {"english": STOP_WORDS} | {name: frozenset(words.split()) for name, words in _COMMON_WORDS.items()}
_LANGUAGES = [*_WORDS_OF, *_BY_SCRIPT.values()]
_BITS_OF_WORD = {
    word: sum(1 << bit for bit, common in enumerate(_WORDS_OF.values()) if word in common)
    for word in frozenset().union(*_WORDS_OF.values())
}
_KOREAN_PARTICLES = re.compile(r"(?<=..)(?:들?(?:에서|에게|으로|부터|까지|[이가은는을를의에와과도로만])[는도의]?|들)$")
_lock = threading.Lock()


def language_bits(word: str) -> int:
    """A bit for each language that a lower-case word speaks for, by its script or as one of the commonest words."""
    bits = _BITS_OF_WORD.get(word, 0)
    if not word.isascii() and (of_script := _BY_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0])):
        bits |= 1 << _LANGUAGES.index(of_script)
    return bits


def language_of(bits: Ints) -> str:
    """The language of a text, from the `language_bits` of its words: "english" unless they say otherwise."""
    kinds, counts = np.unique(bits[bits != 0], return_counts=True)
    return _LANGUAGES[np.argmax(counts @ (kinds[:, None] >> np.arange(len(_LANGUAGES)) & 1))]


@lru_cache(maxsize=CACHED_WORDS)
def stem(word: str, language: str) -> str:
    if language == "korean":
        return _KOREAN_PARTICLES.sub("", word)
    with _lock:
        return str(_stemmer(language).stemWord(word))


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)
