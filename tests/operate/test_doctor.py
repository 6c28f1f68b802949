"""Each fault, on a real relay's database. The command runs in this process, to start quickly."""

import json
import os
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import Pool, event, text
from typer.testing import CliRunner

from tests.harness import AGENT_ID, Redis, Reply, eventually, free_port
from tests.operate.helpers import bearer, database_of
from worker.callers import keys
from worker.cli.main import app


@pytest.fixture
def doctor(relay, monkeypatch):
    """Runs the command, and gives what it found by check. `ahead` moves its clock on."""

    def run(*args, ahead=0, **settings):
        env = dict.fromkeys(os.environ) | relay.env | settings
        with monkeypatch.context() as patch:
            patch.chdir(relay.folder)
            patch.setattr(
                "worker.ops.doctor.time", SimpleNamespace(time=lambda: time.time() + ahead)
            )
            ran = CliRunner().invoke(
                app, ["doctor", "--json", *args], env=env, catch_exceptions=False
            )
        report = json.loads(ran.stdout)
        faults = [each for each in report["checks"] if each["status"] == "fault"]
        assert (ran.exit_code, report["ok"]) == ((1, False) if faults else (0, True))
        assert all(each["fix"] for each in faults)
        assert AGENT_ID not in ran.stdout
        return {
            each["check"]: f"{each['status']}: {each['message']} {each['fix']}"
            for each in report["checks"]
            if each["status"] != "ok"
        }

    return run


@pytest.fixture
def copy(relay, tmp_path):
    """The settings for a copy of the relay's database, after a change to it."""

    def make(change):
        with database_of(relay) as db, db.read() as connection:
            connection.execute(text("VACUUM INTO :file"), {"file": str(tmp_path / "copy.db")})
        with closing(sqlite3.connect(tmp_path / "copy.db")) as connection, connection:
            connection.execute(change)
        return {"DATABASE_URL": f"sqlite:///{tmp_path}/copy.db"}

    return make


def test_a_healthy_relay_passes_and_nobody_is_asked(relay, service, redis, doctor):
    eventually(lambda: not doctor())
    ran = relay.run("doctor", REDIS_URL=redis.url)
    assert ran.returncode == 0, ran.stdout
    statuses, checks = zip(*(line.split()[:2] for line in ran.stdout.splitlines()), strict=True)
    assert set(statuses) == {"ok"}
    assert " ".join(checks) == (
        "settings redis database schema mode voters workers broker work agents deliveries"
    )
    assert service.calls == []


def test_a_bad_setting(doctor):
    assert "fault: ASKRELAY_READ_LIMIT" in doctor(ASKRELAY_READ_LIMIT="lots")["settings"]


def test_an_owner_who_cannot_be_told(relay, service, doctor):
    ask = relay.ask(decide_within_seconds=600, ask_owner_seconds=599)
    assert "ASKRELAY_OWNER_NOTIFY" in eventually(lambda: doctor().get("owner"))
    relay.cancel(ask["id"])
    assert "owner" not in doctor()


def test_an_owners_link_that_only_this_machine_can_open(doctor):
    notify = {"ASKRELAY_OWNER_NOTIFY": "json://127.0.0.1:9/"}
    assert "ASKRELAY_PUBLIC_URL" in doctor(**notify)["owner"]
    assert "owner" not in doctor(**notify, ASKRELAY_PUBLIC_URL="https://relay.example")


def test_a_fresh_install_is_given_no_database(doctor, tmp_path):
    found = doctor(ASK_A_HUMAN_AGENT_ID=None, ASKRELAY_DATA_DIR=str(tmp_path / "data"))
    assert "askrelay up" in found["database"]
    assert "no database" in doctor(DATABASE_URL=f"sqlite:///{tmp_path}/typo.db")["database"]
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_not_a_database(doctor, tmp_path):
    (tmp_path / "notes").write_text("Not a database. " * 100)
    assert "not a database" in doctor(DATABASE_URL=f"sqlite:///{tmp_path}/notes")["database"]


