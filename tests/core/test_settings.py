import pytest

from linkscent.api import SettingsError
from linkscent.core.data_paths import bundled
from linkscent.core.settings import CrawlSettings, crawl_settings, fit_settings


def test_options_beat_the_file_and_paths_start_from_it(tmp_path):
    path = tmp_path / "job.toml"
    text = '\ufeff[Crawl]\r\nphrase = "owls"\r\nseeds = "a.example"\r\nMax-Pages = 7\r\ndelay = 3\r\nmodel = "m"\r\n'
    path.write_bytes(f"{text}\r\n[fit]\r\nalpha = 0.2\r\n".encode())
    settings = crawl_settings(path, {"delay": 0, "phrase": None})
    assert settings == CrawlSettings(
        phrase="owls", seeds=["https://a.example/"], max_pages=7, delay=0, model=tmp_path / "m"
    )
    assert fit_settings(path, {}).alpha == 0.2


@pytest.mark.parametrize("preset", sorted(bundled("configs").glob("*.toml")), ids=lambda path: path.stem)
def test_every_preset_loads_by_name_and_changes_something(preset):
    assert crawl_settings(preset.stem, {}) != CrawlSettings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"[crawl]\nmax_page = 3", "crawl.max-page: there is no such setting"),
        (b"delay = 3", r"under a \[crawl\]"),
        (b"[crawl]\ndelay = -1", "delay: input should be greater"),
        (b"[crawl]\ndelay = nan", "finite"),
        (b"[crawl", "not valid TOML"),
        ("[crawl]".encode("utf-16"), "not UTF-8"),
        (b'[crawl]\ncontact = "a\\r\\nCookie: b"', "one line"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "bad.toml").write_bytes(text)
    with pytest.raises(SettingsError, match=message):
        crawl_settings(tmp_path / "bad.toml", {})


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(SettingsError, match="gentle"):
        crawl_settings("gentel", {})
