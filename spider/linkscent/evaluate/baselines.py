"""The policies that an evaluation compares, the user's own among them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from random import Random
from urllib.parse import unquote

from linkscent.core.errors import SettingsError
from linkscent.core.user_functions import load_function, naming_failures
from linkscent.evaluate.tasks import Task
from linkscent.ranking.link_features import SOURCES
from linkscent.ranking.policies import Rule
from linkscent.ranking.query import Query
from linkscent.text.tokens import STOP_WORDS, terms, words


@dataclass(frozen=True)
class Contender:
    name: str
    policy: str = "default"
    make_rule: Callable[[Task, Query], Rule] | None = None
    without: Collection[str] = ()


def _random(task: Task, _: Query) -> Rule:
    return lambda link: Random(f"{task.draw} {link.url}").random()


def _url_keywords(task: Task, _: Query) -> Rule:
    wanted = [word for word in words(task.phrase) if word not in STOP_WORDS]
    return lambda link: sum(word in unquote(link.url).lower() for word in wanted)


def _keywords(_: Task, query: Query) -> Rule:
    """Best-first by the phrase's cosine with the anchor, the URL, the text around and the page."""

    @lru_cache(64)
    def cosine(text: str) -> float:
        return query.word_match(terms(text)) ** 2

    return lambda link: 2 * cosine(link.page.text) + 2 * cosine(link.anchor) + cosine(link.url) + cosine(link.context)


def _informed(task: Task, _: Query) -> Rule:
    """Knows every label and every next page's links. It looks no further, so it is not quite an upper bound."""
    return lambda link: (link.url in task.wanted) + len(task.snapshot.targets(link.url) & task.wanted) / 1000


STANDARD = {
    contender.name: contender
    for contender in (
        Contender("random", make_rule=_random),
        Contender("breadth", "breadth"),
        Contender("url", make_rule=_url_keywords),
        Contender("keyword", make_rule=_keywords),
        Contender("greedy", "greedy"),
        Contender("mdp", "mdp"),
        Contender("default"),
        Contender("informed", make_rule=_informed),
    )
}
ABLATIONS = [
    *(Contender(f"without {source}", without=[source]) for source in (*SOURCES, "trust")),
    Contender("without either model", without=["pretrained", "adapted"]),
]


def line_up(choices: Iterable[str | Rule]) -> dict[str, Contender]:
    """By name. Different functions of one name are numbered."""
    contenders: dict[str, Contender] = {}
    for one in map(_contender, dict.fromkeys(choices)):
        if one not in contenders.values():
            names = (one.name if number == 1 else f"{one.name} {number}" for number in count(1))
            name = next(name for name in names if name not in contenders)
            contenders[name] = replace(one, name=name)
    return contenders


def _contender(choice: str | Rule) -> Contender:
    """From a standard name, `FILE.py:FUNCTION`, or a function."""
    if callable(choice):
        return _own(getattr(choice, "__name__", type(choice).__name__), choice)
    if choice.lower() in STANDARD:
        return STANDARD[choice.lower()]
    file, _, name = choice.rpartition(":")
    if not file.lower().endswith(".py"):
        raise SettingsError(
            f"There is no policy '{choice}'. Choose from {', '.join(STANDARD)}, or give FILE.py:FUNCTION."
        )
    return _own(name if name not in STANDARD else choice, load_function(choice))


def _own(name: str, function: Rule) -> Contender:
    return Contender(name, make_rule=lambda *_: naming_failures(function, name))
