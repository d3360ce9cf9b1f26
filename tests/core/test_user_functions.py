import json
import sys
from types import SimpleNamespace

import pytest

from linkscent.core.errors import SettingsError
from linkscent.core.user_functions import load_function

PAGE = SimpleNamespace(url="https://a.example/")


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("HOME", str(tmp_path))

    def load(source, encoding="utf-8", file="mine.py"):
        (tmp_path / file).write_bytes(source.encode(encoding))
        return load_function(f"~/{file}:f")

    return load


def test_the_file_is_a_module_that_replaces_no_other(load):
    source = "import pickle\r\nclass C: x = 'é'\r\ndef f(_): return pickle.loads(pickle.dumps(C())).x, __file__\r\n"
    value, file = load(source, "utf-8-sig", "json.py")(PAGE)
    assert (value, file.rpartition("/")[2]) == ("é", "json.py")
    assert sys.modules["json"] is json


def test_an_edit_takes_effect_at_once(load):
    assert [load(f"f = lambda _: {number}")(PAGE) for number in (1, 2)] == [1, 2]


@pytest.mark.parametrize(
    ("source", "encoding", "cause"),
    [
        ("import json\ndef f(_):\n  json.loads('')", "utf-8", r"a.example/ with JSONDecodeError.*\(mine.py, line 3\)"),
        ("def f(_): raise SystemExit(0)", "utf-8", "f failed on https://a.example/ with SystemExit"),
        ("raise SystemExit(0)", "utf-8", "mine.py failed with SystemExit"),
        ("def f(:", "utf-8", r"SyntaxError.*\(mine.py, line 1\)$"),
        ("async def f(_): pass", "utf-8", "f is an async function"),
        ("from json import loads\ndef g(_): pass", "utf-8", "no function 'f'. It has g.$"),
        ("def f(_): pass", "utf-16", "Save it as UTF-8"),
    ],
)
def test_a_fault_is_named(load, source, encoding, cause):
    with pytest.raises(SettingsError, match=cause):
        load(source, encoding)(PAGE)
