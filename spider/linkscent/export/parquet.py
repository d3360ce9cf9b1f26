"""The writer of Parquet, which needs the `parquet` extra."""

from collections.abc import Sequence
from typing import IO

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from linkscent.export.formats import ExportJob
from linkscent.export.rows import ColumnType, Row

# A row group is held in memory until it is written, and ends at either limit.
GROUP_ROWS, GROUP_CHARACTERS = 10_000, 2**23

_TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.string(),
    "number": pa.float64(),
    "integer": pa.int64(),
    "date": pa.date32(),
    "time": pa.timestamp("ms", "UTC"),
    "path": pa.list_(pa.string()),
}


async def write_parquet(job: ExportJob, out: IO[bytes]) -> int:
    """The schema comes from the columns and not from their values, so that all exports of one kind share it."""
    schema = pa.schema([(name, _TYPES[kind]) for name, kind in job.columns.items()])
    group: list[Row] = []
    count = characters = 0
    with ParquetWriter(out, schema, compression="zstd") as writer:
        async for row in job.rows:
            group.append(row)
            count += 1
            characters += sum(len(value) for value in row.values() if isinstance(value, str))
            if len(group) >= GROUP_ROWS or characters >= GROUP_CHARACTERS:
                writer.write_table(_table(group, schema))
                group, characters = [], 0
        if group:
            writer.write_table(_table(group, schema))
    return count


def _table(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    return pa.table([pa.array([row[field.name] for row in rows]).cast(field.type) for field in schema], schema=schema)
