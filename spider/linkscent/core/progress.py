"""How long jobs report to whoever shows their progress."""

from collections.abc import Callable

# The stage's name, the steps done, and the steps there will be if that is known.
OnProgress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """Shows nothing."""
