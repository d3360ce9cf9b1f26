import asyncio
import os
import sys

import pytest

from helpers import fan, invoke, library, query, site, store_pages, stored
from linkscent.api import Collection, LinkscentError, StoreError, copy_database, give_feedback, read_pages
from linkscent.cli.terminal import echo
from linkscent.store import Store, schema
from linkscent.store.copy import _tables
from postgres_server import PASSWORD, PGBOUNCER


def contents(db):
    return {table: sorted(query(db, f"SELECT * FROM {table}"), key=repr) for table in _tables()}


def test_a_copy_there_and_back_is_whole_and_can_go_on(run, db, server_db, tmp_path):
    web, back = site(fan(9)), tmp_path / "back.db"
    run(transport=web, max_pages=4)
    asyncio.run(give_feedback(db, "good", "a.example/"))
    assert asyncio.run(copy_database(db, server_db))["pages"] == 4
    asyncio.run(copy_database(server_db, back))
    assert contents(back) == contents(db)
    ours = {name for (name,) in query(db, "SELECT name FROM sqlite_master WHERE type = 'table'")} - {"sqlite_sequence"}
    assert {name for name in ours if not name.startswith("page_words")} == set(_tables())
    with pytest.raises(StoreError, match="not empty"):
        asyncio.run(copy_database(db, server_db))
    assert asyncio.run(give_feedback(server_db, "lift", "a.example/"))[0].number == 2
    run(db=server_db, transport=web)
    assert len(web.requests) == len(set(web.requests)) == 10


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("postgresql://tester:wrong-PASSWORD@SERVER/postgres", "authentication failed"),
        ("postgresql://tester@SERVER/none?password=PASSWORD", 'database "none" does not exist'),
        ("postgresql://tester:PASSWORD@SERVER/postgres", "There is no database at postgresql://tester@127"),
        ("postgresql://tester:a@PASSWORD@SERVER/postgres", "write @ as %40"),
        ("postgresql://tester:12/PASSWORD@SERVER/postgres", "/ as %2F"),
        ("postgresql://tester:PASSWORD/postgres", "USER:PASSWORD@HOST"),
        ("postgresql://tester:%zzPASSWORD@SERVER/postgres", "% as %25"),
        ("postgresql:/tester:PASSWORD@SERVER/postgres", "Write a server's address"),
        ("mysql://tester:PASSWORD@SERVER/postgres", "'mysql' is neither"),
        ("host=127.0.0.1 password=PASSWORD", "Write a server's address"),
    ],
)
def test_a_wrong_address_is_named_without_its_password(postgres, address, message):
    with pytest.raises(LinkscentError, match=message) as caught:
        asyncio.run(read_pages(address.replace("PASSWORD", PASSWORD).replace("SERVER", f"127.0.0.1:{postgres.port}")))
    assert PASSWORD not in str(caught.value)


def test_the_command_line_never_shows_the_password(server_db):
    done = invoke("crawl", "planets", "--mock", "demo", "--no-encoder", "--max-pages", 2, "--db", server_db)
    assert "export --db 'postgresql://tester@127" in done.stderr
    assert PASSWORD not in done.output


def test_an_address_that_is_given_for_a_file_is_shown_without_its_password(capsys):
    echo(f"No file postgresql:/me:{PASSWORD}@db/x or postgresql://db/x?password={PASSWORD}&y.")
    assert capsys.readouterr().err == "No file postgresql:/me:***@db/x or postgresql://db/x?password=***&y.\n"


def test_another_programs_tables_are_left_alone(run, server_db):
    query(server_db, "CREATE TABLE pages (mine TEXT)")
    with pytest.raises(StoreError, match="not a linkscent database"):
        run(db=server_db)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "linkscent.store.postgres", None)
    with pytest.raises(StoreError, match=r"\[postgres\]"):
        asyncio.run(read_pages("postgresql://127.0.0.1/none"))


def searched(db):
    return [hit.url for hit in asyncio.run(Collection(db).search("owl"))]


