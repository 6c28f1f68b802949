"""Agent ids and the calls that each has made. The agent's row is the lock on its limits."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import (
    Connection,
    Integer,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    select,
    update,
)

from worker.asks.ask import Step
from worker.db.database import Database
from worker.db.rows import AnyRow
from worker.db.tables import AgentRow, RelayRow, agents, asks, callers, calls, questions
from worker.limits.limiter import LimiterState, Limits

NUMBER = literal_column("agents.number", Integer)
"""For a subquery about the agent. In SQLite's RETURNING, a column would lose its table's name."""

_LOCK = select(agents).order_by(agents.c.number).with_for_update(of=agents, key_share=True)
_OF_NAMED_ASKS = (
    select(questions.c.agent).join_from(asks, questions).where(asks.c.id.in_(bindparam("ids")))
)
LOCK_OF_NAMED_ASKS = _LOCK.with_only_columns(agents.c.number).where(
    agents.c.number.in_(_OF_NAMED_ASKS)
)
_LOCK_BY_NUMBER = _LOCK.where(agents.c.number.in_(bindparam("numbers")))
_INSERT_CALLS = insert(calls).inline()
_UPDATE_LIMITER = (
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
    state: LimiterState
    backlog: bool = True
    """Its queue may hold questions that wait for what a call frees. A claim finds that out."""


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
    """Move unposted questions to a changed `ASK_A_HUMAN_AGENT_ID`, such as a corrected typo."""
    without_own = questions.c.caller.in_(select(callers.c.number).where(callers.c.agent.is_(None)))
    others = questions.c.position.is_not(None), without_own, questions.c.agent != agent
    # They must take their locks in the usual order.
    in_order = select(questions.c.number).where(*others).order_by(questions.c.number)
    locked = questions.c.number.in_(in_order.with_for_update(key_share=True))
    with db.write() as connection:
        connection.execute(update(questions).where(locked).values(agent=agent))


def lock(connection: Connection, numbers: Iterable[int]) -> list[Agent]:
    return [
        from_row(row) for row in connection.execute(_LOCK_BY_NUMBER, {"numbers": list(numbers)})
    ]


def from_row(row: AnyRow) -> Agent:
    state = LimiterState(**{each.name: getattr(row, each.name) for each in fields(LimiterState)})
    return Agent(row.number, row.agent_id, state)


def save(
    connection: Connection,
    agent: Agent,
    state: LimiterState,
    *,
    failed_submits: int = 0,
    failed_reads: int = 0,
) -> None:
    if failed_submits or failed_reads or state != agent.state:
        failed = {"failed_submits": failed_submits, "failed_reads": failed_reads}
        connection.execute(_UPDATE_LIMITER, {"which": agent.number, **vars(state), **failed})


def count_and_first_call(kind: Step) -> list[Any]:
    """Two columns for a query of `agents`, about its calls since the parameter `since`."""
    recent = calls.c.agent == NUMBER, calls.c.kind == kind, calls.c.at > bindparam("since")
    figures = func.count(), func.min(calls.c.at)
    return [select(each).where(*recent).scalar_subquery() for each in figures]


def note_calls(connection: Connection, kind: Step, whose: Collection[int], now: float) -> None:
    """Count a call for each of these agent numbers. Until its reply, a call counts by its lease."""
    if whose:
        connection.execute(_INSERT_CALLS, [{"agent": n, "kind": kind, "at": now} for n in whose])


def forget_calls(db: Database, limits: Limits) -> None:
    longest = max((rate.seconds for rate in (limits.submits, limits.reads) if rate), default=0)
    with db.write() as connection:
        connection.execute(delete(calls).where(calls.c.at <= db.clock() - longest))
