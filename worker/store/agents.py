"""Agent ids and what each has used of its limits. The agent's row is the lock on both."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields

from sqlalchemy import Connection, Double, bindparam, delete, func, insert, select, update

from worker.rules.limits import Allowance, Limits, Rate, Usage
from worker.rules.state import Step
from worker.store.database import Database
from worker.store.rows import AnyRow
from worker.store.tables import AgentRow, RelayRow, agents, asks, callers, calls

REPLY_SECONDS = 8
"""A call that is still out counts against its limit as if its reply came this long after it."""

# A minimum, unlike EXISTS, is one index probe on every planner.
FIRST_DUE = {
    step: select(func.min(asks.c.due_at))
    .where(asks.c.next_step == step, asks.c.agent == agents.c.number, asks.c.due_at.is_not(None))
    .correlate(agents)
    .scalar_subquery()
    for step in ("submit", "poll")
}
_WITH_WORK = {
    step: select(agents).where(first <= bindparam("now")).order_by(agents.c.number)
    for step, first in FIRST_DUE.items()
}
_NUMBERED = select(agents).where(agents.c.number.in_(bindparam("numbers"))).order_by("number")
_NUMBERED_LOCKED = _NUMBERED.with_for_update(key_share=True)
_OF_ASKS_LOCKED = (
    select(agents)
    .where(agents.c.number.in_(select(asks.c.agent).where(asks.c.id.in_(bindparam("ids")))))
    .order_by(agents.c.number)
    .with_for_update(key_share=True)
)
# The additions keep the planner on the few claimed rows, and off the many queued ones.
SUBMITTING = (asks.c.claimed_at > 0) & (asks.c.next_step + "" == "submit")
_IN_FLIGHT = select(func.count()).where(SUBMITTING, asks.c.agent + 0 == bindparam("agent"))
# An ask that shares another's question has none of its own.
STILL_OPEN = (asks.c.open_until > bindparam("now", type_=Double)) & asks.c.reused_from.is_(None)
_OPEN = select(func.count(), func.min(asks.c.open_until)).where(
    asks.c.agent == bindparam("agent"), STILL_OPEN
)
_CALLS = calls.c.agent == bindparam("whose"), calls.c.kind == bindparam("step")
_RECENT_CALLS = select(func.count(), func.min(calls.c.at)).where(
    *_CALLS, calls.c.at > bindparam("since")
)
_FORGET_CALLS = delete(calls).where(*_CALLS, calls.c.at <= bindparam("since"))
_CALLS_OUT = select(calls.c.number).where(*_CALLS, calls.c.at == bindparam("expected"))
_RETIME_CALLS = update(calls).where(calls.c.number.in_(_CALLS_OUT.limit(bindparam("count"))))
_SAVE = (
    update(agents)
    .where(agents.c.number == bindparam("which"))
    .values(
        submit_errors=agents.c.submit_errors + bindparam("failed_submits"),
        read_errors=agents.c.read_errors + bindparam("failed_reads"),
    )
)


@dataclass(frozen=True)
class Agent:
    number: int
    agent_id: str = field(repr=False)
    allowance: Allowance


def register(db: Database, agent_id: str) -> int:
    """The number that stands for an agent id everywhere else."""
    with db.session(write=True) as session:
        # Processes take turns: on Postgres, an insert that loses a race still uses up a number.
        session.get(RelayRow, 1, with_for_update=True)
        known = select(agents.c.number).where(agents.c.agent_id == agent_id)
        if not session.scalar(known):
            session.add(AgentRow(agent_id=agent_id))
        return int(session.scalars(known).one())


def adopt_queued(db: Database, agent: int) -> None:
    """Move queued asks over to a changed `ASK_A_HUMAN_AGENT_ID`, such as a corrected typo."""
    without_own = select(callers.c.number).where(callers.c.agent.is_(None))
    waiting = asks.c.turn.is_not(None) & asks.c.claimed_at.is_(None)
    with db.write() as connection:
        connection.execute(
            update(asks)
            .where(waiting, asks.c.caller.in_(without_own), asks.c.agent != agent)
            .values(agent=agent)
        )


def with_work(connection: Connection, step: Step, now: float) -> list[Agent]:
    return [from_row(row) for row in connection.execute(_WITH_WORK[step], {"now": now})]


def lock_for(connection: Connection, ask_ids: Collection[str]) -> list[Agent]:
    """Lock the agents of these asks, so that claims on one allowance take turns."""
    return [from_row(row) for row in connection.execute(_OF_ASKS_LOCKED, {"ids": list(ask_ids)})]


def numbered(connection: Connection, numbers: Iterable[int], *, lock: bool) -> dict[int, Agent]:
    query = _NUMBERED_LOCKED if lock else _NUMBERED
    rows = connection.execute(query, {"numbers": list(numbers)})
    return {row.number: from_row(row) for row in rows}


def from_row(row: AnyRow) -> Agent:
    allowance = Allowance(**{each.name: getattr(row, each.name) for each in fields(Allowance)})
    return Agent(row.number, row.agent_id, allowance)


def save(
    connection: Connection,
    agent: Agent,
    allowance: Allowance,
    *,
    failed_submits: int = 0,
    failed_reads: int = 0,
) -> None:
    if failed_submits or failed_reads or allowance != agent.allowance:
        failed = {"failed_submits": failed_submits, "failed_reads": failed_reads}
        connection.execute(_SAVE, {"which": agent.number, **vars(allowance), **failed})


def usage(connection: Connection, agent: int, limits: Limits, now: float) -> Usage:
    """What counts against the limits that are on."""
    in_flight = connection.execute(_IN_FLIGHT, {"agent": agent}).scalar_one()
    # In flight is counted first: a submit that lands in between is then counted twice, not never.
    recent, first_at = _recent(connection, agent, "submit", limits.submits, now)
    still_open, first_expiry = _open(connection, agent, now) if limits.max_open else (0, None)
    return Usage(recent, still_open, in_flight, first_at, first_expiry)


def open_questions(connection: Connection, agent: int, now: float) -> int:
    return _open(connection, agent, now)[0]


def recent_calls(
    connection: Connection, agent: int, kind: Step, rate: Rate | None, now: float
) -> int:
    """Calls in the limit's window. They are only noted while there is a limit."""
    return _recent(connection, agent, kind, rate, now)[0]