@pytest.fixture
def pooler(postgres):
    if not PGBOUNCER:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed")
    return postgres.pooler


@pytest.mark.parametrize("size", [1, 5])
def test_a_crawl_works_through_a_pool_of_sessions(run, server_db, pooler, size):
    with pooler(server_db, pool_mode="session", default_pool_size=size) as pooled:
        run(db=pooled, transport=site(fan(4)))
    assert len(stored(server_db)) == 5


@pytest.mark.parametrize("settings", [{}, {"default_pool_size": 1}, {"server_round_robin": 1}])
def test_a_pool_of_transactions_can_be_read_and_a_writer_is_told_why_not(run, db, server_db, pooler, settings):
    store_pages(server_db, library(4))
    with pooler(server_db, pool_mode="transaction", **settings) as pooled:
        with pytest.raises(StoreError, match=r"transaction mode.*pool_mode to session"):
            run(db=pooled, transport=(web := site(fan(4))))
        assert not web.requests
        assert searched(pooled) == searched(server_db) != []
        assert asyncio.run(copy_database(pooled, db))["pages"] == 12
        assert asyncio.run(give_feedback(pooled, "good", "a.example/birds/1"))[0].number == 1
        ours = "locktype = 'advisory' AND classid = hashtext('linkscent ' || current_schema())::oid"
        assert query(server_db, f"SELECT count(*) FROM pg_locks WHERE {ours}") == [(0,)]
        assert query(pooled, "SELECT count(*) FROM pg_prepared_statements") == [(0,)]


@pytest.fixture
def readers_db(server_db):
    """The same database, for a role that may only read."""
    store_pages(server_db, library(4))
    name = server_db.rpartition("%3D")[2]
    grants = f"GRANT USAGE ON SCHEMA {name} TO {name}; GRANT SELECT ON ALL TABLES IN SCHEMA {name} TO {name}"
    query(server_db, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'; {grants}")
    return server_db.replace("tester", name)


def test_a_role_that_may_only_read_reads(run, server_db, readers_db):
    assert searched(readers_db) == searched(server_db) != []
    with pytest.raises(StoreError, match="this role may only read"):
        run(db=readers_db, transport=site(fan(1)))
    with pytest.raises(StoreError, match="this session, is read-only"):
        run(db=f"{server_db}%20-cdefault_transaction_read_only%3Don", transport=site(fan(1)))


def test_what_keeps_an_older_format_from_being_upgraded_is_named(server_db, readers_db, monkeypatch):
    async def work():
        async with Store(server_db, crawl=True):
            monkeypatch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS | {99: ("ALTER TABLE pages ADD later TEXT",)})
            with pytest.raises(StoreError, match="must be upgraded, but that linkscent is writing"):
                await read_pages(server_db)
        with pytest.raises(StoreError, match=r"must be upgraded.*the role that owns its tables"):
            await read_pages(readers_db)

    asyncio.run(work())
    assert len(stored(server_db)) == len(stored(readers_db)) == 12


class LoopOfWindows(asyncio.SelectorEventLoop):
    """Like the proactor, it can't watch a socket."""

    add_reader, add_writer = asyncio.AbstractEventLoop.add_reader, asyncio.AbstractEventLoop.add_writer


def test_it_works_on_the_event_loop_of_windows(run, db, server_db, monkeypatch):
    monkeypatch.setattr(asyncio.events, "new_event_loop", LoopOfWindows)
    run(db=server_db, transport=site(fan(4)))
    assert asyncio.run(copy_database(server_db, db))["pages"] == 5

    async def interrupted():
        assert isinstance(asyncio.get_running_loop(), LoopOfWindows)
        async with Store(server_db, write=True) as store:
            with pytest.raises(TimeoutError):  # noqa: PT012
                async with store.transaction():
                    await store.models.save("factors", {"half": b"1"})
                    await asyncio.wait_for(store._database.rows("SELECT pg_sleep(60)"), 0.05)
            return await store.models.load("factors")

    assert asyncio.run(interrupted()) == {}
