"""Connections and transactions, the same on SQLite and Postgres."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, Engine, exc, make_url
from sqlmodel import Session

from askrelay.models import Ask, Wait
from worker.asks.ask import AskState
from worker.db.faults import FROZEN_SECONDS, REMEMBER_SECONDS, UNAVAILABLE, CutOff, RecentFaults
from worker.errors import DatabaseDown, SetupError


class Database:
    def __init__(self, url: str, *, simulated: bool = False, **viewing: Any) -> None:
        """`viewing` is passed on to `AskState.view`."""
        self.simulated, self._viewing = simulated, viewing
        try:
            parsed = make_url(url)
            self.is_sqlite = parsed.get_backend_name() == "sqlite"
            # Imported by name, so that a process on SQLite does not load psycopg.
            self._kind = import_module(f"worker.db.{'sqlite' if self.is_sqlite else 'postgres'}")
            self.engine: Engine = self._kind.engine(url)
        except (ValueError, exc.ArgumentError):
            raise SetupError("DATABASE_URL: cannot be read as a URL") from None
        if not self.is_sqlite and "@" in f"{parsed.host}{parsed.database}":
            # The rest of the password would be shown as the host's name.
            raise SetupError("DATABASE_URL: write an @ in the user name or password as %40")
        self.clock: Callable[[], float] = time.time
        """A step reads the time once it has its locks, so that a wait for them cannot age it."""
        self.faults = RecentFaults()
        self._longer_idle_limit, self._longer_until = FROZEN_SECONDS, -math.inf
        self.checked_at = -math.inf
        """When, by the monotonic clock, a test write last went through."""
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
        return ask.view(simulated=self.simulated, waiting_for=waiting_for, **self._viewing)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection with no transaction: each statement sees the latest commits."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.IntegrityError, exc.DataError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            fault = self._fault(error)
            self.faults.failed(fault)
            raise fault from None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction. On SQLite it holds the write lock from the start, as FOR UPDATE would."""
        longer = time.monotonic() < self._longer_until
        idle_limit = self._longer_idle_limit if longer else FROZEN_SECONDS
        try:
            with self._one_writer, self.read() as connection:
                connection.exec_driver_sql(self._kind.BEGIN.format(idle_limit=idle_limit))
                yield connection
                connection.commit()
        except CutOff:
            # With the same limit, slow work would be cut off at every try.
            self._longer_idle_limit = 2 * idle_limit
            self._longer_until = time.monotonic() + REMEMBER_SECONDS
            raise
        self.faults.started = True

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
                connection.exec_driver_sql(self._kind.EVICT_FROZEN)

    def wipe_deleted(self, wait_seconds: float = 0) -> None:
        """Leave no copy of deleted rows in SQLite's files. Writers wait as long as this does."""
        if self.is_sqlite:
            with self._one_writer, self.read() as connection:
                self._kind.empty_log(connection, wait_seconds)

    def close(self) -> None:
        self.engine.dispose()

    def _fault(self, error: exc.DBAPIError | exc.TimeoutError) -> SetupError:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        if isinstance(error, exc.TimeoutError):
            return DatabaseDown(UNAVAILABLE + cause)
        fault: SetupError = self._kind.fault(error.orig, cause)
        lost = error.connection_invalidated and not isinstance(fault, CutOff)
        return DatabaseDown(UNAVAILABLE + cause) if lost else fault
