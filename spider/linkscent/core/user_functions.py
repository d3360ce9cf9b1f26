"""Loads a function that the user names as FILE.py:NAME, and reports where it fails."""

import inspect
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from linkscent.core.errors import LinkscentError, SettingsError


def load_function(reference: str) -> Callable[[Any], Any]:
    """It takes one argument, which has a `url`."""
    file, _, name = reference.rpartition(":")
    if not file.lower().endswith(".py") or not name:
        raise SettingsError(f"'{reference}' doesn't name a function. Write it like FILE.py:NAME.")
    module = _run_file(file)
    if not callable(function := getattr(module, name, None)):
        own = [key for key, it in inspect.getmembers(module, inspect.isfunction) if it.__module__ == module.__name__]
        raise SettingsError(f"{file} has no function '{name}'." + (f" It has {', '.join(own)}." if own else ""))
    return naming_failures(function, name)


def _run_file(file: str) -> ModuleType:
    path = Path(file).expanduser()
    if not path.is_file():
        raise SettingsError(f"There is no file {file}.")
    if b"\0" in (source := path.read_bytes()):
        raise SettingsError(f"{file} isn't in an encoding that Python reads. Save it as UTF-8.")
    sys.path.append(str(path.resolve().parent))  # for the modules beside it; last, so that none replaces one of ours
    # Registered, so that its classes can be pickled. The prefix keeps it from replacing a module of the same name.
    module = ModuleType(f"user_{path.stem.replace('.', '_')}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise SettingsError(f"{file} failed with {_describe(error)}") from error
    return module


def check_not_async(function: object, name: str) -> None:
    if inspect.iscoroutinefunction(function):
        raise SettingsError(f"{name} is an async function. Define it with a plain `def`.")


def naming_failures(function: Callable[[Any], Any], name: str) -> Callable[[Any], Any]:
    """The function, with any error of its own turned into one that says where it happened."""
    check_not_async(function, name)

    @wraps(function)
    def call(argument: Any) -> Any:
        try:
            return function(argument)
        except LinkscentError:
            raise
        except (Exception, SystemExit) as error:
            raise SettingsError(f"{name} failed on {argument.url} with {_describe(error)}") from error

    return call


def _describe(error: BaseException) -> str:
    """With the last line that ran in the user's file, whose frame comes right after ours."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [f" ({Path(it.filename).name}, line {it.lineno})" for it in frames if it.filename == frames[0].filename]
    return f"{type(error).__name__}: {error}{own[-1] if own else ''}"
