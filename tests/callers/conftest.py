import json
import os
import sys
import uuid
from dataclasses import dataclass

import pytest

from askrelay import Client
from tests.harness import free_port
from worker.cli.main import main


@pytest.fixture
def prompt():
    return f"Which would you pick? ({uuid.uuid4().hex[:8]})"


@pytest.fixture
def client(relay):
    with Client(relay.url, api_key="") as connected:
        yield connected


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def offline(monkeypatch, capsys, tmp_path):
    """Runs `askrelay` in this process, which saves a second a call, with no relay to talk to."""
    for name in [name for name in os.environ if name.startswith("ASKRELAY_")]:
        monkeypatch.delenv(name)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "DATABASE_URL", "REDIS_URL", "PORT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ASKRELAY_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.chdir(tmp_path)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["askrelay", *map(str, args)])
        with pytest.raises(SystemExit) as exited:
            main()
        return Ran(exited.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def cli(offline, relay, monkeypatch):
    monkeypatch.setenv("ASKRELAY_URL", relay.url)
    return offline
