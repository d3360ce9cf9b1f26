import asyncio
import os
import tempfile
from functools import partial

import pytest
from hypothesis import settings

from helpers import Server, finish
from linkscent.api import load_model
from linkscent.crawl import backoff

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def real_environment():
    """Hides the model hub and its cache from every test. The encoder's own tests ask for what was there."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as empty, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_CACHE", empty)
        yield before


@pytest.fixture(scope="session")
def model():
    return asyncio.run(load_model())


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.db"


@pytest.fixture
def run(db, model):
    return partial(finish, db=db, model=model)


@pytest.fixture
def serve():
    servers = []

    def start(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def impatient(monkeypatch):
    """Backing off at a fortieth of the real time scale."""
    monkeypatch.setattr(backoff, "FIRST_BACKOFF_SECONDS", backoff.FIRST_BACKOFF_SECONDS / 40)
    monkeypatch.setattr(backoff, "PATIENCE_SECONDS", backoff.PATIENCE_SECONDS / 40)
