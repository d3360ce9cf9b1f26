import pytest

from linkscent.core.errors import SettingsError
from linkscent.corpus.page_names import PageNames

A = "https://a.example"
NAMES = PageNames({f"{A}/owl.html": "Barn owl", f"{A}/js": "Node.js", f"{A}/1": "Twin", f"{A}/2": "Twin"}, {})


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("barn OWL", f"{A}/owl.html"),
        ("Node.js", f"{A}/js"),
        ("a.example/owl", f"{A}/owl.html"),
        (f"{A}/owl", f"{A}/owl"),
        ("a.example/queued", "a.example/queued"),
    ],
)
def test_a_name_gives_its_stored_page_or_else_stands_for_a_url(name, url):
    assert NAMES.url_or_itself(name) == url


@pytest.mark.parametrize(
    ("name", "message"),
    [("Snowy owl", "no stored page 'Snowy owl'"), ("Hawk", "no stored page 'Hawk'"), ("Twin", "2 pages have")],
)
def test_what_can_only_be_a_title_must_name_one_page(name, message):
    with pytest.raises(SettingsError, match=message):
        NAMES.url_or_itself(name)
