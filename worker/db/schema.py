"""Migrating the database, and checking that it suits this release and this mode."""

from functools import cache
from pathlib import Path

from sqlalchemy import Connection, column, inspect, table
from sqlmodel import col, select, update

from worker.db.database import Database
from worker.db.faults import Unsuitable
from worker.db.tables import RelayRow, metadata
from worker.errors import SetupError

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "askrelay_version"
_MIGRATION_LOCK = 0x61736B72656C6179
_SELECT_VERSION = table(VERSION_TABLE, column("version_num")).select()
_BEGIN = {
    # SQLite alters a table by copying it and dropping the old one, which must not cascade.
    "sqlite": ["PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE"],
    "postgresql": [
        "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0",
        f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})",
    ],
}
# An older release may still be running, and takes its locks in another order. A deadlock with it
# costs only another try here, where later on it would fail the migration.
_LOCK_TABLES = """DO $$ BEGIN LOOP
    BEGIN LOCK TABLE {}; EXIT; EXCEPTION WHEN deadlock_detected THEN END;
END LOOP; END $$"""


class WrongSchema(Unsuitable):
    """The database's schema is older or newer than this release's."""


@cache
def revisions() -> list[str]:
    """Every schema version that this release knows, oldest first."""
    return sorted(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))


def migrate(db: Database) -> str | None:
    """Bring the schema up to date, and return its earlier version. Processes take turns."""
    # Imported here so that a worker, which only checks the version, does not carry Alembic.
    from alembic import command
    from alembic.config import Config

    with db.read() as connection:
        connection.detach()  # No other work may inherit its settings.
        for statement in _BEGIN[connection.dialect.name]:
            connection.exec_driver_sql(statement)
        before = _version(connection)  # Refuses a newer schema.
        if before not in (None, revisions()[-1]) and not db.is_sqlite:
            ours = metadata.tables.keys() & inspect(connection).get_table_names()
            connection.exec_driver_sql(_LOCK_TABLES.format(", ".join(sorted(ours))))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
        connection.commit()
    return before


def is_new(db: Database) -> bool:
    with db.read() as connection:
        return _version(connection) is None


def check_version(db: Database) -> None:
    with db.read() as connection:
        if _version(connection) != revisions()[-1]:
            raise WrongSchema("the database's schema is not up to date", "run `askrelay migrate`")


def check_not_newer(db: Database) -> None:
    """For a database that has passed `check_version`, and may have been migrated since."""
    with db.read() as connection:
        _known_version(connection)


def stamped_simulated(db: Database) -> bool | None:
    with db.session() as session:
        return session.exec(select(RelayRow.simulated)).first()


def stamp(db: Database) -> None:
    """Mark a new database as holding real or simulated asks, and refuse the other kind."""
    with db.session(write=True) as session:
        unstamped = col(RelayRow.simulated).is_(None)
        session.exec(update(RelayRow).where(unstamped).values(simulated=db.simulated))
    if stamped_simulated(db) != db.simulated:
        holds, wanted = ("real", "simulated") if db.simulated else ("simulated", "real")
        raise SetupError(
            f"{db.name} holds {holds} asks, and sandbox and live runs never share a database:"
            f" set DATABASE_URL to another one for {wanted} asks"
        )


def _version(connection: Connection) -> str | None:
    return _known_version(connection) if inspect(connection).has_table(VERSION_TABLE) else None


def _known_version(connection: Connection) -> str | None:
    version: str | None = connection.scalar(_SELECT_VERSION)
    if version and version not in revisions():
        raise WrongSchema(f"the database's schema ({version}) is from a newer askrelay", "upgrade")
    return version
