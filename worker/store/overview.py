"""How the relay stands right now, as far as a caller may see. Nothing here reads the history."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, func, select

from askrelay.models import Reason
from worker.rules import waiting
from worker.rules.limits import Limits, submit_room
from worker.store import agents, submits, tables, upkeep
from worker.store.agents import Agent
from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.rows import AnyRow
from worker.store.tables import asks, calls, deliveries, events, workers

ALIVE_SECONDS = 3 * upkeep.HEARTBEAT_SECONDS
FAILURES_LISTED = 5
_QUEUE_LOOKED_AT = 1000
"""A failed submit is put off, so it is among the last due, however long the queue."""
_TAKE_UP_SECONDS = 5
"""How long a worker may take to notice that a limit has let up."""
_LAST_SETTLED = select(func.max(asks.c.settled_at)).where(asks.c.settled_at.is_not(None))


@dataclass(frozen=True)
class Worker:
    name: str
    seen_at: float
    alive: bool
    broker_fault: str | None


@dataclass(frozen=True)
class Gauge:
    used: int | None
    """None when there is no limit, and so nothing is counted."""
    limit: int | None
    seconds: float | None = None


@dataclass(frozen=True)
class Pause:
    until: float
    why: str
    status: int | None


@dataclass(frozen=True)
class Retrying:
    """Queued asks whose submit has failed, and what the last in line was told."""

    count: int
    why: str


@dataclass(frozen=True)
class AgentUse:
    number: int
    gauges: dict[str, Gauge]
    pauses: dict[str, Pause]
    errors: dict[str, int]
    holding: Reason | None
    """The limit or pause that queued asks are waiting for, if any are."""
    overdue: dict[str, float]
    retrying: Retrying | None


@dataclass(frozen=True)
class Failure:
    ask_id: str
    receiver: str
    failed_at: float


@dataclass(frozen=True)
class Overview:
    now: float
    workers: list[Worker]
    agents: list[AgentUse]
    overdue: dict[str, float]
    """By step, how late the oldest is. Waiting for a limit or a pause is not being late."""
    deliveries: dict[str, int]
    deliveries_retrying: int
    """Those of the pending that have had a failed attempt."""
    latest_failures: list[Failure]

    @property
    def live_workers(self) -> int:
        return sum(worker.alive for worker in self.workers)

    @property
    def degraded_workers(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.alive and worker.broker_fault]


def overview(
    db: Database, caller: Caller, limits: Limits, now: float, default_agent: int | None = None
) -> Overview:
    shared = upkeep.overdue(db, now)
    first_due = (first.label(step) for step, first in agents.FIRST_DUE.items())
    visible = select(tables.agents, *first_due).order_by(tables.agents.c.number)
    if not caller.admin:
        visible = visible.where(tables.agents.c.number == (caller.agent or default_agent))
    with db.read() as connection:
        rows = connection.execute(visible).all()
        uses = [_use(connection, row, caller, limits, now) for row in rows]
        late = {
            step: max((use.overdue[step] for use in uses), default=0) for step in agents.FIRST_DUE
        }
        late["submit"] = max(late["submit"], shared.get("lost_submit", 0))
        return Overview(
            now=now,
            workers=[
                Worker(row.name, row.seen_at, now - row.seen_at < ALIVE_SECONDS, row.broker_fault)
                for row in connection.execute(select(workers).order_by(workers.c.name))
            ],
            agents=uses,
            overdue=late | {step: shared.get(step, 0) for step in ("deliver", "deadline")},
            deliveries=_delivery_counts(connection, caller),
            deliveries_retrying=_deliveries_retrying(connection, caller),
            latest_failures=_latest_failures(connection, caller),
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


def _use(
    connection: Connection, row: AnyRow, caller: Caller, limits: Limits, now: float
) -> AgentUse:
    agent = agents.from_row(row)
    allowance = agent.allowance
    holding = row.submit and _holding(connection, agent, row.submit, limits, now)
    pauses = {
        "submits": Pause(
            allowance.submits_paused_until,
            allowance.submits_paused_why,
            allowance.submits_paused_status,
        ),
        "reads": Pause(
            allowance.reads_paused_until, allowance.reads_paused_why, allowance.reads_paused_status
        ),
    }
    last_submit = select(func.max(calls.c.at)).where(
        calls.c.agent == row.number, calls.c.kind == "submit"
    )
    submits_free_since = now if holding else connection.scalar(last_submit) or 0
    since = {
        "submit": max(row.submit or now, allowance.submits_paused_until, submits_free_since),
        "poll": max(row.poll or now, allowance.reads_paused_until, allowance.reads_paid_until),
    }
    return AgentUse(
        number=row.number,
        gauges=_gauges(connection, row.number, limits, now),
        pauses={kind: pause for kind, pause in pauses.items() if pause.until > now},
        errors={"submits": row.submit_errors, "reads": row.read_errors},
        holding=holding,
        overdue={step: max(now - at, 0) for step, at in since.items()},
        retrying=_submits_retrying(connection, row.number, caller),
    )


def _submits_retrying(connection: Connection, agent: int, caller: Caller) -> Retrying | None:
    last = (
        select(asks.c.caller, asks.c.failed_submits, asks.c.error, asks.c.due_at)
        .where(asks.c.next_step == "submit", asks.c.agent == agent, asks.c.due_at.is_not(None))
        .order_by(asks.c.due_at.desc())
        .limit(_QUEUE_LOOKED_AT)
        .subquery()
    )
    failed = select(last.c.error).where(last.c.failed_submits > 0).order_by(last.c.due_at.desc())
    if not caller.admin:
        failed = failed.where(last.c.caller == caller.number)
    errors = connection.scalars(failed).all()
    for error in errors:
        # A damaged row must not take the overview with it.
        with suppress(ValidationError):
            return Retrying(len(errors), Reason.model_validate_json(error).message)
    return None


def _holding(
    connection: Connection, agent: Agent, first_due: float, limits: Limits, now: float
) -> Reason | None:
    lately = now - _TAKE_UP_SECONDS
    usage = agents.usage(connection, agent.number, limits, lately)
    room, reason = submit_room(agent.allowance, usage, limits, lately)
    limited = reason.code != "TURN"
    if limits.max_undecided and first_due <= lately and (room or not limited):
        just_freed = (connection.scalar(_LAST_SETTLED) or 0) > lately
        if just_freed or not submits.next_posts(connection, agent, limits, lately):
            return waiting.for_a_place(limits.max_undecided)
    return reason if limited else None


def _gauges(connection: Connection, agent: int, limits: Limits, now: float) -> dict[str, Gauge]:
    gauges = dict.fromkeys(["submits", "reads"], Gauge(None, None))
    if rate := limits.submits:
        used = agents.recent_calls(connection, agent, "submit", rate, now)
        gauges["submits"] = Gauge(used, rate.count, rate.seconds)
    if rate := limits.reads:
        used = agents.recent_calls(connection, agent, "poll", rate, now)
        gauges["reads"] = Gauge(used, rate.count, rate.seconds)
    still_open = agents.open_questions(connection, agent, now)
    return gauges | {"open": Gauge(still_open, limits.max_open or None)}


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


def _deliveries_retrying(connection: Connection, caller: Caller) -> int:
    tried = select(func.count()).where(deliveries.c.due_at > 0, deliveries.c.tries > 0)
    return connection.execute(tried.where(*_own(caller))).scalar_one()


def _latest_failures(connection: Connection, caller: Caller) -> list[Failure]:
    query = (
        select(deliveries.c.ask_id, deliveries.c.receiver, deliveries.c.failed_at)
        .where(deliveries.c.failed_at > 0, *_own(caller))
        .order_by(deliveries.c.failed_at.desc())
        .limit(FAILURES_LISTED)
    )
    return [Failure(*row) for row in connection.execute(query)]