def note_calls(
    connection: Connection,
    agent: int,
    kind: Step,
    count: int,
    rate: Rate,
    now: float,
    *,
    out_of_turn: int = 0,
) -> None:
    """Count calls that are about to leave, dated ahead until `retime_calls` knows better."""
    connection.execute(_FORGET_CALLS, {"whose": agent, "step": kind, "since": now - rate.seconds})
    out = {"agent": agent, "kind": kind, "at": now + REPLY_SECONDS}
    rows = [out | {"out_of_turn": index < out_of_turn} for index in range(count)]
    connection.execute(insert(calls), rows)


def note_holds(connection: Connection, agent: int, count: int, rate: Rate, now: float) -> None:
    """Count the turns of asks that the window holds. They count against no real limit."""
    connection.execute(_FORGET_CALLS, {"whose": agent, "step": "hold", "since": now - rate.seconds})
    connection.execute(insert(calls), [{"agent": agent, "kind": "hold", "at": now}] * count)


def retime_calls(
    connection: Connection, agent: int, kind: Step, began_at: float, count: int, at: float
) -> None:
    """Move calls' timestamps to their reply, by when the service has certainly counted them."""
    these = {"whose": agent, "step": kind, "expected": began_at + REPLY_SECONDS, "count": count}
    connection.execute(_RETIME_CALLS, {**these, "at": at})


def _open(connection: Connection, agent: int, now: float) -> tuple[int, float | None]:
    count, first_expiry = connection.execute(_OPEN, {"agent": agent, "now": now}).one()
    return count, first_expiry


def _recent(
    connection: Connection, agent: int, kind: Step, rate: Rate | None, now: float
) -> tuple[int, float | None]:
    if not rate:
        return 0, None
    terms = {"whose": agent, "step": kind, "since": now - rate.seconds}
    count, first_at = connection.execute(_RECENT_CALLS, terms).one()
    return count, first_at
