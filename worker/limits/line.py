"""The head of an agent id's line, read from indexes that are already in its order."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Connection, Double, bindparam, case, func, or_, select, union_all

from worker.db.rows import AnyRow
from worker.db.tables import agents, asks, callers
from worker.limits.agents import AGENTS
from worker.limits.order import NEAR, Ticket

UNHELD = asks.c.turn.is_not(None) & asks.c.held_at.is_(None)
HELD = asks.c.turn.is_not(None) & asks.c.held_at.is_not(None)
TICKETS = select(
    asks.c.number,
    asks.c.id,
    asks.c.agent,
    asks.c.caller,
    asks.c.created_at,
    asks.c.decide_by,
    asks.c.turn,
    asks.c.held_at,
    asks.c.received,
)

_NOW = bindparam("now", type_=Double)
# "+ 0" keeps the planner on the index that is already in the order asked for.
_DUE = (
    asks.c.turn.is_not(None),
    asks.c.due_at + 0 <= _NOW,
    asks.c.settle_by + 0 > _NOW,
    asks.c.claimed_at.is_(None),
    or_(asks.c.post_by.is_(None), asks.c.post_by > _NOW),
)
_FIRST = TICKETS.where(asks.c.agent == bindparam("agent"), *_DUE).limit(bindparam("depth"))
_BY_TURN = asks.c.turn, asks.c.number
_IS_URGENT = asks.c.decide_by <= bindparam("near")
_PARTS = (
    _FIRST.where(_IS_URGENT).order_by(asks.c.decide_by, *_BY_TURN),
    _FIRST.where(HELD).order_by(*_BY_TURN),
    _FIRST.where(UNHELD).order_by(*_BY_TURN),
)
_HEAD = union_all(*(select(part.subquery()) for part in _PARTS))

_ONE = select(asks.c.number).where(*_DUE).limit(1)
_CALLERS_FIRST = _ONE.where(asks.c.caller == callers.c.number).order_by(asks.c.turn)
_AGENTS_FIRST = _ONE.where(asks.c.agent == agents.c.number).order_by(*_BY_TURN)
_BY_DEADLINE = func.row_number().over(
    partition_by=[asks.c.agent, asks.c.caller], order_by=[asks.c.decide_by, *_BY_TURN]
)
_URGENT = (
    select(asks.c.number, _BY_DEADLINE.label("place"))
    .where(asks.c.agent.in_(AGENTS), _IS_URGENT, *_DUE)
    .subquery()
)
_FIRST_NUMBERS = union_all(
    select(_CALLERS_FIRST.correlate(callers).scalar_subquery()).select_from(callers),
    *(
        select(_AGENTS_FIRST.where(part).correlate(agents).scalar_subquery()).where(
            agents.c.number.in_(AGENTS)
        )
        for part in (HELD, UNHELD)
    ),
    select(_URGENT.c.number).where(_URGENT.c.place == 1),
)
_FIRSTS = TICKETS.where(asks.c.number.in_(_FIRST_NUMBERS), (asks.c.agent + 0).in_(AGENTS))
_URGENCY = case((_IS_URGENT, asks.c.decide_by), else_=bindparam("near"))
_LEAST_TRIED = _FIRST.order_by(asks.c.uncertain_submits, asks.c.failed_submits, _URGENCY, *_BY_TURN)
_OWN = select(asks.c.turn).where(asks.c.caller == bindparam("caller"), asks.c.turn.is_not(None))
_COUNT_OWN = select(func.count()).select_from(_OWN.limit(bindparam("most")).subquery())


def head(connection: Connection, agent: int, depth: int, now: float) -> list[Ticket]:
    """The first `depth` due asks or more, in order."""
    found = {ticket(row) for row in connection.execute(_HEAD, _terms(agent, depth, now))}
    return sorted(found, key=lambda ask: ask.rank(now))


def firsts(connection: Connection, numbers: Collection[int], now: float) -> dict[int, list[Ticket]]:
    """For each agent, its first held and unheld asks, and each caller's first and most urgent.

    If none of these has a place in the window, no ask behind them has.
    """
    found = defaultdict(list)
    terms = {"agents": list(numbers), "now": now, "near": now + NEAR}
    for row in connection.execute(_FIRSTS, terms):
        found[row.agent].append(ticket(row))
    return found


def least_tried(connection: Connection, agent: int, depth: int, now: float) -> list[Ticket]:
    return [ticket(row) for row in connection.execute(_LEAST_TRIED, _terms(agent, depth, now))]


def count_queued(connection: Connection, caller: int, most: int) -> int:
    return connection.execute(_COUNT_OWN, {"caller": caller, "most": most}).scalar_one()


def ticket(row: AnyRow) -> Ticket:
    held, answered = row.held_at is not None, row.received > 0
    return Ticket(
        row.number, row.id, row.caller, row.created_at, row.decide_by, row.turn, held, answered
    )


def _terms(agent: int, depth: int, now: float) -> dict[str, float]:
    return {"agent": agent, "depth": depth, "now": now, "near": now + NEAR}
