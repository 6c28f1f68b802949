"""A database that cannot serve says why, and how to mend it."""

import logging
import sqlite3
import threading
import time
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import event, inspect

from tests.harness import eventually
from tests.harness.postgres import PgBouncer
from tests.harness.proxy import Proxy
from tests.store.actions import enqueue, state, submit
from worker.db import faults, schema
from worker.db.claims import Claim, until_recorded
from worker.db.database import Database
from worker.db.faults import CannotWrite, Unsuitable
from worker.errors import DatabaseDown, SetupError
from worker.ops import upkeep


@pytest.fixture
def connect(start):
    return lambda url: start(closing(Database(url.replace("postgresql:", "postgresql+psycopg:"))))


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path, connect):
    on_postgres = request.param == "postgres"
    return connect(
        request.getfixturevalue("database_url") if on_postgres else f"sqlite:///{tmp_path}/a"
    )


def run(db, statement):
    with db.write() as connection:
        result = connection.exec_driver_sql(statement)
        return result.scalar() if result.returns_rows else None


def refusal(db):
    with pytest.raises(Unsuitable) as refused:
        schema.migrate(db)
    assert "\n" not in str(refused.value) and not isinstance(refused.value, DatabaseDown)
    return str(refused.value)


@pytest.mark.parametrize("password", ["p@ssword", "p@ss/word"])
def test_a_bare_at_sign_in_a_password_is_refused_and_not_shown(password):
    with pytest.raises(SetupError, match="%40") as refused:
        Database(f"postgresql+psycopg://askrelay:{password}@127.0.0.1/asks")
    assert password.partition("@")[2] not in str(refused.value).replace("password", "")


def test_an_old_sqlite_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Unsuitable, match=r"needs 3\.35 or newer: use a newer Python"):
        Database(f"sqlite:///{tmp_path}/a")


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_an_encoding_that_cannot_hold_all_text_is_refused(postgres, connect, encoding):
    db = connect(postgres.new_database(f"ENCODING '{encoding}' TEMPLATE template0"))
    assert f"encoding is {encoding}, and askrelay needs UTF8: make one" in refusal(db)


def test_a_table_name_in_use_is_refused_and_nothing_is_made(db):
    run(db, "CREATE TABLE events (theirs TEXT)")
    said = refusal(db)
    assert "events" in said and "database of askrelay's own" in said
    assert inspect(db.engine).get_table_names() == ["events"]


def test_a_role_that_may_not_create_tables_is_refused(database_url, connect, caplog):
    role = f"guest_{database_url.rpartition('/')[2]}"
    run(
        connect(database_url),
        f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC",
    )
    said = refusal(connect(database_url.replace("askrelay@", f"{role}@")))
    assert "permission denied" in said and "a role that owns it" in said
    assert not caplog.records


def test_a_lasting_error_is_no_outage_and_is_logged_once(db, caplog):
    run(db, "SELECT 1")
    for _ in range(2):
        with pytest.raises(Unsuitable, match="syntax error") as refused:
            run(db, "SELECT SELECT")
        assert not isinstance(refused.value, DatabaseDown)
    assert [record.levelno for record in caplog.records] == [logging.ERROR]


@pytest.fixture
def full(db):
    """While this is set, the database is as a full disk leaves it."""
    schema.migrate(db)
    is_full = threading.Event()

    @event.listens_for(db.engine, "checkout")
    def limit(connection, *_):
        if db.is_sqlite:
            connection.execute(f"PRAGMA max_page_count = {1 if is_full.is_set() else 10**6}")
        else:
            connection.execute(f"SET default_transaction_read_only = {is_full.is_set()}")

    return is_full


def test_a_full_database_fails_the_check_until_there_is_room(db, full, monkeypatch):
    full.set()
    with pytest.raises(CannotWrite, match="disk"):
        upkeep.check_writable(db)
    full.clear()
    monkeypatch.setattr(faults, "REMEMBER_SECONDS", 3600)
    with pytest.raises(CannotWrite):
        upkeep.check_writable(db)
    monkeypatch.setattr(faults, "REMEMBER_SECONDS", 0)
    upkeep.check_writable(db)
    assert run(db, "SELECT count(*) FROM workers") == 0


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("worker.db.postgres.SILENT_SECONDS", 1)


