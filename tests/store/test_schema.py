from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select, text, update
from sqlalchemy.exc import IntegrityError

from tests.harness import ASKRELAY, Process, clean_env
from tests.store.actions import (
    cancel,
    enqueue,
)
from tests.upgrade.restoring import restore
from worker.db import schema, tables
from worker.db.database import Database
from worker.errors import SetupError


def test_the_migrations_make_the_declared_tables(db):
    with db.read() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert compare_metadata(context, tables.metadata) == []


def test_processes_may_migrate_at_once(empty_url, tmp_path):
    env = clean_env(tmp_path, DATABASE_URL=empty_url)
    racers = [
        Process([ASKRELAY, "migrate"], tmp_path / f"{n}.log", env=env, cwd=tmp_path)
        for n in range(3)
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(Process.start, racers))
    assert [each.wait() for each in racers] == [0, 0, 0], [each.log for each in racers]
    schema.check_version(Database(empty_url))


def test_an_upgrade_clears_what_a_pause_quoted_from_the_service(empty_url):
    told = {
        "submits_paused_why": "the service answered 403: no PROMPT",
        "reads_paused_why": "PROMPT",
    }
    counts = "submit_failures", "throttled_reads", "submit_errors", "read_errors"
    times = "submits_paused_until", "reads_paused_until", "reads_paid_until"
    with closing(Database(empty_url)) as db:
        restore(db, [("agents", {"agent_id": "a", **told, **dict.fromkeys(counts + times, 0)})])
        schema.migrate(db)
        with db.read() as connection:
            why = connection.execute(select(*(tables.agents.c[name] for name in told))).one()
    assert why == ("the service answered 403", "calls to the service were failing")


def test_a_newer_schema_is_refused_and_left_alone(db):
    with db.write() as connection:
        connection.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
    for action in (schema.check_version, schema.migrate):
        with pytest.raises(schema.WrongSchema, match="newer askrelay: upgrade") as error:
            action(db)
        assert error.value.remedy == "upgrade"


def test_a_database_keeps_the_mode_of_its_first_start(db, url):
    schema.stamp(db)
    with pytest.raises(SetupError, match="holds real asks"):
        schema.stamp(Database(url, simulated=True))


@pytest.mark.parametrize(("table", "state"), [(tables.asks, "expired"), (tables.questions, "open")])
def test_the_database_itself_refuses_a_state_without_its_facts(db, table, state):
    enqueue(db)
    with pytest.raises(IntegrityError), db.write() as connection:
        connection.execute(update(table).values(state=state))


@pytest.mark.parametrize("sequence", [1, 2])
def test_the_database_itself_refuses_a_second_settling_event(db, sequence):
    cancel(db, enqueue(db)[0])
    with pytest.raises(IntegrityError), db.write() as connection:
        first = connection.execute(select(tables.events)).one()._asdict()
        second = first | {"position": 2, "id": "evt_2", "type": "ask.expired", "sequence": sequence}
        connection.execute(insert(tables.events).values(second))
