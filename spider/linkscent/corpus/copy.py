"""`copy_database`."""

from linkscent.core.database_url import Db
from linkscent.core.progress import OnProgress, silent
from linkscent.store import Store


async def copy_database(source: Db, target: Db, progress: OnProgress = silent) -> dict[str, int]:
    """The source as it is at one moment, into a database that is new or empty. Returns each table's number of rows."""
    async with Store(source) as old, Store(target, write=True) as new:
        return await old.copy_to(new, progress)
