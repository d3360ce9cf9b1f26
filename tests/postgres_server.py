"""A real PostgreSQL on loopback, in a temporary folder, and not as root."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

_FOUND = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
PROGRAMS = Path(_FOUND[-1]).parent if _FOUND else None
PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
PASSWORD = "tr0ub4dor"


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Postgres:
    def __init__(self, durable=True, settings=""):
        self.folder, self._numbers = Path(tempfile.mkdtemp(prefix="linkscent-postgres-")), count()
        self._user = "nobody" if os.geteuid() == 0 else None
        self.port = _free_port()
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

    @contextmanager
    def pooler(self, db, **settings):
        """The address, behind a PgBouncer with these settings, of one from `new_database`."""
        port, schema = _free_port(), db.rpartition("%3D")[2]
        login = f"host=127.0.0.1 port={self.port} dbname=postgres user=tester password={PASSWORD}"
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
        # Without a reset, the schema stays chosen. Locks are freed as the usual one frees them.
        settings["server_reset_query"] = "SELECT pg_advisory_unlock_all(); DEALLOCATE ALL"
        lines = ["[databases]", f"pooled = {login} connect_query='SET search_path = {schema}'", "[pgbouncer]"]
        (file := self.folder / f"{port}.ini").write_text("\n".join(lines + [f"{k} = {v}" for k, v in settings.items()]))
        file.chmod(0o644)
        with subprocess.Popen([PGBOUNCER, "-q", file], cwd=self.folder, user=self._user) as process:
            try:
                while process.poll() is None:
                    with socket.socket() as probe:
                        if not probe.connect_ex(("127.0.0.1", port)):
                            break
                    time.sleep(0.01)
                yield f"postgresql://tester@127.0.0.1:{port}/pooled"
            finally:
                process.kill()

    def _run(self, program, *arguments):
        subprocess.run(
            [PROGRAMS / program, *arguments],
            cwd=self.folder,
            user=self._user,
            check=True,
            stdout=subprocess.DEVNULL,
            timeout=60,
        )
