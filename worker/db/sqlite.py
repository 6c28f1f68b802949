"""Connecting to SQLite, and what its errors mean."""

import sqlite3
import time

from sqlalchemy import Connection, Engine, create_engine, event

from worker.db import faults
from worker.db.faults import CannotWrite, Unsuitable
from worker.errors import DatabaseDown, SetupError

BEGIN = "BEGIN IMMEDIATE"
BUSY_SECONDS = 5
"""A file that another process keeps locked for longer than this counts as unavailable."""
OLDEST_VERSION = 3, 35
"""The first with RETURNING."""


def engine(url: str) -> Engine:
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        raise Unsuitable(
            f"this Python has SQLite {sqlite3.sqlite_version}, and askrelay needs 3.35 or newer",
            "use a newer Python build, or set DATABASE_URL to a Postgres database",
        )
    made = create_engine(
        url,
        connect_args={"isolation_level": None, "timeout": BUSY_SECONDS},
        hide_parameters=True,
        max_overflow=-1,
    )

    @event.listens_for(made, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _switch_to_wal(connection)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    return made


def fault(error: BaseException, cause: str) -> SetupError:
    # The low byte of an extended code is the primary one.
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR | sqlite3.SQLITE_READONLY:
            return CannotWrite(cause)
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_ERROR | 0:
            return faults.refused(cause)
        case _:
            return DatabaseDown(faults.UNAVAILABLE + cause)


def empty_log(connection: Connection, wait_seconds: float) -> None:
    """The write-ahead log keeps old pages. It cannot be emptied while a reader still needs them."""
    try:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {wait_seconds * 1000:.0f}")
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # When two processes make this switch on a new file, SQLite fails one without waiting.
    give_up_at = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
            time.sleep(0.01)