def test_servers_that_are_down_are_named_without_their_passwords(relay):
    where = f"user:hunter2@127.0.0.1:{free_port()}/0"
    ran = relay.run("doctor", DATABASE_URL=f"postgres://{where}", REDIS_URL=f"redis://{where}")
    assert ran.returncode == 1
    faults = [line.split()[1] for line in ran.stdout.splitlines() if line.startswith("fault")]
    assert faults == ["redis", "database"]
    assert "hunter2" not in ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--replicaof", "127.0.0.1", "PORT"], "read only replica"),
        (["--maxmemory", "1"], "used memory > 'maxmemory'"),
        (["--cluster-enabled", "yes", "--cluster-port", "PORT"], "it is a cluster"),
    ],
    ids=["read-only", "out of memory", "cluster"],
)
def test_a_redis_that_answers_but_cannot_carry_tasks(relay, start, flags, cause):
    redis = Redis()
    redis.command += [str(free_port()) if flag == "PORT" else flag for flag in flags]
    ran = relay.run("doctor", REDIS_URL=start(redis).url)
    assert ran.returncode == 1 and "fault   redis" in ran.stdout and cause in ran.stdout


def test_a_full_disk_is_blamed_and_not_the_workers(doctor, copy):
    settings = copy("DELETE FROM workers")

    def fill(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    event.listen(Pool, "connect", fill)
    try:
        found = doctor(**settings)
    finally:
        event.remove(Pool, "connect", fill)
    assert "free some space" in found["database"]
    assert "Start `askrelay" not in found["workers"]


def test_a_database_that_is_not_migrated_stays_so(doctor, database_url):
    for _ in range(2):
        assert "askrelay migrate" in doctor(DATABASE_URL=database_url)["schema"]


def test_a_schema_from_a_newer_release(doctor, copy):
    assert "newer" in doctor(**copy("UPDATE askrelay_version SET version_num = '9999'"))["schema"]


def test_a_database_of_the_other_mode(doctor, copy):
    simulated = copy("UPDATE relay SET simulated = 1")
    assert "holds simulated asks" in doctor(**simulated)["mode"]
    assert "mode" not in doctor("--sandbox", **simulated)


def test_a_silent_worker_and_the_work_that_it_left(relay, doctor):
    ask = relay.opened(relay.ask()["id"])
    found = doctor(ahead=600)
    relay.cancel(ask["id"])
    assert "The last was seen 10 min ago" in found["workers"]
    assert "fault: Work is overdue: a check for votes by 10 min" in found["work"]


def test_an_ask_that_the_service_has_not_taken_is_a_warning(relay, service, doctor):
    service.on_post("Busy?", Reply.error(503, "BUSY", "Not now", {"Retry-After": "600"}))
    ask = relay.ask(prompt="Busy?")
    found = eventually(lambda: doctor().get("agents"))
    relay.cancel(ask["id"])
    assert found.startswith("warning: Posting is failing for 1 ask") and "503" in found
    assert "agents" not in doctor()


def test_a_delivery_that_is_being_retried_is_a_warning(relay, receiver, doctor):
    receiver.reply(Reply(503, headers={"Retry-After": "600"}))
    ask = relay.cancel(relay.ask(callback_url=receiver.url)["id"])
    found = eventually(lambda: doctor().get("deliveries"))
    console = relay.http.get("/").text
    relay.http.post(f"/v1/events/{relay.events(ask['id'])[0]['id']}/redeliver")
    assert found.startswith("warning: 1 delivery is being retried")
    assert "Needs attention" in console and "1 being retried" in console
    assert "deliveries" not in doctor()


def test_a_failed_delivery_is_a_fault_for_a_day(relay, receiver, doctor):
    receiver.reply(Reply(410))
    ask = relay.cancel(relay.ask(callback_url=receiver.url)["id"])
    assert "fault: 1 delivery failed" in eventually(lambda: doctor().get("deliveries"))
    assert doctor(ahead=25 * 3600)["deliveries"].startswith("warning")
    relay.http.post(f"/v1/events/{relay.events(ask['id'])[0]['id']}/redeliver")
    assert "deliveries" not in doctor()


@pytest.mark.parametrize(("status", "level"), [(429, "warning"), (401, "fault"), (403, "fault")])
def test_a_paused_agent(relay, service, doctor, status, level):
    agent_id, prompt = f"agent-that-gets-{status}", f"Refused with {status}"
    with database_of(relay) as db:
        key = keys.create(db, str(status), agent_id=agent_id, admin=False).key
    refusal = Reply.error(status, "NO", f"Not <now>, {agent_id}", {"Retry-After": "600"})
    service.on_post(prompt, refusal)
    relay.http.post("/v1/asks", json={"prompt": prompt}, headers=bearer(key))

    eventually(lambda: f"answered {status}" in doctor().get("agents", ""))
    found = doctor()["agents"]
    assert found.startswith(f"{level}: Posting under agent id number ") and "is paused for" in found
    assert agent_id not in found
    console = relay.http.get("/", headers=bearer(key)).text
    assert f"answered {status}" in console and agent_id not in console
    assert "<now>" not in found + console
