"""Keeping the schedule when a machine's clock is set back. Stored times are by that clock."""

from typing import Any

from sqlalchemy import Connection, case, func, select, update

from worker.asks.timing import LEAST_CLOCK_STEP
from worker.db.database import Database
from worker.db.tables import agents, calls, metadata, workers

_PAUSES = agents.c.submits_paused_until, agents.c.reads_paused_until, agents.c.reads_paid_until
_LEASED = [table for table in metadata.sorted_tables if "leased_until" in table.c]


def follow_step_back(db: Database, host: str, lease: float) -> float:
    """Move every wait back with the clock, and return by how many seconds, if at all.

    The sign is a heartbeat from this machine that is dated in the future. Heartbeats move too, so
    of several workers only the first finds anything to do. Deadlines have been shown to callers,
    and stay.
    """
    here = workers.c.name.startswith(f"{host}:", autoescape=True)
    latest = select(func.coalesce(func.max(workers.c.seen_at), 0)).where(here)
    with db.read() as connection:
        if connection.execute(latest).scalar_one() - db.clock() < LEAST_CLOCK_STEP:
            return 0
    with db.write() as connection:
        # Agents are always locked before questions. That also makes workers take turns here.
        connection.execute(select(agents.c.number).order_by("number").with_for_update())
        seen_at, now = connection.execute(latest).scalar_one(), db.clock()
        if (step := float(seen_at - now)) < LEAST_CLOCK_STEP:
            return 0
        _move(connection, workers.c.seen_at, step, now, here, floor=0)
        _move(connection, calls.c.at, step, now, floor=0)
        for column in _PAUSES:
            _move(connection, column, step, now)
        for table in _LEASED:
            _move(connection, table.c.due_at, step, now)
            _move(connection, table.c.leased_until, step, now + lease)
    return step


def _move(
    connection: Connection,
    column: Any,
    step: float,
    after: float,
    *where: Any,
    floor: float | None = None,
) -> None:
    """Move the times that are later than `after`. Some were set since the step, hence the floor."""
    least = after if floor is None else floor
    moved = case((column - step > least, column - step), else_=least)
    connection.execute(update(column.table).where(column > after, *where).values({column: moved}))
