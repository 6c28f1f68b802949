"""How the relay stands right now, as far as a caller may see. Nothing here reads the history."""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from worker.asks.timing import HEARTBEAT_SECONDS
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.faults import CannotWrite
from worker.db.tables import asks, deliveries, events, workers
from worker.limits.limiter import Limits
from worker.ops import upkeep
from worker.ops.agent_uses import AgentUse, agent_uses
from worker.owner import outbox
from worker.owner.outbox import MessageTrouble

ALIVE_SECONDS = 3 * HEARTBEAT_SECONDS
FAILURES_LISTED = 5


@dataclass(frozen=True)
class Worker:
    name: str
    seen_at: float
    alive: bool
    broker_fault: str | None


@dataclass(frozen=True)
class Failure:
    ask_id: str
    receiver: str
    failed_at: float


@dataclass(frozen=True)
class Overview:
    now: float
    cannot_write: CannotWrite | None
    workers: list[Worker]
    agents: list[AgentUse]
    overdue: dict[str, float]
    """By step, how late the oldest is. Waiting for a limit or a pause is not being late."""
    deliveries: dict[str, int]
    deliveries_retrying: int
    """Those of the pending that have had a failed attempt."""
    retrying_ask_id: str | None
    """The ask of one of those."""
    latest_failures: list[Failure]
    owner_messages: MessageTrouble

    @property
    def live_workers(self) -> int:
        return sum(worker.alive for worker in self.workers)

    @property
    def degraded_workers(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.alive and worker.broker_fault]


def overview(
    db: Database, caller: Caller, limits: Limits, now: float, default_agent: int | None = None
) -> Overview:
    shared = upkeep.overdue(db)
    with db.read() as connection:
        # After the clock is set back, a dead worker's last heartbeat is in the future.
        known = [
            Worker(row.name, row.seen_at, abs(now - row.seen_at) < ALIVE_SECONDS, row.broker_fault)
            for row in connection.execute(select(workers).order_by(workers.c.name))
            if not row.stopped
        ]
    cannot_write = _cannot_write(db, known)
    with db.read() as connection:
        uses = agent_uses(connection, caller, limits, now, default_agent)
        retrying, retrying_ask_id = _deliveries_retrying(connection, caller)
        late = {
            step: max((use.overdue[step] for use in uses), default=0) for step in ("submit", "poll")
        }
        late["submit"] = max(late["submit"], shared.get("lost_submit", 0))
        late |= {step: shared.get(step, 0) for step in ("deliver", "notify", "deadline")}
        return Overview(
            now=now,
            cannot_write=cannot_write,
            workers=known,
            agents=uses,
            overdue=late,
            deliveries=_delivery_counts(connection, caller),
            deliveries_retrying=retrying,
            retrying_ask_id=retrying_ask_id,
            latest_failures=_latest_failures(connection, caller),
            owner_messages=outbox.trouble(connection, caller),
        )


def delivery_statuses(db: Database, ask_ids: list[str]) -> dict[str, str]:
    """For each of these asks that has sent a webhook, how its worst one is faring."""
    query = (
        select(asks.c.id, deliveries.c.status)
        .select_from(asks.join(events).join(deliveries))
        .where(asks.c.id.in_(ask_ids))
    )
    with db.read() as connection:
        rows = connection.execute(query).all()
    best_first = ["delivered", "pending", "failed"]
    return {row.id: row.status for row in sorted(rows, key=lambda r: best_first.index(r.status))}


def _cannot_write(db: Database, known: list[Worker]) -> CannotWrite | None:
    """A heartbeat is a write, so only when there is none does this try one of its own."""
    if not any(worker.alive for worker in known):
        with suppress(CannotWrite):
            upkeep.check_writable(db)
    return db.faults.cannot_write


def _own(caller: Caller) -> list[ColumnElement[bool]]:
    # A lookup for each delivery, as a join could be planned from the caller's whole history.
    owner = select(events.c.caller).where(events.c.position == deliveries.c.event)
    return [] if caller.admin else [owner.scalar_subquery() == caller.number]


def _delivery_counts(connection: Connection, caller: Caller) -> dict[str, int]:
    times = {"pending": deliveries.c.due_at, "failed": deliveries.c.failed_at}
    return {
        status: connection.execute(select(func.count()).where(at > 0, *_own(caller))).scalar_one()
        for status, at in times.items()
    }


def _deliveries_retrying(connection: Connection, caller: Caller) -> tuple[int, str | None]:
    tried = select(func.count(), func.max(deliveries.c.ask_id)).where(
        deliveries.c.due_at > 0, deliveries.c.tries > 0, *_own(caller)
    )
    count, ask_id = connection.execute(tried).one()
    return count, ask_id


def _latest_failures(connection: Connection, caller: Caller) -> list[Failure]:
    query = (
        select(deliveries.c.ask_id, deliveries.c.receiver, deliveries.c.failed_at)
        .where(deliveries.c.failed_at > 0, *_own(caller))
        .order_by(deliveries.c.failed_at.desc())
        .limit(FAILURES_LISTED)
    )
    return [Failure(*row) for row in connection.execute(query)]
