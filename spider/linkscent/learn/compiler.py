"""Compiles inner loops with numba, and caches the machine code where there is a safe place for it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from linkscent.core.caches import cache_folder

F = TypeVar("F", bound=Callable[..., Any])

_config: Any = numba.config


@cache
def _folder() -> Path | None:
    chosen = [Path(_config.CACHE_DIR, "linkscent").absolute()] if _config.CACHE_DIR else []
    return cache_folder(*chosen, Path(__file__).with_name("__pycache__") / "numba")


def compiled(*, fastmath: bool) -> Callable[[F], F]:
    """The function releases the interpreter lock. With nowhere to cache it, each process compiles it again."""

    def decorate(function: F) -> F:
        # numba has no option for the folder, but reads this setting as it decorates. The program's own is put back.
        folder, theirs = _folder(), _config.CACHE_DIR
        _config.CACHE_DIR = str(folder or "")
        try:
            return cast(F, numba.njit(nogil=True, fastmath=fastmath, cache=bool(folder), error_model="numpy")(function))
        finally:
            _config.CACHE_DIR = theirs

    return decorate
