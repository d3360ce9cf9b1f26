"""`compiled`, which has numba compile an inner loop. The loop then runs without the interpreter lock."""

import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from linkscent.core.data_paths import cache_folder

F = TypeVar("F", bound=Callable[..., Any])

_loading = threading.Lock()


def compiled(*, fastmath: bool) -> Callable[[F], F]:
    """The function is compiled, or loaded from the cache, when it is first called. It can't call another such."""

    def decorate(function: F) -> F:
        @wraps(function)
        def call(*arguments: object) -> Any:
            with _loading:
                kernel = _load(function, fastmath)
            return kernel(*arguments)

        return cast(F, call)

    return decorate


@cache
def _load(function: Callable[..., Any], fastmath: bool) -> Any:
    """With nowhere to cache it, each process compiles it again."""
    import numba  # it loads slowly, and many commands call no kernel

    config: Any = numba.config
    previous = config.CACHE_DIR
    chosen = [Path(previous, "linkscent").absolute()] if previous else []
    folder = cache_folder(*chosen, Path(__file__).with_name("__pycache__") / "numba")
    # numba has no option for the folder, but reads this setting as it decorates. The program's own is put back.
    config.CACHE_DIR = str(folder or "")
    try:
        return numba.njit(nogil=True, fastmath=fastmath, cache=bool(folder), error_model="numpy")(function)
    finally:
        config.CACHE_DIR = previous
