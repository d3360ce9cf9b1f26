import pytest

from helpers import indexed, write_notes
from linkscent.api import Draft, add_links


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    return write_notes(tmp_path_factory.mktemp("vault"))


@pytest.fixture(scope="session")
def linker(vault, tmp_path_factory):
    return indexed(vault, tmp_path_factory.mktemp("db") / "notes.db")


@pytest.fixture(scope="session")
def link(linker, vault):
    """Links a text as if it were a new file at the top of the vault."""

    def run(text, html=False, wiki_links=False, **options):
        draft = Draft(text, html, path=vault / "draft.md")
        return add_links(draft, linker.suggest(draft, **options), wiki_links=wiki_links)

    return run
