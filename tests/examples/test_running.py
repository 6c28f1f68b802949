"""The how-tos for whoever runs a relay. The service is the tests' fake, which passes for live."""

import re
from contextlib import closing

import httpx
import pytest
from sqlalchemy import text

from tests.harness import Relay, require
from tests.upgrade.restoring import restore
from tests.upgrade.test_from_0001 import released_rows
from worker.db import schema
from worker.db.database import Database


@pytest.fixture
def relay(service):
    """Only its settings and its client are used: the page's commands start the processes."""
    with closing(Relay(service, ASK_A_HUMAN_AGENT_ID=None)) as unstarted:
        yield unstarted


def ready(relay, terminal):
    terminal.wait_until(lambda: terminal.logged("worker ready"))
    terminal.wait_until(lambda: relay.http.get("/readyz").is_success, ignoring=httpx.HTTPError)


def use_key(relay, printed):
    assert relay.http.get("/v1/asks").status_code == 401
    relay.http.headers["Authorization"] = "Bearer " + re.search(r"ark_\S+", printed)[0]


def database(url):
    return closing(Database(url.replace("postgresql:", "postgresql+psycopg:")))


def ask_ids(url):
    with database(url) as db, db.read() as connection:
        return sorted(connection.scalars(text("SELECT id FROM asks")))


def test_go_live(reader, relay, service):
    ready(relay, reader.start("askrelay up"))
    use_key(relay, reader.run("keys create"))
    ask = relay.opened(relay.ask()["id"])
    assert not ask["simulated"]
    agent_id = service.question(ask["prompt"]).agent_id
    assert (reader.folder / ".env").read_text() == f"ASK_A_HUMAN_AGENT_ID={agent_id}\n"


def test_deploy(reader, relay, service, database_url, redis):
    reader.swaps = {
        "postgresql://askrelay:password@127.0.0.1/askrelay": database_url,
        "redis://127.0.0.1:6379": redis.url,
        "--port 8750": f"--port {relay.port}",
    }
    (reader.folder / ".env").write_text("ASK_A_HUMAN_AGENT_ID=live\n" + reader.block("REDIS_URL"))
    printed = reader.run("migrate")
    ready(relay, reader.start("honcho"))
    use_key(relay, printed)
    assert ask_ids(database_url) == []
    ask = relay.opened(relay.ask()["id"])
    assert ask_ids(database_url) == [ask["id"]]


def test_back_up_and_restore(reader, postgres):
    rows = released_rows("http://127.0.0.1:1")
    ids = sorted(row["id"] for table, row in rows if table == "asks")

    sqlite = f"sqlite:///{reader.folder}/askrelay.db"
    with database(sqlite) as running:
        restore(running, rows)
        reader.run("sqlite3")
    (reader.folder / "askrelay.db").write_bytes(b"lost")
    reader.run("cp copy.db")
    assert ask_ids(sqlite) == ids

    reader.env["PATH"] = f"{require('initdb').resolve().parent}:{reader.env['PATH']}"
    reader.env["DATABASE_URL"] = postgres.new_database()
    with database(reader.env["DATABASE_URL"]) as running:
        restore(running, rows)
    reader.run("pg_dump")
    reader.env["DATABASE_URL"] = postgres.new_database()
    reader.run("pg_restore")
    assert ask_ids(reader.env["DATABASE_URL"]) == ids


def test_upgrade(reader):
    reader.env["DATABASE_URL"] = url = f"sqlite:///{reader.folder}/askrelay.db"
    with database(url) as db:
        restore(db, released_rows("http://127.0.0.1:1"))
    before = ask_ids(url)
    assert "from 0001" in reader.run("askrelay migrate")
    with database(url) as db:
        schema.check_version(db)
    assert ask_ids(url) == before
