"""Which words can name a topic, and the words and phrases that name each part of one document."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from linkscent.parse.formulas import TEX
from linkscent.text.tokens import LITTLE_WORDS, MARKS, STOP_WORDS, UNSPACED, term_of, terms, words

# No label has one of these: sounds, slurred words, and what is left of a contraction.
_FILLERS = """
ah aha alright anyway anyways aren couldn couldnt cuz didn didnt doesn doesnt dont dunno eh er erm gonna gosh gotta hadn
hasn haven hey hm hmm huh im imma isn isnt ive kinda lemme mhm mm mmm nah nope oh ok okay ooh oops shouldn sorta thats
theres theyre uh uhm um umm wanna wasn wasnt weren whoa wouldn wow ya yeah yep yes youre yup
"""
# These name nothing on their own, though they may be part of a name such as "Milky Way".
_VAGUE_WORDS = """
able absolutely actually ago ahead almost already always amazing anybody anymore anyone anything anywhere ask asked away
awesome back bad basically became become believe best better big bit bunch bye call called came cause certain certainly
come comes coming completely cool couple course crazy day days definitely different done easy eight end ended enough
especially everybody everyone everything exactly example fact far feel feels felt find fine first five folks found four
fun gave get gets getting give given gives go goes going gone good got gotten great guess guy guys happen happened
happens happy hard hear heard hello help helped honestly hope hundred hundreds important instead interested interesting
keep kind kinds knew know knows last later least less let lets like likely literally little long look looked looking
looks lot lots made make makes making maybe mean means minute minutes need needed needs never new next nice nine nobody
nothing now obviously one ones part people perhaps person place please point pretty probably put question questions
quite real really remember right said saw say saying says second see seem seemed seems seen sense seven similar six
somebody somehow someone something sometimes somewhere soon sorry sort start started stuff super sure take takes taking
talk talked talking tell ten thank thanks thing things think thinking thinks thought three time times today together
told took totally tried true try trying two use used uses using usually want wanted wants way ways week weeks well went
whatever whats whereas whole worked wrong year years
"""
FILLERS = frozenset(_FILLERS.split())
VAGUE_WORDS = frozenset(_VAGUE_WORDS.split())
EMPTY_TERMS = frozenset(map(term_of, FILLERS | VAGUE_WORDS))
_BEFORE_NOUNS = frozenset({"a", "an", "the", "my", "your", "his", "her", "its", "our", "their", "of", "in", "about"})
_APOSTROPHE = "['\N{RIGHT SINGLE QUOTATION MARK}]"
_CONTRACTION = re.compile(rf"\b[a-z]{{1,6}}n{_APOSTROPHE}t\b|(?<=\w){_APOSTROPHE}(?:d|m|ll|re|ve)\b", re.IGNORECASE)
_CONTRACTION_END = re.compile(rf"{_APOSTROPHE}(?i:[tdmlrv])")
_TEX_COMMAND = re.compile(r"(?<!\S)[^\s\\]*+\\++[A-Za-z]\S*")  # with the rest of its formula, up to a space
_NUMBER = re.compile(r"\d+(?:st|nd|rd|th|s)?")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_POSSESSIVE = re.compile(f"{_APOSTROPHE}s$")
# A word stays whole across its hyphens and apostrophes, so that no piece of it becomes a label.
_LETTERS = rf"(?:[^\W{UNSPACED}]|[{MARKS}])++"
_TOKEN = re.compile(rf"[{UNSPACED}]+|{_LETTERS}(?:(?:-|{_APOSTROPHE}){_LETTERS})*+|\n\n|\S")
MAX_PHRASE_WORDS = 3
MIN_SCORE = 0.5  # of a phrase, beside 1 for the best word
NOT_A_NOUN = 0.3  # the weight of a word that the document never uses as one
COMMON, MANY_PARTS = 0.3, 5  # and of one that is in most parts, if those are over this many

Key = tuple[str, ...]  # the terms of each word of a phrase


def plain_words(text: str) -> str:
    """The text with a comma in place of each formula and contraction, whose pieces would pass for words."""
    # These patterns are tried at every character, so they are kept from text that can't match.
    if "\\" in text or "$" in text:
        text = TEX.sub(" , ", text)
    if "\\" in text:
        text = _TEX_COMMAND.sub(" , ", text)
    return "\n".join(_CONTRACTION.sub(" , ", it) if _CONTRACTION_END.search(it) else it for it in text.split("\n"))


def is_label(phrase: str) -> bool:
    """Whether a person could name a topic by this word or phrase, as it is spelt."""
    parts = words(phrase)
    if not parts or not FILLERS.isdisjoint(parts):
        return False
    if _UNSPACED.search(phrase):
        return True
    is_acronym = phrase.isupper() and len(phrase) > 1
    return any(_is_content(part) and (is_acronym or len(part) > (2 if part.isascii() else 1)) for part in parts)


def _is_content(word: str) -> bool:
    return not (word in VAGUE_WORDS or word in STOP_WORDS or word in LITTLE_WORDS or _NUMBER.fullmatch(word))


class PartLabels:
    """Names the parts of one document. A good label is a noun that one part repeats and the others seldom use."""

    def __init__(self, parts: Iterable[str]) -> None:
        self._nouns: set[Key] = set()
        self._phrases = [Counter(self._read(plain_words(text))) for text in parts]
        self._uses = Counter(_key(phrase) for phrases in self._phrases for phrase in phrases.elements())
        # What most parts use tells none apart. This also catches the function words of other languages.
        spread = Counter(key for phrases in self._phrases for key in set(map(_key, phrases)))
        self._common = {key for key, parts in spread.items() if parts > max(MANY_PARTS, len(self._phrases) / 2)}

    def _read(self, text: str) -> Iterator[str]:
        """Yield each run of up to a few words that could be a label, and note the words that seem to be nouns."""
        run: list[str] = []
        before = "."  # the token before the run
        for token in _TOKEN.findall(text):
            if _UNSPACED.match(token) or not is_label(token):
                yield from words(token) if _UNSPACED.match(token) else []  # pairs of characters stand in for words
                run, before = [], token
                continue
            is_name = token[0].isupper() and (run or before[0].isalpha())
            if is_name or (before.lower() in _BEFORE_NOUNS and len(run) < 2):
                self._nouns.add(_key(token))
            run = [*run[1 - MAX_PHRASE_WORDS :], _POSSESSIVE.sub("", token)]
            yield from (" ".join(run[first:]) for first in range(len(run)))
            run[-1] = token

    def labels(self, part: int, weight_of: Callable[[str], float], known: Iterable[str]) -> tuple[list[str], list[str]]:
        """Return a part's words in lower case, and its phrases, each with the best first.

        `weight_of` says how well a term suits the part. The phrases are chosen among the `known` ones and those that
        the document repeats, and then among its nouns. No two share a word.
        """
        counts, spelt = Counter[Key](), dict[Key, str]()
        for phrase, count in self._phrases[part].most_common():
            counts[key := _key(phrase)] += count
            spelt.setdefault(key, phrase)
        weights: dict[Key, float] = {
            key: math.log1p(count)
            * math.sqrt(count / self._uses[key])
            * max(map(weight_of, key[0].split()), default=0)
            * (1 if key in self._nouns else NOT_A_NOUN)
            * (COMMON if key in self._common else 1)
            for key, count in counts.items()
            if len(key) == 1
        }
        repeated = {key: spelt[key] for key in counts if len(set(key)) == len(key) > 1 and self._uses[key] > 1}
        candidates = repeated | {_key(it): spelt.get(_key(it), it) for it in known if is_label(it)}
        best = sorted(weights, key=lambda key: -weights[key])
        nouns = {key: spelt[key] for key in best if key in self._nouns}
        return [spelt[key].lower() for key in best], _best_phrases([candidates, nouns], counts, weights)


def _best_phrases(
    choices: Iterable[Mapping[Key, str]], counts: Mapping[Key, int], weights: Mapping[Key, float]
) -> list[str]:
    """The best of each set of candidates in turn."""

    def score(key: Key) -> float:
        """A phrase has its words' weights, each by the share of that word's uses that are in the phrase."""
        return sum(weights.get((it,), 0) * math.sqrt(counts.get(key, 1) / counts.get((it,), 1)) for it in key)

    least, taken, best = MIN_SCORE * max(weights.values(), default=1), set[str](), []
    for candidates in choices:
        for key in sorted(candidates, key=score, reverse=True):
            if score(key) >= least and taken.isdisjoint(key):
                taken.update(key)
                best.append(candidates[key])
    return best


def _key(phrase: str) -> Key:
    return tuple(" ".join(terms(word)) for word in phrase.split())
