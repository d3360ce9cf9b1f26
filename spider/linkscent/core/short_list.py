"""A list that prints briefly."""

from typing import TypeVar

T = TypeVar("T")

MAX_SHOWN = 10


class ShortList(list[T]):
    """A list that shows only its first few items, so that it doesn't flood a notebook."""

    def __repr__(self) -> str:
        rest = [f"...and {len(self) - MAX_SHOWN:,} more"] if len(self) > MAX_SHOWN else []
        return "[" + ",\n ".join([*map(repr, self[:MAX_SHOWN]), *rest]) + "]"
