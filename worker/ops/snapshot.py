"""The relay's health, as far as a caller may see it: for the doctor, metrics and the console."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, get_args

from sqlalchemy import func, literal, select

from worker.asks.timing import HEARTBEAT_SECONDS
from worker.callers.keys import KEYLESS, Caller
from worker.db.database import Database
from worker.db.faults import CannotWrite
from worker.db.tables import deliveries, events, workers
from worker.limits.limiter import Limits
from worker.messages import outbox
from worker.messages.tries import Recipient
from worker.ops import agent_health, upkeep

ALIVE_SECONDS = 3 * HEARTBEAT_SECONDS

_WORKERS = select(workers).where(workers.c.stopped.is_not(True)).order_by(workers.c.name)
_TRIED = deliveries.c.tries > 0
_PENDING = select(
    func.count(), func.count().filter(_TRIED), func.max(deliveries.c.ask_id).filter(_TRIED)
).where(deliveries.c.due_at > 0)
_FAILED = select(
    *deliveries.c["ask_id", "receiver", "failed_at"], func.count().over().label("total")
)
_FAILED = _FAILED.where(deliveries.c.failed_at > 0).order_by(deliveries.c.failed_at.desc()).limit(5)
# A lookup for each delivery, as a join could be planned from the caller's whole history.
_SENDER = select(events.c.caller).where(events.c.position == deliveries.c.event).scalar_subquery()


@dataclass(frozen=True)
class Webhooks:
    pending: int
    retrying: int
    retrying_ask_id: str | None
    failed: int
    latest_failures: Sequence[Any]


@dataclass(frozen=True)
class Snapshot:
    now: float
    cannot_write: CannotWrite | None
    workers: Sequence[Any]
    """The rows of those that have not stopped cleanly, whether or not they are alive."""
    live_workers: Sequence[Any]
    broker_faults: list[str]
    """One for each live worker that is degraded."""
    agents: list[agent_health.AgentHealth]
    overdue: dict[str, float]
    """By step, how late the oldest is."""
    webhooks: Webhooks
    messages: dict[str, outbox.MessageTrouble]
    """By recipient."""


def take(
    db: Database, caller: Caller, limits: Limits, now: float, default_agent: int | None = None
) -> Snapshot:
    """Nothing here reads the history, so the cost does not grow with it."""
    # The keyless caller is let in only while there is no other, so all there is is its own.
    caller = replace(caller, admin=True) if caller == KEYLESS else caller
    own = [] if caller.admin else [literal(caller.number) == _SENDER]
    with db.read() as connection:
        known = connection.execute(_WORKERS).all()
        agents = agent_health.read(connection, caller, limits, now, default_agent)
        pending, retrying, example = connection.execute(_PENDING.where(*own)).one()
        failed = connection.execute(_FAILED.where(*own)).all()
        messages = {whom: outbox.trouble(connection, caller, whom) for whom in get_args(Recipient)}
    # After the clock is set back, a dead worker's last heartbeat is in the future.
    if not (live := [row for row in known if abs(now - row.seen_at) < ALIVE_SECONDS]):
        # A heartbeat would have shown that the database takes writes.
        with suppress(CannotWrite):
            upkeep.check_writable(db)
    late = upkeep.overdue(db)
    overdue = {
        "submit": max([late.get("lost_submit", 0), *(now - it.submit_due for it in agents)]),
        "poll": max([0, *(now - it.read_due for it in agents)]),
        **{step: late.get(step, 0) for step in ("deliver", "notify", "deadline")},
    }
    degraded = [row.broker_fault for row in live if row.broker_fault]
    webhooks = Webhooks(pending, retrying, example, failed[0].total if failed else 0, failed)
    return Snapshot(
        now, db.faults.cannot_write, known, live, degraded, agents, overdue, webhooks, messages
    )
