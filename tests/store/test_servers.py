import asyncio
import sys

import pytest

from helpers import fan, invoke, query, site
from linkscent.api import LinkscentError, StoreError, copy_database, give_feedback, read_pages
from linkscent.cli.terminal import say
from linkscent.store.copying import _tables
from postgres_server import PASSWORD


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
    say(f"No file postgresql:/me:{PASSWORD}@db/x or postgresql://db/x?password={PASSWORD}&y.")
    assert capsys.readouterr().err == "No file postgresql:/me:***@db/x or postgresql://db/x?password=***&y.\n"


def test_another_programs_tables_are_left_alone(run, server_db):
    query(server_db, "CREATE TABLE pages (mine TEXT)")
    with pytest.raises(StoreError, match="not a linkscent database"):
        run(db=server_db)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "linkscent.store.postgres", None)
    with pytest.raises(StoreError, match=r"\[postgres\]"):
        asyncio.run(read_pages("postgresql://127.0.0.1/none"))