def test_a_silent_connection_is_dropped_and_its_locks_with_it(postgres, start, connect, impatient):
    proxy = start(Proxy(postgres))
    db = connect(proxy.new_database())
    lock = "SELECT pg_try_advisory_xact_lock(1)"
    with pytest.raises(DatabaseDown, match="no answer in 1 s"), db.write() as connection:
        connection.exec_driver_sql(lock)
        proxy.fall_silent()
        connection.exec_driver_sql("SELECT 1")
    eventually(lambda: run(db, lock), ignoring=DatabaseDown)


def test_a_silent_connection_in_the_pool_is_replaced(postgres, start, connect, impatient):
    proxy = start(Proxy(postgres))
    db = connect(proxy.new_database())
    before = run(db, "SELECT pg_backend_pid()")
    proxy.fall_silent()
    assert eventually(lambda: run(db, "SELECT pg_backend_pid()"), ignoring=DatabaseDown) != before


@pytest.mark.parametrize("pooled", [False, True])
def test_a_slow_statement_is_waited_for(postgres, start, connect, impatient, pooled):
    db = connect((start(PgBouncer(postgres, sessions=2)) if pooled else postgres).new_database())
    # On a busy machine, the server itself may be silent for that second.
    assert eventually(lambda: run(db, "SELECT 1 FROM pg_sleep(1.8)"), ignoring=DatabaseDown)


def test_a_long_batch_of_quick_statements_is_waited_for(database_url, connect, impatient):
    db = connect(database_url)
    run(db, "CREATE TABLE naps (seconds float)")
    nap = "INSERT INTO naps SELECT %s FROM pg_sleep(0.1)"
    with db.write() as connection:
        connection.exec_driver_sql(nap, [(0.1,)] * 20)
    assert run(db, "SELECT count(*) FROM naps") == 20


@pytest.mark.parametrize("size", [1, 1_000_000])
def test_a_write_back_that_is_cut_off_gets_longer(database_url, connect, monkeypatch, size):
    for module in ("database", "postgres"):
        monkeypatch.setattr(f"worker.db.{module}.FROZEN_SECONDS", 0.25)
    run(db := connect(database_url), "CREATE TABLE votes (text text)")
    tries = iter(range(5))

    @until_recorded
    def record(db, replies):
        next(tries)
        with db.write() as connection:
            time.sleep(0.6)
            connection.exec_driver_sql("INSERT INTO votes VALUES (%s)", [("x" * size,)] * 3)
        return list(replies.values())

    assert record(db, {Claim(1, 1, "ask_1"): "votes"}) == ["votes"]
    assert run(db, "SELECT count(*) FROM votes") == 3


def test_replies_that_time_out_together_are_recorded_apart(database_url, connect):
    tries = iter(range(9))

    @until_recorded
    def record(db, replies):
        next(tries)
        run(db, f"SET LOCAL statement_timeout = 500; SELECT pg_sleep({len(replies) - 1})")
        return list(replies.values())

    replies = {Claim(number, 1, f"ask_{number}"): number for number in range(3)}
    assert record(connect(database_url), replies) == [0, 1, 2]


def test_a_file_that_stays_locked_is_an_outage(tmp_path, connect, monkeypatch):
    monkeypatch.setattr("worker.db.sqlite.BUSY_SECONDS", 0.1)
    run(db := connect(f"sqlite:///{tmp_path}/a"), "SELECT 1")
    with closing(sqlite3.connect(tmp_path / "a")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseDown, match="unavailable: database is locked"):
            run(db, "SELECT 1")


def test_nothing_is_left_in_a_session_that_pgbouncer_shares(postgres, start, connect):
    url = start(PgBouncer(postgres, sessions=1)).new_database()
    one, other = connect(url), connect(url)
    schema.migrate(one)
    for db in [one, other] * 7:
        (ask_id,) = enqueue(db)
        assert submit(db) == [ask_id] and state(db, ask_id).status == "open"
    with psycopg.connect(url) as stranger:
        set_by_us = "SELECT name FROM pg_settings WHERE source = 'session'"
        # PgBouncer itself sets and resets these for each client.
        assert set(stranger.execute(set_by_us)) <= {("application_name",), ("client_encoding",)}
        assert not stranger.execute("SELECT name FROM pg_prepared_statements").fetchall()
