"""What the migration makes of the rows of release 0.2.0, before any worker has looked at them."""

import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import MetaData, select, text

from tests.harness import ASKRELAY, clean_env, eventually
from tests.store.actions import UNLIMITED, sweep
from tests.upgrade.releases import fill_as_0_2
from tests.upgrade.restoring import holds, new_database, upgrade, with_one_verdict
from worker.callers.keys import Caller
from worker.db import rows, schema, tables
from worker.db.database import Database
from worker.errors import SetupError
from worker.history.report import report


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def released(request, tmp_path_factory):
    """Makes copies of a database that release 0.2.0 has filled, and holds what it showed."""
    url = new_database(request, tmp_path_factory).replace("ql:", "ql+psycopg:")
    stored = fill_as_0_2(url, "http://127.0.0.1/", tmp_path_factory.mktemp("release"))

    def copy():
        new = new_database(request, tmp_path_factory).replace("ql:", "ql+psycopg:")
        if request.param == "sqlite":
            with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as source:
                source.execute("VACUUM INTO ?", [new.removeprefix("sqlite:///")])
            return closing(Database(new))
        with closing(Database(new)) as db:
            run(db, f"CREATE DATABASE {new.split('/')[-1]}_ TEMPLATE {url.split('/')[-1]}")
        return closing(Database(f"{new}_"))

    return SimpleNamespace(copy=copy, shown=stored["asks"])


@pytest.fixture
def old(released):
    with released.copy() as db:
        yield db


@pytest.fixture(scope="module")
def upgraded(released):
    with released.copy() as db:
        schema.migrate(db)
        yield db


@pytest.fixture(scope="module")
def asks(upgraded):
    return by_name(upgraded)


def by_name(db):
    with db.read() as connection:
        return {
            row.idempotency_key: ask for row, ask in rows.readable(connection.execute(rows.ASKS))
        }


def run(db, statement):
    with db.read() as connection:
        connection.execute(text(statement))


def contents(db):
    with db.read() as connection:
        (found := MetaData()).reflect(connection)
        return {
            name: ({index.name for index in it.indexes}, set(connection.execute(select(it))))
            for name, it in found.tables.items()
        }


def test_every_ask_reads_back_as_it_did(released, upgraded, asks):
    assert asks.keys() == released.shown.keys()
    for name, then in released.shown.items():
        then = with_one_verdict(then) | {
            "warnings": [{"code": it["code"]} for it in then["warnings"]]
        }
        now = upgraded.view(asks[name]).model_dump(mode="json")
        if asks[name].owner_until:
            assert now["waiting_for"]["code"] == "OWNER"
            now["waiting_for"] = then["waiting_for"]
        changed = {field for field in then if not holds(now[field], then[field])}
        # Asks that still read one question had a schedule each, and now have the question's.
        assert changed <= ({"next_read_at", "read_error"} if "unanswered" in name else set()), name


def test_each_question_is_in_the_state_that_its_asks_were_caught_in(asks):
    expected = {
        "queued": ["queued", "held", "retrying", "shares handed over"],
        "posting": ["in mid-submit", "cancelled in mid-submit"],
        "open": ["open", "being read", "watched", "unanswered", "shares first deleted"],
        "closed": ["decided", "split", "text"],
        "expired": ["ended by the service"],
        "failed": ["refused", "lost", "refused for the owner"],
        "dropped": ["cancelled", "never posted", "held too long"],
    }
    for state, names in expected.items():
        assert {name: asks[name].question.state for name in names} == dict.fromkeys(names, state)
    with_owner = {name for name, ask in asks.items() if ask.state == "with_owner"}
    assert with_owner == {"split", "unanswered", "never posted", "refused for the owner"}
    assert all(ask.settle_by == (None if ask.settled else 0) for ask in asks.values())


@pytest.mark.parametrize(
    "name", ["queued", "held", "retrying", "in mid-submit", "open", "watched", "decided"]
)
def test_asks_that_share_point_to_one_question(asks, name):
    first, second = asks[name], asks[f"shares {name}"]
    assert first.question == second.question
    assert first.question.body.options == ["Red", "Green", "Blue"]
    assert (first.option_order, second.option_order) == (None, [2, 0, 1])


def test_they_do_so_without_the_first_ask(asks):
    one, other = asks["shares first deleted"], asks["also shares first deleted"]
    assert one.question == other.question
    assert [option.lower() for option in one.question.body.options] == ["red", "green", "blue"]


def test_a_copy_of_a_question_is_not_read_shared_or_counted(asks):
    copy, live = asks["left open"].question, asks["open"].question
    assert (copy.service_id, copy.received, live.received) == (live.service_id, 1, 2)
    assert copy.due_at is copy.key is copy.expires_at is None
    assert live.due_at and live.key and live.expires_at


