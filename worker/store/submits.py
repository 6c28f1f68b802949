"""Claiming queued asks within the limits, in fair order, and recording their submits."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, bindparam, select

from worker.rules import lifecycle
from worker.rules.changes import Change
from worker.rules.limits import Limits, after_submit, submit_room
from worker.rules.outcomes import Created, SubmitOutcome
from worker.rules.state import AskState
from worker.rules.timing import Timing
from worker.store import agents, claims, leases
from worker.store.agents import Agent
from worker.store.claims import AskClaim
from worker.store.database import Database
from worker.store.rows import AnyRow
from worker.store.tables import asks

# "+ 0" keeps the planner on the index that is already in this order.
_DUE = (
    select(asks.c.id, asks.c.due_at)
    .where(asks.c.agent == bindparam("agent"), asks.c.turn.is_not(None))
    .where(asks.c.due_at + 0 <= bindparam("now"), asks.c.settle_by + 0 > bindparam("now"))
    .where(asks.c.claimed_at.is_(None))
    .limit(bindparam("room"))
)
_FAIR_ORDER = asks.c.decide_by, asks.c.turn, asks.c.number
_IN_LINE = _DUE.order_by(*_FAIR_ORDER)
_LEAST_TRIED = _DUE.order_by(asks.c.uncertain_submits, asks.c.failed_submits, *_FAIR_ORDER)


def ready(db: Database, limits: Limits, now: float, *, late_by: float = 0) -> list[str]:
    """The ids of the asks whose turn has come, in order."""
    with db.read() as connection:
        return [
            row.id
            for agent in agents.with_work(connection, "submit", now - late_by)
            for row in _next_in_line(connection, agent, limits, now)
            if row.due_at <= now - late_by
        ]


def claim(
    db: Database, ask_ids: Collection[str], limits: Limits, timing: Timing, now: float
) -> list[AskClaim]:
    """Lease those of these asks whose turn has come. That also records that a POST may be out."""
    claimed: list[AskClaim] = []
    until = leases.term(timing, now)
    with db.write() as connection:
        for agent in agents.lock_for(connection, ask_ids):
            ahead = {row.id for row in _next_in_line(connection, agent, limits, now)}
            own = claims.lease(connection, agent, "submit", ahead & set(ask_ids), now, until())
            claimed += own
            if own and (rate := limits.submits):
                agents.note_calls(connection, agent.number, "submit", len(own), rate, now)
    return claimed


def record(
    db: Database,
    replies: Mapping[AskClaim, SubmitOutcome],
    limits: Limits,
    timing: Timing,
    now: float,
) -> list[Change]:
    def rule(ask: AskState, _: AskClaim, outcome: SubmitOutcome) -> AskState:
        return lifecycle.after_submit(ask, outcome, now, timing)

    with db.write() as connection:
        for agent in agents.numbered(connection, {c.agent for c in replies}, lock=True).values():
            own = {c: outcome for c, outcome in replies.items() if c.agent == agent.number}
            _update_allowance(connection, agent, own, timing, now)
        if limits.submits:
            claims.retime(connection, "submit", replies, now)
        return claims.write_back(db, connection, replies, rule, Created, now)


def _next_in_line(
    connection: Connection, agent: Agent, limits: Limits, now: float
) -> Sequence[AnyRow]:
    """The head of the agent's line, as far as the limits have room."""
    usage = agents.usage(connection, agent.number, limits, now)
    room, _ = submit_room(agent.allowance, usage, limits, now)
    if not room:
        return []
    # Probes go round the backlog, so that an outage does not use up any one ask's tries.
    query = _LEAST_TRIED if agent.allowance.probing else _IN_LINE
    return connection.execute(query, {"agent": agent.number, "now": now, "room": room}).all()


def _update_allowance(
    connection: Connection,
    agent: Agent,
    replies: Mapping[AskClaim, SubmitOutcome],
    timing: Timing,
    now: float,
) -> None:
    allowance = agent.allowance
    for each, outcome in replies.items():
        first_try = not each.ask.failed_submits
        allowance = after_submit(allowance, outcome, first_try, now, timing)
    failures = sum(not isinstance(outcome, Created) for outcome in replies.values())
    agents.save(connection, agent, allowance, failed_submits=failures)
