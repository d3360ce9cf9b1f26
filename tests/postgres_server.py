"""A real PostgreSQL on loopback, in a temporary folder, and not as root."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

_FOUND = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
PROGRAMS = Path(_FOUND[-1]).parent if _FOUND else None
PASSWORD = "tr0ub4dor"


class Postgres:
    def __init__(self, durable=True, settings=""):
        self.folder, self._numbers = Path(tempfile.mkdtemp(prefix="linkscent-postgres-")), count()
        self._user = "nobody" if os.geteuid() == 0 else None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k '' -c fsync={durable} {settings}"

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self._user)
        login = "-U", "tester", "--pwfile=password", "-A", "md5"
        self._run("initdb", "-D", "data", *login, "-E", "UTF8", "--no-locale", "--no-sync")
        self.control("start")
        return self

    def __exit__(self, *_):
        self.control("stop", "-m", "immediate")
        shutil.rmtree(self.folder)

    def control(self, *arguments):
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", self._options, "-w", *arguments)

    def url(self, name):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """It is a schema, which is far quicker to make."""
        with psycopg.connect(self.url("postgres")) as connection:
            connection.execute(f"CREATE SCHEMA {(name := f'test{next(self._numbers)}')}")
        return self.url(f"postgres?options=-csearch_path%3D{name}")

    def _run(self, program, *arguments):
        subprocess.run(
            [PROGRAMS / program, *arguments],
            cwd=self.folder,
            user=self._user,
            check=True,
            stdout=subprocess.DEVNULL,
            timeout=60,
        )
