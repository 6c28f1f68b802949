"""Keeping the schedule when a machine's clock is set back. Stored times are by that clock."""

from sqlalchemy import case, func, select, update

from worker.db.database import Database
from worker.db.tables import agents, calls, metadata, workers

LEAST_STEP = 2

_LAST_BEAT = select(func.max(workers.c.seen_at))
_LEASED = [table for table in metadata.sorted_tables if "leased_until" in table.c]
_PAUSES = agents.c.submits_paused_until, agents.c.reads_paused_until, agents.c.reads_paid_until
_WAITS = *_PAUSES, calls.c.at, workers.c.seen_at, *(table.c.due_at for table in _LEASED)


def follow_step_back(db: Database, host: str, lease: float) -> float:
    """Move every wait back with the clock, and return by how many seconds, if at all.

    The sign is a heartbeat from this machine that is dated in the future. Heartbeats move too, so
    of several workers only the first finds anything to do. Deadlines have been shown to callers,
    and stay.
    """
    here = workers.c.name.startswith(f"{host}:", autoescape=True)
    with db.write() as connection:
        # Agents are always locked before questions. That also makes workers take turns here.
        connection.execute(select(agents.c.number).order_by("number").with_for_update())
        seen_at, now = connection.scalar(_LAST_BEAT.where(here)) or 0, db.clock()
        if (step := seen_at - now) < LEAST_STEP:
            return 0
        # Some times were set since the step, and must not move into the past.
        floors = dict.fromkeys(_WAITS, now) | {it.c.leased_until: now + lease for it in _LEASED}
        for column, floor in floors.items():
            moved = case((column - step > floor, column - step), else_=floor)
            connection.execute(update(column.table).where(column > floor).values({column: moved}))
    return step
