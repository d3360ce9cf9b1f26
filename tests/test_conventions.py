"""Conventions that keep the source easy to find one's way in, and the API reference complete."""

import ast
import inspect
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

from linkscent import api

TESTS = Path(__file__).parent
SOURCE = TESTS.parent / "spider" / "linkscent"
FOLDERS_WITHOUT_A_PACKAGE = {"released"}  # files that earlier releases stored


@cache
def classes():
    """Every class statement in the source, with its module's name."""
    return [
        (".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"), node)
        for path in sorted(SOURCE.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    ]


def public_objects():
    """Each name in the API, the contents of its modules, and the methods and properties of its classes."""
    objects = {name: getattr(api, name) for name in api.__all__}
    for name, value in list(objects.items()):
        if inspect.ismodule(value):
            objects |= {
                f"{name}.{member}": function
                for member, function in inspect.getmembers(value, callable)
                if not member.startswith("_") and getattr(function, "__module__", None) == value.__name__
            }
        elif inspect.isclass(value):
            objects |= {f"{name}.{member}": function for member, function in public_methods(value).items()}
    return objects


def public_methods(cls):
    """The functions behind a class's methods and properties, including those inherited from our own classes."""
    functions = {}
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            if isinstance(member, property):
                member = member.fget
            elif isinstance(member, cached_property):
                member = member.func
            function = inspect.unwrap(member)
            if not name.startswith("_") and inspect.isfunction(function) and base.__module__.startswith("linkscent"):
                functions[name] = function
    return functions


def own_docstring(value):
    """A class's is read from the source, since dataclasses and named tuples generate a `__doc__`."""
    if not inspect.isclass(value):
        return value.__doc__
    [node] = (node for module, node in classes() if (module, node.name) == (value.__module__, value.__name__))
    return ast.get_docstring(node)


def test_no_two_classes_share_a_name():
    modules = defaultdict(list)
    for module, node in classes():
        modules[node.name.lstrip("_")].append(module)
    assert "Crawl" in modules
    assert {name: found for name, found in modules.items() if len(found) > 1} == {}


def test_everything_public_has_a_docstring_of_its_own():
    objects = public_objects()
    assert {"crawl", "Crawl", "Crawl.stop", "Draft.read"} <= objects.keys()
    assert [name for name, value in objects.items() if not own_docstring(value)] == []


def test_public_functions_name_each_keyword():
    functions = {name: value.__init__ if inspect.isclass(value) else value for name, value in public_objects().items()}
    signatures = {
        name: inspect.signature(function)
        for name, function in functions.items()
        if inspect.isfunction(function) and function.__module__.startswith("linkscent")
    }
    assert {"crawl", "Collection", "Collection.search"} <= signatures.keys()
    assert [
        name
        for name, signature in signatures.items()
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    ] == []


def test_each_folder_of_tests_matches_a_package():
    folders = {path.parent.relative_to(TESTS).as_posix() for path in TESTS.glob("*/**/test_*.py")}
    packages = {path.parent.relative_to(SOURCE).as_posix() for path in SOURCE.glob("*/**/__init__.py")}
    assert folders - packages == FOLDERS_WITHOUT_A_PACKAGE
