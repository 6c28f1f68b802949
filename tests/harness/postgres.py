"""A throwaway Postgres."""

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

    def new_database(self):
        """Make an empty database and return its URL."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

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


def _unprivileged(folder):
    """Postgres refuses to run as root, so root hands it, and its folder, to `nobody`."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
