"""A throwaway Postgres, and a PgBouncer to put in front of it."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.harness.ports import free_port
from tests.harness.process import Process
from tests.harness.programs import require


class Postgres(Process):
    """Keywords are server settings. Data survives `stop()` and `kill()`, but not `close()`."""

    def __init__(self, **settings):
        self._initdb = require("initdb").resolve()
        self.folder = Path(tempfile.mkdtemp(prefix="askrelay-postgres-"))
        self.port = free_port()
        self._data = self.folder / "data"
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            "shared_buffers": "32MB",
            "fsync": "off",
            **settings,
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        super().__init__(
            [self._initdb.with_name("postgres"), "-D", self._data, *flags],
            self.folder / "postgres.log",
            cwd=self.folder,
            env={"LC_ALL": "C"},
            **_unprivileged(self.folder),
        )

    def new_database(self, options=""):
        """Make an empty database and return its URL."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self._url(name)

    def execute(self, *statements):
        with self._connect() as connection:
            for statement in statements:
                connection.execute(statement)

    def set_read_only(self, on):
        """As a managed host does when the disk is full."""
        self.execute(
            f"ALTER SYSTEM SET default_transaction_read_only = {on}", "SELECT pg_reload_conf()"
        )

    def start(self):
        if not self._data.exists():
            self._initialise()
        super().start()
        self.wait_until(lambda: self._connect().close() is None, ignoring=psycopg.OperationalError)

    def stop(self, number=signal.SIGINT, timeout=60):
        """A fast shutdown: on SIGTERM, Postgres would wait for its clients to leave."""
        return super().stop(number, timeout)

    def kill(self):
        """A crash, with recovery at the next start. SIGKILL would leak its shared memory."""
        self.stop(signal.SIGQUIT)

    def close(self):
        super().close()
        shutil.rmtree(self.folder)

    def _initialise(self):
        flags = ["--username=askrelay", "--auth=trust", "--encoding=UTF8", "--no-sync"]
        done = subprocess.run(
            [self._initdb, *flags, self._data], capture_output=True, text=True, **self.options
        )
        assert done.returncode == 0, done.stderr

    def _url(self, database):
        return f"postgresql://askrelay@127.0.0.1:{self.port}/{database}"

    def _connect(self):
        return psycopg.connect(self._url("postgres"), autocommit=True, connect_timeout=30)


class PgBouncer(Process):
    """In transaction mode, with `sessions` of `postgres` shared among all its clients."""

    def __init__(self, postgres, sessions):
        program = require("pgbouncer")
        self.folder = Path(tempfile.mkdtemp(prefix="askrelay-pgbouncer-"))
        self.port, self._postgres = free_port(), postgres
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=askrelay\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            f"default_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        command, log = [program, "pgbouncer.ini"], self.folder / "pgbouncer.log"
        super().__init__(command, log, cwd=self.folder, **_unprivileged(self.folder))

    def new_database(self):
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")

    def start(self):
        super().start()
        self.wait_until(lambda: self.logged("process up"))

    def close(self):
        super().close()
        shutil.rmtree(self.folder)


def _unprivileged(folder):
    """These refuse to run as root, so root hands each, and its folder, to `nobody`."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
