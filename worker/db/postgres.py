"""Connecting to Postgres, and what its errors mean.

Nothing is kept in a session, neither a setting nor a prepared statement: behind a pooler such as
PgBouncer, each transaction may get another one, which other programs use too.
"""

import math
import select
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.abc import PQGen
from sqlalchemy import Engine, create_engine, event, exc

from worker.db import faults
from worker.db.faults import FROZEN_SECONDS, CannotWrite, CutOff, TimedOut, Unsuitable
from worker.errors import DatabaseDown, SetupError

SILENT_SECONDS = 2.0
"""After this long without a byte, a connection is dropped unless the server is still working."""

# A wait for a lock ends before a frozen holder is cut off. Transactions whose connections have
# fallen silent would otherwise get the lock one after another, and each hold it for that long.
BEGIN = (
    f"BEGIN; SET LOCAL lock_timeout = '{FROZEN_SECONDS - 1}s';"
    " SET LOCAL idle_in_transaction_session_timeout = '{idle_limit}s'"
)
_OUR_STATEMENTS = (
    "FROM pg_stat_activity WHERE datname = current_database() AND usename = current_user"
    " AND application_name = 'askrelay' AND state = 'active'"
)
EVICT_FROZEN = (
    f"SELECT pg_terminate_backend(pid) {_OUR_STATEMENTS} AND backend_xid IS NOT NULL"
    f" AND wait_event_type = 'Client' AND query_start < now() - interval '{FROZEN_SECONDS} s'"
)
# By age and not by process id, since a pooler makes up the id that a connection is told. The age
# is the transaction's, since a batch of quick statements may send no reply until its end.
_STILL_WORKING = (
    f"SELECT 1 {_OUR_STATEMENTS} AND wait_event_type IS DISTINCT FROM 'Client'"
    " AND xact_start < now() - make_interval(secs => %s)"
)

INTRANS = psycopg.pq.TransactionStatus.INTRANS

Result = TypeVar("Result")


class WatchedConnection(psycopg.Connection[Any]):
    """Notices a proxy that has stopped forwarding, which still answers TCP's keep-alives."""

    connect_again: "Callable[[], WatchedConnection] | None" = None
    _used_at = math.inf

    def wait(self, gen: PQGen[Result], *args: Any, **kwargs: Any) -> Result:
        idle = time.monotonic() - self._used_at
        if idle > FROZEN_SECONDS and self.info.transaction_status == INTRANS and self.hung_up():
            # The server has said so, but libpq drops that message if it is sending at the time.
            self.close()
            raise errors.IdleInTransactionSessionTimeout(f"a transaction was idle for {idle:.0f} s")
        result = super().wait(self._watched(gen), *args, **kwargs)
        self._used_at = time.monotonic()
        return result

    def hung_up(self) -> bool:
        """An idle connection has nothing to read unless it was closed. A ping would cost more."""
        waiting = select.poll()
        waiting.register(self, select.POLLIN)
        return bool(waiting.poll(0))

    def _watched(self, exchange: PQGen[Result]) -> PQGen[Result]:
        """psycopg resumes this when the socket is ready, and ten times a second while it is not."""
        heard_at, working = time.monotonic(), True
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard_at, working = time.monotonic(), True
                elif not working:
                    # One turn after the check, so that a reply that came during it is taken.
                    self.close()
                    raise psycopg.OperationalError(f"no answer in {SILENT_SECONDS:g} s")
                elif time.monotonic() - heard_at > SILENT_SECONDS:
                    heard_at, working = time.monotonic(), self._server_is_working()
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: Result = done.value
            return result

    def _server_is_working(self) -> bool:
        """A migration or a wait for a lock may rightly take long."""
        if not self.connect_again:
            return False
        try:
            with closing(self.connect_again()) as other:
                return bool(other.execute(_STILL_WORKING, [SILENT_SECONDS / 2]).fetchone())
        except psycopg.OperationalError:
            return False


def engine(url: str) -> Engine:
    made = create_engine(
        url,
        connect_args={
            "application_name": "askrelay",
            "autocommit": True,
            "client_encoding": "UTF8",
            "connect_timeout": 3,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            "prepare_threshold": None,
            "tcp_user_timeout": 10_000,
        },
        hide_parameters=True,
        pool_size=8,
        max_overflow=4,
        pool_timeout=5,
        pool_use_lifo=True,
    )

    @event.listens_for(made, "do_connect")
    def connect(_: object, __: object, args: Any, options: Any) -> WatchedConnection:
        new = partial(WatchedConnection.connect, *args, **options)
        connection = new()
        connection.connect_again = new
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise Unsuitable(
                f"the database's encoding is {encoding}, and askrelay needs UTF8",
                "make one with `createdb --encoding UTF8 --template template0`",
            )
        return connection

    @event.listens_for(made, "checkout")
    def replace_if_closed(connection: WatchedConnection, *_: object) -> None:
        if connection.hung_up():
            raise exc.DisconnectionError

    return made


def fault(error: BaseException, cause: str) -> SetupError:
    match error:
        case errors.DiskFull() | errors.IoError() | errors.ReadOnlySqlTransaction():
            return CannotWrite(cause)
        case errors.IdleInTransactionSessionTimeout():
            return CutOff(cause)
        case errors.QueryCanceled() | errors.LockNotAvailable():
            return TimedOut(cause)
        case errors.OperationalError() if not isinstance(error, errors.ProgramLimitExceeded):
            return DatabaseDown(faults.UNAVAILABLE + cause)
        case _:
            return faults.refused(cause)
