import errno
import os

import pytest

from linkscent.api import Draft, DraftError, SettingsError, add_links
from linkscent.linker.formats import FORMATS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_html_with_no_name_is_recognised(encoding):
    assert Draft.decode("<!-- saved -->\n<!DOCTYPE html><p>a".encode(encoding)).format is FORMATS["html"]
    assert Draft.decode("<!-- saved -->\n<header>a</header>\n\n# b".encode(encoding)).format is FORMATS["markdown"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_saving_keeps_the_encoding_the_line_ends_and_the_mode(linker, tmp_path, encoding, newline):
    path = tmp_path / "a.md"
    template = "The naïve “waiter” in the café  \n\n\tcode\n\nsaw a {}".replace("\n", newline)
    path.write_bytes(template.format("barn owl").encode(encoding))
    path.chmod(0o640)
    (tmp_path / "alias.md").symlink_to(path)
    draft = Draft.read(tmp_path / "alias.md")
    [owl] = linker.suggest(draft)
    draft.save(add_links(draft, [owl]))
    assert path.read_bytes() == template.format(f"[barn owl]({owl.href})").encode(encoding)
    assert (path.stat().st_mode & 0o777, sorted(entry.name for entry in tmp_path.iterdir())) == (
        0o640,
        ["a.md", "alias.md"],
    )


@pytest.mark.skipif(os.name != "posix", reason="needs file owners")
def test_saving_keeps_the_owner_and_moves_the_time_on(tmp_path):
    path = tmp_path / "a.md"
    path.write_text("old")
    owner = (1, 1) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    os.chown(path, *owner)
    os.utime(path, (0, 0))
    Draft.read(path).save("new")
    assert (path.stat().st_uid, path.stat().st_gid) == owner
    assert path.stat().st_mtime > 0


@pytest.fixture
def hard_linked(tmp_path):
    (tmp_path / "a.md").write_text("old text")
    (tmp_path / "b.md").hardlink_to(tmp_path / "a.md")
    return Draft.read(tmp_path / "a.md")


def test_an_unknown_format_is_named(tmp_path):
    (tmp_path / "a.md").write_text("text")
    for make, source in ((Draft, "text"), (Draft.decode, b"text"), (Draft.read, tmp_path / "a.md")):
        with pytest.raises(SettingsError, match=r"no format 'md'\. Choose from markdown, indented, text, mdx, html"):
            make(source, format="md")


def texts_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("text", ["new", "new and longer"])
def test_saving_keeps_hard_links_together(hard_linked, tmp_path, text):
    hard_linked.save(text)
    assert texts_in(tmp_path) == {"a.md": text, "b.md": text}
    assert (tmp_path / "a.md").samefile(tmp_path / "b.md")


@pytest.mark.parametrize("room", [4, 12], ids=["for no copy", "for the copy alone"])
def test_a_hard_linked_file_keeps_its_text_when_there_is_no_room(hard_linked, tmp_path, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(DraftError, match="Can't save"):
            hard_linked.save("new and far longer")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert texts_in(tmp_path) == {"a.md": "old text", "b.md": "old text"}


def test_the_copy_of_a_hard_linked_file_outlasts_a_failing_disk(hard_linked, tmp_path, monkeypatch):
    def fsync(descriptor):
        if os.fstat(descriptor).st_ino == hard_linked.path.stat().st_ino:
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fsync)
    for message in ("Its text is safe in", "once interrupted"):
        with pytest.raises(DraftError, match=message):
            hard_linked.save("new")
        assert texts_in(tmp_path)["a.md.linkscent-backup"] == "old text"


def test_a_hard_linked_file_edited_meanwhile_is_not_overwritten(hard_linked, tmp_path):
    (tmp_path / "b.md").write_text("newer")
    with pytest.raises(DraftError, match="changed while"):
        hard_linked.save("linked")
    assert texts_in(tmp_path) == {"a.md": "newer", "b.md": "newer"}


def test_a_file_edited_meanwhile_is_not_overwritten(tmp_path):
    (tmp_path / "a.md").write_text("old")
    draft = Draft.read(tmp_path / "a.md")
    (tmp_path / "a.md").write_text("newer")
    with pytest.raises(DraftError, match="changed while"):
        draft.save("linked")
    assert (tmp_path / "a.md").read_text() == "newer"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"\x89PNG\r\n\x1a\n\0", "binary"),
        (b"\xef\xbb\xbfcaf\xe9", "not valid utf-8"),
        (b"x" * 2**25, "16 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_are_named(body, cause):
    with pytest.raises(DraftError, match=f"a.md is .*{cause}"):
        Draft.decode(body, "a.md")


@pytest.mark.parametrize(
    ("template", "format"),
    [
        ('<html><meta charset="iso-8859-1"><p>The “café” has a {}.</p>', "html"),
        ('<meta charset="shift_jis"><p>The café has a {}.</p>\n', "html"),
        ("<!--StartFragment--><div>\n    <p>We saw\n\n    a {} there.</p>\n</div><!--EndFragment-->", "html"),
        ('<span class="x">We saw a {} there.</span><br>', "html"),
        ('<div align="center">Notes</div>\n\n# Birds\n\nWe saw a {}.\n\n<div>End</div>', "markdown"),
        ("<https://a.example> says that we saw a {} near <b>here</b>", "markdown"),
        ("    We saw a {}\n    in the evening.\n\n    It flew off.\n", "indented"),
        ("Monday\r\n\r\n\tWe saw a {} in the evening.\r\n\r\n\t“It flew off!”\r\n", "indented"),
        ("Count each {}:\n\n    for barn_owl in owls:\n        print('a barn owl.')\n", "markdown"),
        ("- We saw a {}.\n\n    It flew off over the fields and far away.\n", "markdown"),
    ],
)
def test_pasted_text_is_recognised_and_only_gains_its_link(linker, template, format):
    draft = Draft.from_text(template.format("barn owl"))
    [owl] = linker.suggest(draft, threshold=0.2)
    assert draft.format is FORMATS[format]
    assert add_links(draft, [owl]) == template.format("barn owl".join(draft.format.link_markup(owl.href)))
