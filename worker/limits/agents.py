"""Agent ids and what each has used of its limits. The agent's row is the lock on both."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields

from sqlalchemy import (
    Connection,
    Double,
    Executable,
    Integer,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from worker.asks.ask import Step
from worker.db.database import Database
from worker.db.rows import AnyRow
from worker.db.tables import AgentRow, RelayRow, agents, asks, callers, calls
from worker.limits.allowance import Allowance, Limits, Rate, Usage
from worker.steps.sharing import POSTER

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
AGENTS = bindparam("agents", type_=Integer, expanding=True)
_IN_FLIGHT = select(asks.c.agent).where(SUBMITTING)
STILL_OPEN = asks.c.open_until > bindparam("now", type_=Double)
_OPEN = (
    select(asks.c.agent, func.count(POSTER.distinct()), func.min(asks.c.open_until))
    .where(asks.c.agent.in_(AGENTS), STILL_OPEN)
    .group_by(asks.c.agent)
)
_RECENT_CALLS = (
    select(calls.c.agent, func.count(), func.min(calls.c.at))
    .where(calls.c.agent.in_(AGENTS), calls.c.kind == bindparam("step"))
    .where(calls.c.at > bindparam("since"))
    .group_by(calls.c.agent)
)
_CALLS = calls.c.agent == bindparam("whose"), calls.c.kind == bindparam("step")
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


@dataclass(frozen=True)
class Tally:
    count: int = 0
    first_at: float | None = None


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
    waiting = (asks.c.status == "queued") & asks.c.claimed_at.is_(None)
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


def usages(
    connection: Connection, numbers: Collection[int], limits: Limits, now: float
) -> dict[int, Usage]:
    """What counts against the limits that are on."""
    in_flight = Counter(connection.scalars(_IN_FLIGHT))
    # In flight is counted first: a submit that lands in between is then counted twice, not never.
    recent = calls_in_window(connection, numbers, "submit", limits.submits, now)
    out = open_questions(connection, numbers if limits.max_open else [], now)
    return {
        n: Usage(recent[n].count, out[n].count, in_flight[n], recent[n].first_at, out[n].first_at)
        for n in numbers
    }


def usage(connection: Connection, agent: int, limits: Limits, now: float) -> Usage:
    return usages(connection, [agent], limits, now)[agent]


def open_questions(
    connection: Connection, numbers: Collection[int], now: float
) -> defaultdict[int, Tally]:
    return tallies(connection, _OPEN, numbers, now=now)


def calls_in_window(
    connection: Connection, numbers: Collection[int], kind: Step, rate: Rate | None, now: float
) -> defaultdict[int, Tally]:
    """Calls are only noted while there is a limit."""
    if not rate:
        return defaultdict(Tally)
    return tallies(connection, _RECENT_CALLS, numbers, step=kind, since=now - rate.seconds)


def tallies(
    connection: Connection, query: Executable, numbers: Collection[int], **terms: object
) -> defaultdict[int, Tally]:
    """`query` gives a row for each of `AGENTS` that has anything to count."""
    rows = connection.execute(query, {"agents": list(numbers), **terms}).all() if numbers else []
    return defaultdict(Tally, {agent: Tally(*figures) for agent, *figures in rows})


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
