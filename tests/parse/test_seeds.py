import pytest

from helpers import fan, site
from linkscent.api import SourceError
from linkscent.parse.tables import read_seeds

SEEDS = ["https://a.example/x,y#z", "b.example"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "layout",
    [
        "{}\n{}",
        "Sites about owls\r\n\r\n  {}  # the best\r\n# old.example\r\n{}\r\n",
        'URL,\n"{}",\n,\n{},\n',
        'My sites\nName;URL;Note\nA;{};"x; y"\n;;\nB;{};\n',
        "url\tnote\n{}\tsee c.example\n{}\n",
    ],
)
def test_files_as_people_save_them(tmp_path, layout, encoding):
    (tmp_path / "seeds").write_bytes(layout.format(*SEEDS).encode(encoding))
    assert read_seeds(tmp_path / "seeds") == SEEDS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no URLs"),
        ("a.example\nnot a URL", "line 2"),
        ("a.example b.example", "line 1"),
        ("https://a.example/,https://b.example/", "line 1"),
        ("https://a.example/\tOwls", "line 1"),
        ("htps://a.example\nb.example", "line 1"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, cause):
    (tmp_path / "seeds").write_text(text)
    with pytest.raises(SourceError, match=cause):
        read_seeds(tmp_path / "seeds")


def test_its_seeds_join_the_others(run, tmp_path):
    (tmp_path / "seeds").write_text("a.example/0\na.example/1")
    web = site(fan(3))
    run(seeds="a.example/1", seeds_file=tmp_path / "seeds", transport=web, max_depth=0)
    assert web.requests == ["https://a.example/1", "https://a.example/0"]
