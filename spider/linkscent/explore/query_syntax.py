"""Reads a query. Plain words rank pages; quotes and AND, OR and NOT also say which pages may be listed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from linkscent.core.errors import SettingsError
from linkscent.text.tokens import QUOTES, stems, terms, unaccented

MAX_CHARACTERS, MAX_NESTING = 2000, 20
_TOKEN = re.compile(rf"[{QUOTES}][^{QUOTES}]*[{QUOTES}]|[()]|[^\s(){QUOTES}]+")


class QueryPhrase(NamedTuple):
    stems: tuple[str, ...]  # without accents
    terms: tuple[str, ...]  # the stems that are not stop words


class Operation(NamedTuple):
    operator: str
    operands: "list[Condition]"


Condition: TypeAlias = QueryPhrase | Operation


@dataclass(frozen=True)
class SearchQuery:
    phrases: list[QueryPhrase]  # those that a page gains by having
    condition: Condition | None  # what a page must meet; None for plain words
    typed_terms: frozenset[str]  # with their accents

    @property
    def terms(self) -> list[str]:
        return [term for phrase in self.phrases for term in phrase.terms]


def parse_query(text: str) -> SearchQuery:
    """No text is a syntax error. A quote, bracket or operator that makes no sense is passed over."""
    if len(text) > MAX_CHARACTERS:
        raise SettingsError(f"The query is over the limit of {MAX_CHARACTERS:,} characters.")
    typed, text = frozenset(terms(text)), unaccented(text)
    tokens = [token for token in _TOKEN.findall(text) if token in ("(", ")") or stems(token)]
    words = [token for token in tokens if token not in ("(", ")")]
    is_exact = any(word[0] in QUOTES for word in words) or "NOT" in words[:-1] or {"AND", "OR"} & {*words[1:-1]}
    if is_exact and (condition := _QueryParser(tokens).whole()):
        return SearchQuery(list(dict.fromkeys(_positive_phrases(condition, True))), condition, typed)
    if found := terms(text):
        return SearchQuery([QueryPhrase((term,), (term,)) for term in dict.fromkeys(found)], None, typed)
    # Nothing but stop words, as in "to be or not to be".
    return SearchQuery([_phrase(text)] if stems(text) else [], None, typed)


def _phrase(text: str) -> QueryPhrase:
    return QueryPhrase(tuple(stems(text)), tuple(terms(text)))


def _positive_phrases(condition: Condition, positive: bool) -> Iterator[QueryPhrase]:
    if isinstance(condition, Operation):
        for operand in condition.operands:
            yield from _positive_phrases(operand, positive != (condition.operator == "NOT"))
    elif positive:
        yield condition


def _joined(operator: str, operands: list[Condition | None]) -> Condition | None:
    found = [operand for operand in operands if operand]
    return Operation(operator, found) if len(found) > 1 else next(iter(found), None)


class _QueryParser:
    """NOT binds tightest, then AND, then OR. Parts with nothing between them are joined by AND."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens[::-1]

    def whole(self) -> Condition | None:
        parts = []
        while self._tokens:
            parts.append(self._alternatives(0))
        return _joined("AND", parts)

    def _alternatives(self, depth: int) -> Condition | None:
        """Reads up to and including a closing bracket."""
        if depth > MAX_NESTING:
            raise SettingsError(f"The query's brackets nest deeper than the limit of {MAX_NESTING}.")
        choices: list[list[Condition | None]] = [[]]
        negated, previous = False, ""
        while self._tokens and (token := self._tokens.pop()) != ")":
            if token == "NOT":
                negated = not negated
            elif token == "OR":
                choices.append([])
            elif token != "AND":
                part = self._alternatives(depth + 1) if token == "(" else _phrase(token)
                # A stop word counts only where it is quoted or is an operand.
                is_filler = isinstance(part, QueryPhrase) and not part.terms and token[0] not in QUOTES + "("
                if part and (not is_filler or negated or {previous, *self._tokens[-1:]} & {"AND", "OR"}):
                    choices[-1].append(Operation("NOT", [part]) if negated else part)
                negated = False
            previous = token
        return _joined("OR", [_joined("AND", choice) for choice in choices])
