import asyncio
import gc
import os
import shutil
import signal
import tempfile
from functools import partial

import pytest
from hypothesis import settings

import postgres_server
from helpers import Server, finish
from linkscent.api import load_model
from linkscent.crawl import politeness

# A shell ignores Ctrl-C in its background jobs, and the crawls that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """As the command line does, since idle threads spin and pages make many objects."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # for the workers, which start later
    gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def real_environment():
    """Hides the model hub and its cache from every test. The encoder's own tests ask for what was there."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as empty, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_CACHE", empty)
        patch.setenv("XDG_CACHE_HOME", empty)
        yield before


@pytest.fixture(scope="session")
def model():
    return asyncio.run(load_model())


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.db"


def needs(program, found):
    """In CI, a test that lacks its program fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


@pytest.fixture(scope="session")
def postgres():
    needs("PostgreSQL", postgres_server.PROGRAMS)
    with postgres_server.Postgres(durable=False) as server:
        yield server


@pytest.fixture
def server_db(postgres):
    return postgres.new_database()


@pytest.fixture(params=["db", "server_db"], ids=["sqlite", "postgresql"])
def any_db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def chromium():
    needs(
        "Chromium",
        program := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None),
    )
    return program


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
    monkeypatch.setattr(politeness, "FIRST_BACKOFF_SECONDS", politeness.FIRST_BACKOFF_SECONDS / 40)
    monkeypatch.setattr(politeness, "PATIENCE_SECONDS", politeness.PATIENCE_SECONDS / 40)
