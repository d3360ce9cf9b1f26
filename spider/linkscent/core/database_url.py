"""Where a database is: in a file, or on a PostgreSQL server."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

from linkscent.core.errors import SettingsError

_SCHEME = re.compile(r"\s*([a-z][a-z0-9+]+):/", re.IGNORECASE)
_URL = re.compile(r"postgres(?:ql)?://(?:(?P<user>[^:@/?]*)(?::(?P<password>[^@/?]*))?@)?(?P<rest>[^@]*)")
_PASSWORD_AS_PORT = re.compile(r"[^/?\]]*:[^/?]*[^\d/?]")  # what an unescaped / or ? in a password leaves
_SECRET_OPTION = re.compile(r"(?<=[?&])[^=&]*password=([^&]*)&?", re.IGNORECASE)
FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"


@dataclass(frozen=True)
class PostgresUrl:
    """A server's URL. Its `str` has no password, so it can go into any message."""

    shown: str
    url: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return self.shown

    def scrubbed(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text


Location: TypeAlias = Path | PostgresUrl
Db: TypeAlias = str | Path | PostgresUrl  # as a user gives it


def locate_database(db: Db) -> Location:
    """Parse a file name or a server's URL. No error repeats the input, since it may hold a password."""
    if isinstance(db, PostgresUrl):
        return db
    if isinstance(db, Path) and _SCHEME.match(str(db)):
        raise SettingsError("Give a server's address as a string. A Path drops one of its slashes.")
    if not (scheme := _SCHEME.match(str(db))):
        if re.search(r"(?:^|\s)(?:host|dbname|password)=", str(db)):
            raise SettingsError(f"Write a server's address as {FORM}.")
        return Path(db)
    if not scheme[1].lower().startswith("postgres"):
        raise SettingsError(f"A database is a file or {FORM}; '{scheme[1]}' is neither.")
    url = _URL.fullmatch(str(db).strip())
    if not url or _PASSWORD_AS_PORT.match(url["rest"].partition(",")[0].rpartition("]")[2]):
        advice = "In a password, write @ as %40, / as %2F and ? as %3F"
        raise SettingsError(f"Write a server's address as {FORM}. {advice}.")
    secrets = [it for it in (url["password"], *_SECRET_OPTION.findall(url["rest"])) if it]
    user = f"{url['user']}@" if url["user"] else ""
    rest = _SECRET_OPTION.sub("", url["rest"]).rstrip("?&")
    return PostgresUrl(f"postgresql://{user}{rest}", url[0], (*secrets, *map(unquote, secrets)))


def without_passwords(text: str) -> str:
    """Mask passwords in a message, which may repeat a server's URL that was given in place of a file."""
    return re.sub(r"(?i)(?<=password=)[^&\s]+", "***", re.sub(r"(?i)(postgres\w*:/+[^:/\s]*:)\S*@", r"\1***@", text))
