"""Migrating the database, and checking that it suits this release and this mode."""

from pathlib import Path

from sqlalchemy import Connection, column, func, inspect, table
from sqlmodel import col, select, update

from worker.callers import keys
from worker.db.database import Database
from worker.db.faults import Unsuitable
from worker.db.tables import RelayRow
from worker.errors import SetupError

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "askrelay_version"
_MIGRATION_LOCK = 0x61736B72656C6179


class WrongSchema(Unsuitable):
    """The database's schema is older or newer than this release's."""


def revisions() -> list[str]:
    """Every schema version that this release knows, oldest first."""
    return sorted(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))


def migrate(db: Database) -> str | None:
    """Bring the schema up to date, and return its earlier version. Processes take turns."""
    # Imported here so that a worker, which only checks the version, does not carry Alembic.
    from alembic import command
    from alembic.config import Config

    with db.session(write=True) as session:
        connection = session.connection()
        if not db.is_sqlite:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        before = _version(connection)  # Refuses a newer schema.
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
        keys.add_keyless(session)
    return before


def is_new(db: Database) -> bool:
    with db.read() as connection:
        return _version(connection) is None


def check_version(db: Database) -> None:
    with db.read() as connection:
        if _version(connection) != revisions()[-1]:
            raise WrongSchema("the database's schema is not up to date", "run `askrelay migrate`")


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
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    version: str | None = connection.scalar(table(VERSION_TABLE, column("version_num")).select())
    if version and version not in revisions():
        raise WrongSchema(f"the database's schema ({version}) is from a newer askrelay", "upgrade")
    return version
