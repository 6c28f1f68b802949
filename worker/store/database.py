"""Connections and transactions, the same on SQLite and Postgres."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, exc, make_url, text
from sqlmodel import Session

from askrelay.models import Ask, Wait
from worker.errors import DatabaseDown, SetupError
from worker.rules.state import AskState

SQLITE_BUSY_SECONDS = 30
STALL_SECONDS = 1.5
FROZEN_SECONDS = 5
"""A process that is silent in mid-transaction for this long loses the transaction and its locks."""

_EVICT = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = current_user"
    " AND application_name = 'askrelay' AND backend_xid IS NOT NULL"
    " AND state = 'active' AND wait_event_type = 'Client'"
    f" AND query_start < now() - interval '{FROZEN_SECONDS} s'"
)


class Database:
    def __init__(self, url: str, *, simulated: bool = False, app_url: str | None = None) -> None:
        self.simulated, self._app_url = simulated, app_url
        try:
            parsed = make_url(url)
            self.is_sqlite = parsed.get_backend_name() == "sqlite"
            self.engine = _sqlite(url) if self.is_sqlite else _postgres(url)
        except (ValueError, exc.ArgumentError):
            raise SetupError("DATABASE_URL: cannot be read as a URL") from None
        if not self.is_sqlite and "@" in f"{parsed.host}{parsed.database}":
            # The rest of the password would be shown as the host's name.
            raise SetupError("DATABASE_URL: write an @ in the user name or password as %40")
        self.stalled_at = 0.0
        """When a write last began after a long wait, in which no lease could be renewed."""
        self.name = str(
            parsed.database if self.is_sqlite else parsed.set(drivername="postgres", query={})
        )
        """Where the database is, without its password."""
        # SQLite's own wait for the write lock is a sleep and retry, which threads can skip.
        self._one_writer: AbstractContextManager[object] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )

    def view(self, ask: AskState, waiting_for: Wait | None = None) -> Ask:
        """One of this database's asks, as callers see it."""
        return ask.view(simulated=self.simulated, app_url=self._app_url, waiting_for=waiting_for)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection with no transaction: each statement sees the latest commits."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.IntegrityError, exc.DataError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            if isinstance(error, exc.ProgrammingError):
                raise SetupError(f"the database refused a statement: {cause}") from None
            raise DatabaseDown(f"the database is unavailable: {cause}") from None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction. On SQLite it holds the write lock from the start, as FOR UPDATE would."""
        began = time.monotonic()
        with self._one_writer, self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            if time.monotonic() - began > STALL_SECONDS:
                self.stalled_at = time.time()
            yield connection
            connection.commit()

    @contextmanager
    def session(self, write: bool = False) -> Iterator[Session]:
        """`read()` or `write()`, for SQLModel rows. With `write`, changes commit at the end."""
        with (
            self.write() if write else self.read() as connection,
            Session(connection, autoflush=write) as session,
        ):
            yield session
            if write:
                session.flush()

    def evict_frozen(self) -> None:
        """Disconnect our processes that froze in mid-batch, for which Postgres has no timeout."""
        if not self.is_sqlite:
            with self.read() as connection:
                connection.execute(_EVICT)

    def close(self) -> None:
        self.engine.dispose()


def _sqlite(url: str) -> Engine:
    engine = create_engine(
        url,
        connect_args={"isolation_level": None, "timeout": SQLITE_BUSY_SECONDS},
        hide_parameters=True,
        max_overflow=-1,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _switch_to_wal(connection)
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # When two processes make this switch on a new file, SQLite fails one without waiting.
    give_up_at = time.monotonic() + SQLITE_BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
            time.sleep(0.01)


def _postgres(url: str) -> Engine:
    engine = create_engine(
        url,
        connect_args={
            "application_name": "askrelay",
            "autocommit": True,
            "connect_timeout": 3,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            "tcp_user_timeout": 10_000,
        },
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=8,
        max_overflow=4,
        pool_timeout=5,
        pool_use_lifo=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A frozen process must not keep its row locks from the workers that take over.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s'")

    return engine