def test_what_strangers_read_is_masked(asks):
    assert asks["secret"].question.body.prompt == "secret [removed]"
    assert "4111" not in repr(asks["masked"].question)


def test_an_ask_that_was_held_gets_its_whole_timeout_when_it_is_posted(old):
    with old.read() as connection:
        for statement in schema._BEGIN[connection.dialect.name]:
            connection.exec_driver_sql(statement)
        upgrade(connection, "0011")
        connection.commit()
    run(old, "UPDATE asks SET settle_by = created_at + 3600 WHERE state = 'queued'")
    schema.migrate(old)
    held = by_name(old)["held"]
    sweep(old, UNLIMITED, later := held.created_at + 3500)
    assert by_name(old)["held"].deadline == later + 3600


def test_clocks_and_leases_carry_on(upgraded, asks):
    posting, out = asks["in mid-submit"].question, asks["open"].question
    assert posting.leased_until == posting.created_at + 8
    assert out.last_read_due == asks["open"].expires_at
    assert out.slot_until == out.seen_at + 1200
    with upgraded.read() as connection:
        for outbox in (tables.deliveries, tables.messages):
            claimed = connection.execute(select(outbox).where(outbox.c.claim_count == 1)).one()
            assert claimed.leased_until == claimed.due_at


@pytest.mark.parametrize("column", ["fields", "responses", "error", "text_warnings"])
def test_a_damaged_row_is_kept_and_is_never_posted(old, column, caplog):
    damaged = "idempotency_key IN ('secret', 'open')"
    run(old, f"UPDATE asks SET {column} = '[cut sh' WHERE {damaged}")
    schema.migrate(old)
    assert caplog.text.count("its row cannot be read") == 2
    assert "cut sh" not in caplog.text
    with old.read() as connection:
        found = connection.execute(rows.ASKS.where(text(f"asks.{damaged}"))).all()
    assert [(row.question_state, row.question_due_at) for row in found] == [("failed", None)] * 2
    assert by_name(old)["shares open"].watching


def test_a_failure_leaves_the_old_database_whole(old):
    # This name is wanted only once `asks` has been rewritten.
    run(old, "CREATE INDEX questions_by_key ON workers (seen_at)")
    before = contents(old)
    with pytest.raises(SetupError, match="questions_by_key"):
        schema.migrate(old)
    assert contents(old) == before

    run(old, "DROP INDEX questions_by_key")
    schema.migrate(old)
    assert len(contents(old)["events"][1]) == len(before["events"][1])


def test_a_long_history_shows_progress_and_sharers_far_apart_meet(old, tmp_path):
    with old.write() as connection:
        (found := MetaData()).reflect(connection)
        stored = found.tables["asks"]
        sharer = select(stored).where(stored.c.idempotency_key == "shares open")
        row = connection.execute(sharer).one()._asdict()
        more = [{"number": n, "id": f"ask_{n}", "idempotency_key": str(n)} for n in range(100, 700)]
        connection.execute(stored.insert(), [row | each for each in more])
    env = clean_env(tmp_path, DATABASE_URL=old.engine.url.render_as_string(hide_password=False))
    done = subprocess.run(
        [ASKRELAY, "migrate"], env=env, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    asks = by_name(old)
    assert f"500 of {len(asks)} asks" in done.stderr
    assert asks["699"].question == asks["open"].question


@pytest.mark.parametrize("released", ["postgres"], indirect=True)
def test_a_deadlock_with_a_running_release_does_not_fail_the_migration(old):
    def waiting():
        with old.read() as connection:
            locks = "pg_locks WHERE NOT granted AND relation = 'deliveries'::regclass"
            return connection.scalar(text(f"SELECT count(*) FROM {locks}"))

    with ThreadPoolExecutor() as pool, old.write() as worker:
        worker.execute(text("SELECT 1 FROM deliveries FOR UPDATE"))
        migration = pool.submit(schema.migrate, old)
        eventually(waiting)
        time.sleep(0.3)  # Postgres picks on whoever has waited longer.
        worker.execute(text("SELECT 1 FROM asks"))
    assert migration.result() == "0008"


def test_the_report_counts_what_a_release_stored(upgraded, asks):
    with upgraded.read() as connection:
        stored = {row.id: row for row in connection.execute(select(tables.asks))}
    judged = {ask.id: (ask.decided_by, ask.against_guess) for ask in asks.values()}
    assert judged == {id_: (stored[id_].decided_by, stored[id_].against_guess) for id_ in judged}
    assert {by for by, _ in judged.values()} == {"", "crowd", "owner"}
    shared = {ask.question.asked_by for ask in asks.values() if ask.settled}
    assert report(upgraded, Caller(0, "", admin=True), 30, None).asks == len(shared)
