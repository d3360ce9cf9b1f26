"""Copies every row of one database into an empty one."""

import re

from linkscent.core.errors import StoreError
from linkscent.core.progress import OnProgress
from linkscent.store import schema
from linkscent.store.database import Database

ROWS_AT_ONCE = {"pages": 20, "gone_pages": 20, "inbox": 20, "model_files": 1}  # these may be large
USUAL_ROWS = 1000
# The saved collection goes with the word index, which isn't copied.
_WANTED = {"model_files": "WHERE model != 'collection'"}


async def copy_rows(source: Database, target: Database, progress: OnProgress) -> dict[str, int]:
    """Returns the number of rows in each table. On any error the target stays empty."""
    tables, copied = _tables(), {}
    async with source.transaction(), target.transaction():
        for table in tables:
            if await target.rows(f"SELECT 1 FROM {table} LIMIT 1"):
                raise StoreError(f"{target.location} is not empty, so it was left as it is. Name a new database.")
        for table, columns in tables.items():
            names, copied[table] = ", ".join(columns), 0
            flags = [kind.startswith("BOOLEAN") for kind in columns.values()]
            insert = f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(columns))})"
            select = f"SELECT {names} FROM {table} {_WANTED.get(table, '')}"
            async for rows in source.stream(select, ROWS_AT_ONCE.get(table, USUAL_ROWS)):
                await target.many(
                    insert, [[bool(it) if flag else it for it, flag in zip(row, flags, strict=True)] for row in rows]
                )
                copied[table] += len(rows)
                progress(f"Copying {table}", copied[table], None)
        keys = (
            (table, name) for table, own in tables.items() for name, kind in own.items() if "INTEGER PRIMARY" in kind
        )
        await target.after_copy(keys)
    return copied


def _tables() -> dict[str, dict[str, str]]:
    """The columns of the tables that both kinds of database have, each with the rest of its definition."""
    tables: dict[str, dict[str, str]] = {}
    for statement in (it for step in schema.MIGRATIONS for it in step if type(it) is str):
        if found := re.match(r"(?:CREATE|ALTER) TABLE (\w+)", statement):
            columns = re.findall(
                r"(?:^ +|ADD )([a-z_]+) ((?:INTEGER|TEXT|REAL|BLOB|BOOLEAN)[A-Z ]*)", statement, re.MULTILINE
            )
            tables.setdefault(found[1], {}).update(columns)
    return tables
