"""The parts that most tools share in making ids from headings."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator


def only(text: str, categories: tuple[str, ...], others: str = "") -> str:
    """The characters that are among `others`, or whose Unicode category starts with one of these."""
    return "".join(char for char in text if char in others or unicodedata.category(char).startswith(categories))


def lower_each(text: str) -> str:
    """Lower case as Go and Ruby make it, where a final sigma is like any other."""
    return "".join(map(str.lower, text))


def github_slug(text: str) -> str:
    return only(text.lower(), ("L", "M", "Nd", "Nl", "Pc"), "- ").replace(" ", "-")


def unique_ids(slugs: Iterable[str], taken: Iterable[str] = (), separator: str = "-") -> Iterator[str]:
    """A slug that is taken gets the first number that makes it free."""
    used, repeats = set(taken), Counter[str]()
    for slug in slugs:
        unique = slug
        while unique in used:
            repeats[slug] += 1
            unique = f"{slug}{separator}{repeats[slug]}"
        used.add(unique)
        yield unique
