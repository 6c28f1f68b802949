"""Deleting asks, at a caller's word or with age. A question loses its text with its last ask."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, delete, exists, select, update

from worker.asks.changes import Change
from worker.asks.schedule import NO_TEXT
from worker.callers.keys import Caller, visible_row
from worker.db.database import Database
from worker.db.rows import columns
from worker.db.tables import asks, deliveries, events, questions
from worker.errors import TooEarly
from worker.steps import transitions
from worker.steps.store import Store

BATCH = 200
KEEP_ERASED_SECONDS = 2 * 24 * 3600
"""By then a question has expired, and the service has forgotten its idempotency key."""

_ERASE = (
    update(questions)
    .where(questions.c.number.in_(bindparam("numbers")))
    .where(~exists().where(asks.c.question == questions.c.number))
    .values(erased_at=bindparam("now"), **columns(NO_TEXT))
)
_UNDELIVERED = (
    select(events.c.position)
    .join_from(events, deliveries)
    .where(events.c.ask == asks.c.number, deliveries.c.status != "delivered")
)
_FINISHED = (
    select(asks.c.number, asks.c.question)
    .join_from(asks, questions)
    .where(asks.c.settled_at < bindparam("before"), questions.c.due_at.is_(None))
    .where(~_UNDELIVERED.exists())
    .order_by(asks.c.settled_at)
    .limit(BATCH)
    .with_for_update(skip_locked=True)
)


def runoffs(db: Database, caller: Caller, ask_id: str) -> Sequence[str]:
    """They repeat the ask's prompt and responses, so they go with it."""
    with db.read() as connection:
        own = asks.c.caller == visible_row(connection, caller, ask_id).caller
        return connection.scalars(select(asks.c.id).where(asks.c.runoff_of == ask_id, own)).all()


def erase(store: Store, caller: Caller, ask_id: str) -> list[Change]:
    """Delete a settled ask with its events."""
    with store.db.write() as connection:
        number = visible_row(connection, caller, ask_id).question
        transitions.lock(connection, [number], store.db.clock())
        row, now = visible_row(connection, caller, ask_id), store.db.clock()
        if row.verdict is None:
            raise TooEarly("this ask has not settled: wait for it, or cancel it first")
        _delete(connection, [row.number], [number], now)
        # Loaded afresh, since another ask may take this one's place in watching the question.
        left = transitions.lock(connection, [number], now).values()
        return transitions.save(store, connection, left, now)


def prune(db: Database, settled_before: float) -> int:
    """Delete a batch of old asks with their events. One that still matters to anybody stays."""
    with db.write() as connection:
        rows = connection.execute(_FINISHED, {"before": settled_before}).all()
        _delete(
            connection, [row.number for row in rows], [row.question for row in rows], db.clock()
        )
    return len(rows)


def forget_erased(db: Database) -> None:
    old = questions.c.erased_at < db.clock() - KEEP_ERASED_SECONDS
    with db.write() as connection:
        connection.execute(delete(questions).where(old))


def _delete(
    connection: Connection, numbers: Collection[int], theirs: Collection[int], now: float
) -> None:
    connection.execute(delete(asks).where(asks.c.number.in_(numbers)))
    connection.execute(_ERASE, {"numbers": theirs, "now": now})
