"""Copies every row of one database into an empty one."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

from linkscent.core.errors import StoreError
from linkscent.core.records import OnProgress
from linkscent.store import schema
from linkscent.store.database import Database

ROWS_AT_ONCE = {"pages": 20, "gone_pages": 20, "parse_queue": 20, "model_files": 1, "result_log": 1}  # large rows
USUAL_ROWS = 1000
# The saved collection goes with the word index, which isn't copied.
_WANTED = {"model_files": "WHERE model != 'collection'"}


class _Column(NamedTuple):
    name: str
    type: str
    key_position: int  # in the primary key, or 0


async def copy_rows(source: Database, target: Database, progress: OnProgress) -> dict[str, int]:
    """Returns the number of rows in each table. On any error the target stays empty."""
    tables, copied = _tables(), {}
    async with source.transaction(), target.transaction():
        for table in tables:
            if await target.rows(f"SELECT 1 FROM {table} LIMIT 1"):
                raise StoreError(f"{target.location} is not empty, so it was left as it is. Name a new database.")
        for table, columns in tables.items():
            copied[table] = 0
            names = ", ".join(column.name for column in columns)
            flags = [column.type == "BOOLEAN" for column in columns]
            insert = f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(columns))})"
            select = f"SELECT {names} FROM {table} {_WANTED.get(table, '')}"
            async for rows in source.stream(select, ROWS_AT_ONCE.get(table, USUAL_ROWS)):
                await target.many(
                    insert, [[bool(it) if flag else it for it, flag in zip(row, flags, strict=True)] for row in rows]
                )
                copied[table] += len(rows)
                progress(f"Copying {table}", copied[table], None)
        keys = {table: [column for column in columns if column.key_position] for table, columns in tables.items()}
        await target.after_copy(
            (table, key[0].name) for table, key in keys.items() if [column.type for column in key] == ["INTEGER"]
        )
    return copied


def _tables() -> dict[str, list[_Column]]:
    """Those that both kinds of database have, as the migrations leave them."""
    with closing(sqlite3.connect(":memory:")) as scratch:
        for statement in (it for step in schema.MIGRATIONS.values() for it in step if type(it) is str):
            scratch.execute(statement)
        names = scratch.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        sql = "SELECT name, type, pk FROM pragma_table_info(?)"
        return {name: [*map(_Column._make, scratch.execute(sql, [name]))] for (name,) in names.fetchall()}
