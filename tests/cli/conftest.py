import pytest


@pytest.fixture
def in_an_empty_folder(tmp_path, monkeypatch):
    """For commands that use the default database, or must leave nothing behind."""
    monkeypatch.chdir(tmp_path)
