"""Putting rows that the first release wrote into a database with its schema."""

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, insert, text

from worker.db import schema

SERIAL = ("agents", "asks", "calls")


def new_database(request, tmp_path_factory):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path_factory.mktemp('data')}/askrelay.db"
    return request.getfixturevalue("postgres").new_database()


def upgrade(connection, revision):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(schema.MIGRATIONS))
    command.upgrade(config, revision)


def restore(db, rows):
    with db.write() as connection:
        upgrade(connection, "0001")
        connection.execute(text("DELETE FROM relay"))
        released = MetaData()
        released.reflect(connection)
        for table, row in rows:
            connection.execute(insert(released.tables[table]), row)
        for table in () if db.is_sqlite else SERIAL:
            connection.execute(text(f"SELECT setval('{table}_number_seq', 1000)"))


def with_one_verdict(ask):
    """An ask as an earlier release showed it, with its verdict where it is shown today."""
    ask = dict(ask)
    first, revised = ask.pop("result"), ask.pop("revised_result")
    if not (result := revised or first):
        return ask | {"latest": None}
    owner = result.get("owner") or {}
    verdict = {name: result[name] for name in ("answer", "selected_option")}
    by = "owner" if owner else result["source"]
    return ask | {"latest": verdict | {"by": by, "note": owner.get("note")}}


def holds(now, then):
    """Everything that was shown then is still there."""
    if isinstance(then, dict):
        return all(holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then
