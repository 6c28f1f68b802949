"""Real `askrelay` processes, in a folder and an environment of their own."""

import os
import shutil
import sys
import tempfile
import threading
import uuid
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import ClassVar

import httpx

from tests.harness.forked import PYTHON_ENV
from tests.harness.ports import free_port
from tests.harness.process import Process, Running, run
from tests.harness.programs import ASKRELAY
from tests.harness.waiting import eventually
from worker.db import schema
from worker.db.database import Database

AGENT_ID = "agent-under-test"
SECRET = "whsec_YXNrcmVsYXktdGVzdC1zZWNyZXQtMDEyMzQ1Njc4OQ=="

FAST = {
    "ASK_A_HUMAN_AGENT_ID": AGENT_ID,
    # Quick at first, then slower: an ask that its test has left behind must not keep a core busy.
    "ASKRELAY_POLL_SCHEDULE": "0.2,0.2,0.2,0.4,0.4,0.8,0.8,1.5",
    "ASKRELAY_LATE_SCHEDULE": ",".join(["0.3"] * 3 + ["1.5"] * 2 + ["3"] * 2 + ["6"] * 9),
    # Every limit is on, as for users. Only the hour is shorter.
    "ASKRELAY_SUBMIT_LIMIT": "60/1",
    "ASKRELAY_READ_LIMIT": "600/1",
    "ASKRELAY_WEBHOOK_SECRET": SECRET,
    "ASKRELAY_CALLBACK_ALLOW": "127.0.0.0/8",
}
WITHOUT_SWEEPER = """
from worker.cli.main import main
from worker.sweeper import Sweeper
assert Sweeper.sweep
Sweeper.sweep = lambda self: None
main()
"""

_MIGRATING = threading.Lock()


def clean_env(home, **settings):
    """An environment with nothing of the developer's in it. A setting of `None` is left out."""
    env = {
        "PATH": os.pathsep.join([str(ASKRELAY.parent), *os.get_exec_path()]),
        "HOME": home,
        **PYTHON_ENV,
        **settings,
    }
    return {name: str(value) for name, value in env.items() if value is not None}


class Relay(Running):
    """`askrelay up`, or with `workers`, a migration, then `web` and that many workers.

    Upper-case keywords override the fast settings, and `None` restores the product's default.
    `args` go to `up` or `web`. Changes to `env` apply from the next start. `server` (`up` or `web`)
    and each of `workers` is a `Process`. A test that breaks the broker says `may_degrade`: any
    other fails if a worker runs a task without it.
    """

    in_use: ClassVar[list] = []

    def __init__(self, service, *, workers=None, args=(), may_degrade=False, **settings):
        self.may_degrade = may_degrade
        self.folder = Path(tempfile.mkdtemp(prefix="askrelay-relay-"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.embedded = workers is None
        own = {
            "ASKRELAY_SERVICE_URL": getattr(service, "url", service),
            "ASKRELAY_DATA_DIR": self.folder / "data",
            "ASKRELAY_URL": self.url,
            "PORT": self.port,
        }
        self.env = clean_env(self.folder, **FAST | own | settings)
        assert self.env.get("ASKRELAY_SERVICE_URL"), "that would be the live service"
        self.http = httpx.Client(base_url=self.url, timeout=70, trust_env=False, verify=False)
        self.processes = []
        self.server = self.process("up" if self.embedded else "web", *args)
        self.workers = [self.process("worker") for _ in range(workers or 0)]
        self.in_use.append(self)

    @classmethod
    def split(cls, service, postgres, redis, *, workers=1, **settings):
        """The Procfile's processes, on a new database."""
        servers = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
        return cls(service, workers=workers, **servers | settings)

    def process(self, *args):
        """One more `askrelay` process in this environment: not started, but killed on close."""
        log_file = self.folder / f"{args[0]}-{len(self.processes)}.log"
        self.processes.append(Process([ASKRELAY, *args], log_file, cwd=self.folder, env=self.env))
        return self.processes[-1]

    def disable_sweeper(self):
        for worker in self.workers or [self.server]:
            worker.command[:1] = [sys.executable, "-c", WITHOUT_SWEEPER]

    def run(self, *args, input="", timeout=90, **settings):
        """Run a command to its end. The exit code is the caller's to check."""
        env = clean_env(self.folder, **self.env | settings)
        return run([ASKRELAY, *args], cwd=self.folder, env=env, input=input, timeout=timeout)

    def start(self):
        """Start whichever of the server and the workers are not running, and wait for them."""
        if not self.embedded and not self.server.log_file.exists():
            self._migrate()
        for process in [self.server, *self.workers]:
            if not process.alive:
                process.start()
        self.wait_ready()

    def _migrate(self):
        """In this process, which saves starting one. Alembic runs one migration at a time."""
        url = self.env["DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")
        with _MIGRATING, closing(Database(url)) as db:
            schema.migrate(db)

    def wait_ready(self):
        for worker in [self.server] if self.embedded else self.workers:
            worker.wait_until(lambda worker=worker: worker.logged("worker ready"))
        self.server.wait_until(
            lambda: self.http.get("/readyz").status_code == 200, ignoring=httpx.TransportError
        )

    def stop(self):
        """Send SIGTERM to the server and the workers, and return their exit codes."""
        return [process.stop() for process in [self.server, *self.workers]]

    def kill(self):
        for process in self.processes:
            process.kill()

    def close(self):
        self.kill()
        self.http.close()
        self.in_use.remove(self)
        shutil.rmtree(self.folder)

    @property
    def log(self):
        return "".join(process.log for process in self.processes)

    @property
    def degraded(self):
        return "degraded: " in self.log

    def ask(self, **fields):
        """Enqueue an ask and return it. Without a prompt, it gets one that no other ask has."""
        fields.setdefault("prompt", f"Which would you pick? ({uuid.uuid4().hex[:8]})")
        return _body(self.http.post("/v1/asks", json=fields))

    def get(self, ask_id, **params):
        return _body(self.http.get(f"/v1/asks/{ask_id}", params=params))

    def events(self, ask_id):
        return _body(self.http.get(f"/v1/asks/{ask_id}/events"))["events"]

    def cancel(self, ask_id):
        return _body(self.http.post(f"/v1/asks/{ask_id}/cancel"))

    def cancel_waiting(self, since):
        """Free the places in the window that asks made since then hold. With keys, it cannot."""
        for status in ("queued", "open"):
            listed = self.http.get("/v1/asks", params={"status": status, "limit": 200})
            for ask in listed.json()["asks"] if listed.is_success else ():
                if datetime.fromisoformat(ask["created_at"]).timestamp() >= since:
                    self.cancel(ask["id"])

    def until(self, ask_id, check, timeout=30):
        """Wait until the ask exists and passes `check`, and return it."""

        def passing():
            ask = self.get(ask_id)
            assert check(ask), ask
            return ask

        return eventually(passing, timeout, ignoring=AssertionError)

    def opened(self, ask_id, timeout=30):
        return self.until(ask_id, lambda ask: ask["question_id"], timeout)

    def settled(self, ask_id, timeout=30):
        return self.until(ask_id, lambda ask: ask["latest"], timeout)


def _body(reply):
    assert reply.is_success, f"{reply.status_code} {reply.text}"
    return reply.json()
