"""Loads a function that the user names as FILE.py:NAME."""

import runpy
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from linkscent.core.errors import LinkscentError, SettingsError


def load_function(reference: str) -> Callable[[Any], Any]:
    """It takes one argument, which has a `url`."""
    file, _, name = reference.rpartition(":")
    if not file.lower().endswith(".py") or not name:
        raise SettingsError(f"'{reference}' doesn't name a function. Write it like FILE.py:NAME.")
    if not Path(file).is_file():
        raise SettingsError(f"There is no file {file}.")
    sys.path.append(str(Path(file).resolve().parent))  # for the modules beside it
    try:
        function = runpy.run_path(file).get(name)
    except Exception as error:
        raise SettingsError(f"{file} failed with {type(error).__name__}: {error}") from error
    if not callable(function):
        raise SettingsError(f"{file} has no function '{name}'.")
    return naming_failures(function, name)


def naming_failures(function: Callable[[Any], Any], name: str) -> Callable[[Any], Any]:
    """The function, with any error of its own turned into one that says where it happened."""

    @wraps(function)
    def call(argument: Any) -> Any:
        try:
            return function(argument)
        except LinkscentError:
            raise
        except Exception as error:
            raise SettingsError(f"{name} failed on {argument.url} with {type(error).__name__}: {error}") from error

    return call
