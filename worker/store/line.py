"""The head of an agent id's line, read from indexes that are already in its order."""

from sqlalchemy import Connection, Double, bindparam, case, func, or_, select, union_all

from worker.rules.line import NEAR, Ticket
from worker.store.rows import AnyRow
from worker.store.tables import asks, callers

UNHELD = asks.c.turn.is_not(None) & asks.c.held_at.is_(None)
HELD = asks.c.turn.is_not(None) & asks.c.held_at.is_not(None)
TICKETS = select(
    asks.c.number,
    asks.c.id,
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
_IN_PARTS = [select(part.subquery()) for part in _PARTS]
_HEAD = union_all(*_IN_PARTS)
_CALLERS_FIRST = (
    select(asks.c.number)
    .where(asks.c.caller == callers.c.number, *_DUE)
    .order_by(asks.c.turn)
    .limit(1)
    .correlate(callers)
    .scalar_subquery()
)
_EACH_CALLERS_FIRST = TICKETS.where(
    asks.c.number.in_(select(_CALLERS_FIRST).select_from(callers)),
    asks.c.agent + 0 == bindparam("agent"),
)
_FIRST_URGENT = (
    select(func.min(asks.c.number))
    .where(asks.c.agent == bindparam("agent"), _IS_URGENT, *_DUE)
    .group_by(asks.c.caller + 0)
    .correlate(None)
)
_EACH_CALLERS_FIRST_URGENT = TICKETS.where(asks.c.number.in_(_FIRST_URGENT))
_HEAD_AND_FIRSTS = union_all(*_IN_PARTS, _EACH_CALLERS_FIRST, _EACH_CALLERS_FIRST_URGENT)
_URGENCY = case((_IS_URGENT, asks.c.decide_by), else_=bindparam("near"))
_LEAST_TRIED = _FIRST.order_by(asks.c.uncertain_submits, asks.c.failed_submits, _URGENCY, *_BY_TURN)
_OWN = select(asks.c.turn).where(asks.c.caller == bindparam("caller"), asks.c.turn.is_not(None))
_COUNT_OWN = select(func.count()).select_from(_OWN.limit(bindparam("most")).subquery())


def head(
    connection: Connection, agent: int, depth: int, now: float, *, of_each_caller: bool = False
) -> list[Ticket]:
    """The first `depth` due asks or more, in order.

    On request, each caller's first and its first urgent one as well, since those may be lone.
    """
    query = _HEAD_AND_FIRSTS if of_each_caller else _HEAD
    found = {ticket(row) for row in connection.execute(query, _terms(agent, depth, now))}
    return sorted(found, key=lambda ask: ask.rank(now))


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
