"""Reads a phrase as people type it: a question or a request, with several parts, exclusions and quotations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from linkscent.core.errors import SettingsError
from linkscent.text.tokens import LITTLE_WORDS, QUOTES, STOP_WORDS, stems, terms, words

MAX_CHARACTERS, MAX_PARTS = 2000, 8

_QUOTATION = re.compile(rf"(?<!\d)[{QUOTES}]([^{QUOTES}]*)[{QUOTES}]")  # after a digit, it is an inch mark
_PLACEHOLDER = re.compile(r"\0(\d+)\0")
# A plain "not" is too often part of a topic, as in "file not found". So are the idioms and keywords passed over here.
_EXCLUSION = re.compile(
    r"(?<!\bIS )\b(?:(?i:and) )?NOT\b(?! (?:NULL|IN|EXISTS|FOUND|[A-Z]+(?:ING|ED))\b)"
    r"|(?<!\btry )\bexcept(?: for)? (?!block|clause|statement)"
    r"|(?i:(?:[,;(] ?not?|\b(?:but not|but no|but nothing|and not|except for|excluding|other than"
    r"|aber (?:nicht|kein\w*)|außer|mais pas|sauf|pero no|excepto|mas não|exceto|ma non|tranne|maar (?:niet|geen)"
    r"|но не|кроме)) (?!only\b|just\b|limited to\b))"
)
# As in a search engine. A shorter word, or one in the middle, is more likely a command's option.
_MINUS = re.compile(r" -(?=\0|[a-z]{4,}(?: -\S+)*$)")
# Here "and" joins things that are wanted together.
_ONE_SUBJECT = re.compile(r"^(?:how|what|why|when|where|which|who)\b|\?$|\b(?:between|both)\b", re.IGNORECASE)
_OR = re.compile(r" (?:OR|or|nor|oder|ou|oppure|или) |または")
_AND = re.compile(r"[,;] |、|，| (?:and|&|as well as|und|sowie|et|y|и) ")  # noqa: RUF001
# What comes before the topic in "I'm looking for posts on ..." and "Ich suche ...".
_REQUEST = re.compile(
    r"(?:(?:please|i|i.m|i.d|i am|we|we.re|we are|ich|wir|je|(?:can|could) you) "
    r"(?:would |really )?(?:(?:look|search)ing for|interested in|want|need|like|suchen?|möchten?|cherche) "
    r"(?:to (?:know|learn|read|find) )?(?:about |how to )?"
    r"|(?:tell|show|give|find) me (?:about )?|(?:busco|cerco|ищу) )?"
    r"(?:(?:find |some |all |any |good |more |the |des )*(?:blog |web )?"
    r"(?:posts|pages|articles|papers|documents|information|info|material|resources|everything|anything"
    r"|seiten|artikel|beiträge|informationen|artículos|статьи)"
    r" (?:on|about|regarding|related to|über|zu[mr]?|sur|sobre|об?) )?",  # noqa: RUF001
    re.IGNORECASE,
)
_LISTINGS = re.compile(
    r"(?:an? |the )?(?:(?:lists?|listings?|directories) of|(?:tag|index|category) pages (?:of|on|about|for)) ",
    re.IGNORECASE,
)
# With LITTLE_WORDS, the frame of a question in German, French, Spanish, Italian, Portuguese, Dutch and Russian.
_QUESTION_WORDS = """
einen einem auf vor nach ich wir wie wo warum welche mein meine meinen meinem meiner ist sind kann muss sich mich gibt
es je comment quel quelle quels est que qui mon ma mes puis cómo qué cuál puedo mi mis se che posso mio os um uma como
meu hoe wat ik mijn kan как что я мне мой
"""
_FOREIGN_WORDS = LITTLE_WORDS | frozenset(_QUESTION_WORDS.split())


@dataclass(frozen=True)
class Phrase:
    topic: str  # what is wanted, without the words that only ask for it
    parts: Sequence[str]  # of the topic, if it has several. Any of them will do.
    exclusions: Sequence[str]
    quotations: Sequence[Sequence[str]]  # a page must have all those of one group, if there are any
    asks_for_listings: bool

    def describe(self) -> str:
        """A sentence on how it was read, if it is more than a topic."""
        clauses = [f"about {_listed(self.parts or [self.topic], 'or')}"]
        if self.quotations:
            clauses.append("containing " + " or ".join(_listed(group, "and") for group in self.quotations))
        if self.exclusions:
            clauses.append(f"but not about {_listed(self.exclusions, 'or')}")
        if self.asks_for_listings:
            clauses.append("listings included")
        return f"Looking for pages {', '.join(clauses)}." if self.parts or clauses[1:] else ""

    def is_quoted_in(self, text: str) -> bool:
        """As in a search, a quotation matches the same stems in the same order."""
        if not self.quotations:
            return True
        found = _spaced_stems(text)
        return any(all(_spaced_stems(one) in found for one in group) for group in self.quotations)


def read_phrase(typed: str) -> Phrase:
    if not typed:
        raise SettingsError('The phrase is empty. Say what to look for, such as "birds of prey".')
    if len(typed) > MAX_CHARACTERS:
        raise SettingsError(f"The phrase is over the limit of {MAX_CHARACTERS:,} characters.")
    quoted: list[str] = []

    def hide(quotation: re.Match[str]) -> str:
        """So that nothing inside is taken for an operator."""
        quoted.append(quotation[1])
        return f"\0{len(quoted) - 1}\0"

    def shown(text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: quoted[int(found[1])], text).strip(" ,;:.?!¿()")

    def pieces(text: str) -> list[str]:
        return [it for choice in _OR.split(text) for it in map(shown, _AND.split(choice)) if _has_topic(it)]

    text = _QUOTATION.sub(hide, " ".join(typed.replace("\0", " ").split()))
    if text.isupper():  # then AND is only a word, and doesn't ask for both sides
        text = text.replace(" AND ", " and ")
    wanted, *unwanted = _EXCLUSION.split(_MINUS.sub(" but not ", text))
    if not _has_topic(shown(wanted)):  # as in "NOT NULL constraints"
        wanted, unwanted = text, []
    wanted = _without(_REQUEST, wanted)
    asks_for_listings, wanted = bool(_LISTINGS.match(wanted)), _without(_LISTINGS, wanted)
    if not terms(topic := shown(wanted)):
        raise SettingsError(
            f"The phrase '{typed}' has only stop words or punctuation. Add a word that names the topic."
        )
    choices = [
        [[quoted[int(at)] for at in found] for part in _AND.split(choice) if (found := _PLACEHOLDER.findall(part))]
        for choice in _OR.split(wanted)
    ]
    parts = [] if _ONE_SUBJECT.search(wanted) else list(dict.fromkeys(pieces(wanted)))
    return Phrase(
        topic,
        parts[:MAX_PARTS] if len(parts) > 1 else [],
        [it for text in unwanted for it in pieces(_without(_REQUEST, text.strip()))],
        [group for choice in choices for group in choice] if all(choices) else [],
        asks_for_listings,
    )


def without_foreign_stop_words(text: str) -> str:
    """One question word alone may be an English word, as "comment" is."""
    found = words(text)
    stop_words = _FOREIGN_WORDS if len(_FOREIGN_WORDS.intersection(found)) > 1 else LITTLE_WORDS
    return " ".join(word for word in found if word not in stop_words)


def _without(opening: re.Pattern[str], text: str) -> str:
    """The text after its opening, unless that leaves nothing to look for."""
    found = opening.match(text)
    return text[found.end() :] if found and _has_topic(text[found.end() :]) else text


def _listed(texts: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(f'"{text}"' for text in texts)


def _has_topic(text: str) -> bool:
    return any(word not in STOP_WORDS and word not in LITTLE_WORDS for word in words(text))


def _spaced_stems(text: str) -> str:
    return f" {' '.join(stems(text))} "
