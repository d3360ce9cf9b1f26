import pytest

from helpers import fan, site
from linkscent.api import SourceError
from linkscent.parse.tables import read_labels, read_seeds

SEEDS = ["https://a.example/x,y#z", "b.example"]
PAGES = {"a/1.html", "a/2,b.html", "b/3.html"}
EXPECTED = {"a/1.html": ["café", "birds"], "a/2,b.html": ["trains"]}
CLEAN = 'a/1.html,café\n"a/2,b.html",trains\na/1.html,birds\n'


def read(tmp_path, content):
    (tmp_path / "labels").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labels(tmp_path / "labels", lambda cell: cell if cell in PAGES else None)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        f"My labels, from May\n\nURL,Label\n{CLEAN},\n\n",
        "sep=;\nPage;Class\na/1.html; café\na/2,b.html;trains\na/1.html;birds",
        "café\ta/1.html\ntrains\ta/2,b.html\nbirds\ta/1.html\n",
        'id,topic,url\n1,café,a/1.html\n2,trains,"a/2,b.html"\n3,birds,a/1.html\n',
    ],
)
def test_label_files_as_people_save_them_read_alike(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "No row"),
        ("a/1.html\nb/3.html\n", "No row"),
        (f"a/9.html,birds\n{CLEAN}", "line 1: there is no page 'a/9.html'"),
        (f"{CLEAN}a/9.html,birds", "line 4: there is no page"),
        ("a/1.html,birds,yes\n", "several columns"),
        ("a/1.html,\n", "has no labels"),
        (b"PK\3\4\0\0", "not a text file"),
    ],
)
def test_a_bad_label_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(SourceError, match=cause):
        read(tmp_path, content)


def read_titled(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text)
    return read_labels(path, lambda name: name if name.lower() in ("one", "two", "url", "news") else None)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("url,label\none,news\ntwo,news\n", "news"),
        ("label,title\nnews,one\nnews,two\n", "news"),
        ("label,url\n#x,one\n# a note\n#x,two\n", "#x"),
        ('one,caf\u00e9 x\ntwo,"cafe\u0301\t\x1b[1m\uff58"\n', "caf\u00e9 x"),
    ],
)
def test_titles_and_labels_that_look_like_something_else(tmp_path, text, label):
    assert read_titled(tmp_path, text) == {"one": [label], "two": [label]}


@pytest.mark.parametrize(
    ("text", "message"),
    [("title,label\nNo such,x\none,x", "line 2: there is no page"), ("url,label\none,x,y", "more cells")],
)
def test_no_row_or_label_under_a_header_is_passed_over(tmp_path, text, message):
    with pytest.raises(SourceError, match=message):
        read_titled(tmp_path, text)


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
def test_seed_files_as_people_save_them(tmp_path, layout, encoding):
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
def test_an_unclear_seed_file_is_refused(tmp_path, text, cause):
    (tmp_path / "seeds").write_text(text)
    with pytest.raises(SourceError, match=cause):
        read_seeds(tmp_path / "seeds")


def test_a_files_seeds_join_the_others(run, tmp_path):
    (tmp_path / "seeds").write_text("a.example/0\na.example/1")
    web = site(fan(3))
    run(seeds="a.example/1", seeds_file=tmp_path / "seeds", transport=web, max_depth=0)
    assert web.requests == ["https://a.example/1", "https://a.example/0"]
