import asyncio
import compileall
import gc
import os
import shutil
import signal
import tempfile
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

import linkscent
import postgres_server
from helpers import CRAWL_OPTIONS, Server, finish
from linkscent.api import load_model
from linkscent.core.errors import EncoderError
from linkscent.crawl import politeness
from linkscent.text.encoder import default_folder, snapshot_folder

# A shell ignores Ctrl-C in its background jobs, and the crawls that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # As the command line does, since idle threads spin and pages make many objects.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # for the workers, which start later
    gc.set_threshold(100_000)
    if not hasattr(config, "workerinput"):
        # Where PYTHONDONTWRITEBYTECODE is set, every child process would compile the package again.
        compileall.compile_dir(Path(linkscent.__file__).parent, quiet=2)


def pytest_collection_finish():
    gc.freeze()  # so that no later collection goes through all the modules again


@pytest.fixture(scope="session", autouse=True)
def encoder_error():
    """Gives the tests a private cache that holds the default encoder, and hides the model hub and any proxy.

    The encoder is downloaded once, into the user's own cache. If that fails, this is the reason, and `finish`
    crawls without an encoder.
    """
    try:
        downloaded, error = asyncio.run(default_folder()), None
    except EncoderError as failure:
        downloaded, error = None, str(failure)
    with tempfile.TemporaryDirectory() as cache, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_CACHE", cache)
        patch.setenv("XDG_CACHE_HOME", cache)
        if downloaded:
            shutil.copytree(downloaded, snapshot_folder())
        else:
            patch.setitem(CRAWL_OPTIONS, "encoder", False)
        yield error


@pytest.fixture(scope="session")
def encoder_folder(encoder_error):
    """For a test that is meaningless without the default encoder."""
    if encoder_error:
        skip_unless_ci(encoder_error)
    return snapshot_folder()


@pytest.fixture(scope="session")
def model():
    return asyncio.run(load_model())


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.db"


def skip_unless_ci(reason):
    """In CI, a test that lacks what it needs fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def needs(program, found):
    if not found:
        skip_unless_ci(f"{program} is not installed")


@pytest.fixture
def needs_program():
    return needs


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
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    needs("Chromium", program)
    return program


@pytest.fixture(scope="session")
def packages():
    """The npm packages that the tests build sites with."""
    if not ((folder := Path(__file__).parent / "sites" / "node_modules") / "@mdx-js").is_dir():
        skip_unless_ci("docsify, React and MDX are not installed: run `npm install --prefix tests/sites`")
    return folder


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
