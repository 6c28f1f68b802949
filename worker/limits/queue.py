"""The queue of unposted questions: joining it, and reading what `plan` decides on."""

import math
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Executable,
    ScalarSelect,
    Select,
    bindparam,
    case,
    func,
    literal,
    select,
    union_all,
)

from worker.asks.question import Question, QuestionState
from worker.db.claims import NOW, free
from worker.db.tables import agents, questions
from worker.errors import LimitReached
from worker.limits.agents import NUMBER, Agent, count_and_first_call, from_row
from worker.limits.limiter import Limits, Usage, since, submit_capacity
from worker.limits.plan import Plan, order, plan
from worker.limits.window import NEAR, Entry

DEPTH = 50
"""How far down the queue the plan looks. Callers take turns in it, so each one's first is near."""

IN_QUEUE = questions.c.position.is_not(None)
# "+ 0" keeps the planner on the index that is in the order asked for.
POSTABLE = IN_QUEUE & (questions.c.due_at + 0 <= NOW) & (questions.c.post_by > NOW)
POSTABLE &= questions.c.leased_until.is_(None)
POSTING = (questions.c.state == "posting") & questions.c.due_at.is_not(None)


def first_due(state: QuestionState) -> ScalarSelect[Any]:
    """A column for a query of `agents`. A minimum, unlike EXISTS, is one probe on every planner."""
    unclaimed = questions.c.state == state, questions.c.due_at.is_not(None), free(questions)
    return _of_agent(func.min(questions.c.due_at), *unclaimed)


def longer_than(length: int) -> ColumnElement[bool]:
    """A column for a query of `agents`: does its queue have more questions than this?"""
    own = select(questions.c.position).where(questions.c.agent == NUMBER, IN_QUEUE)
    return own.order_by(questions.c.position).offset(length).limit(1).scalar_subquery().is_not(None)


def _of_agent(figure: Any, *where: Any) -> ScalarSelect[Any]:
    return select(figure).where(questions.c.agent == NUMBER, *where).scalar_subquery()


_STILL_OPEN = questions.c.expires_at > NOW, questions.c.state + "" == "open"
_RECENT_SUBMITS, _FIRST_SUBMIT = count_and_first_call("submit")
_HAS_QUEUE = longer_than(0)
_SELECT_USAGES = select(
    agents,
    _RECENT_SUBMITS,
    _of_agent(func.count(), *_STILL_OPEN),
    _of_agent(func.count(), POSTING),
    _FIRST_SUBMIT,
    _of_agent(func.min(questions.c.expires_at), *_STILL_OPEN),
    _HAS_QUEUE,
).order_by(agents.c.number)
"""Each agent with its `Usage`. In one statement, a submit that lands meanwhile counts once."""
_SELECT_USAGES_BY_NUMBER = _SELECT_USAGES.where(agents.c.number.in_(bindparam("numbers")))
_SELECT_USAGES_WITH_A_QUEUE = _SELECT_USAGES.where(_HAS_QUEUE)

_IS_URGENT = questions.c.decide_by <= NOW + NEAR
_URGENCY = case((_IS_URGENT, questions.c.decide_by), else_=literal(math.inf, Double))
_ENTRY = {name: _URGENCY if name == "urgency" else questions.c[name] for name in Entry._fields}


def _select_entries(*where: Any, in_slot: bool = False) -> Select[Any]:
    columns = (column.label(name) for name, column in _ENTRY.items())
    theirs = questions.c.agent == bindparam("agent")
    return select(literal(in_slot).label("in_slot"), *columns).where(theirs, *where)


@cache
def _select_slots_and_head(sort_by: Sequence[str]) -> Executable:
    """An agent's questions that have a slot in the window, and the head of its queue.

    No index can hold urgency, which changes with the time, so the head is read in two parts: the
    urgent questions, and the first of all by the rest of the order.
    """
    urgent = _select_entries(POSTABLE, _IS_URGENT, questions.c.caller.not_in(bindparam("skipped")))
    by_deadline = _ENTRY | {"urgency": questions.c.decide_by}
    heads = (
        urgent.order_by(*(by_deadline[name] for name in sort_by)),
        _select_entries(POSTABLE).order_by(
            *(_ENTRY[name] for name in sort_by if name != "urgency")
        ),
    )
    return union_all(
        _select_entries(POSTING, in_slot=True),
        _select_entries(questions.c.slot_until > NOW, in_slot=True),
        *(select(head.limit(bindparam("depth")).subquery()) for head in heads),
    )


_OWN_POSITIONS = select(questions.c.position).where(
    questions.c.caller == bindparam("caller"), IN_QUEUE
)
_COUNT_QUEUED = select(func.count()).select_from(_OWN_POSITIONS.limit(bindparam("most")).subquery())
_DUE_POSITIONS = select(questions.c.position).where(
    questions.c.agent == bindparam("agent"), POSTABLE
)
_SELECT_QUEUE_ENDS = select(
    _DUE_POSITIONS.order_by(questions.c.position).limit(1).scalar_subquery(),
    _OWN_POSITIONS.order_by(questions.c.position).limit(1).scalar_subquery(),
    _OWN_POSITIONS.order_by(questions.c.position.desc()).limit(1).scalar_subquery(),
)
"""The position at the head of an agent's queue, and a caller's first and last."""


def next_position(connection: Connection, of: Question, wanted: int, most: int, now: float) -> int:
    """Where a caller's new questions go: behind its own, and in turn with other callers'."""
    terms = {"caller": of.caller, "agent": of.agent, "now": now}
    head, first, last = connection.execute(_SELECT_QUEUE_ENDS, terms).one()
    # Counting is slow in a long queue, and the positions show when there is no need.
    at_most = 0 if last is None else last - first + 1
    if 0 < most < at_most + wanted and queued(connection, of.caller, most) + wanted > most:
        raise LimitReached(f"a caller may have {most} asks queued (ASKRELAY_MAX_QUEUED)")
    return max(head or 0, 0 if last is None else last + 1)


def queued(connection: Connection, caller: int, most: int) -> int:
    """How many questions the caller has in the queue, counting up to `most`."""
    return int(connection.execute(_COUNT_QUEUED, {"caller": caller, "most": most}).scalar_one())


def plans(
    connection: Connection, limits: Limits, now: float, numbers: Collection[int] | None = None
) -> dict[Agent, Plan]:
    """For these agent ids, or else for all that have a question in the queue."""
    return {
        agent: _plan(connection, agent, usage, limits, now)
        for agent, usage in usages(connection, limits, now, numbers).items()
    }


def usages(
    connection: Connection, limits: Limits, now: float, numbers: Collection[int] | None = None
) -> dict[Agent, Usage]:
    query = _SELECT_USAGES_WITH_A_QUEUE if numbers is None else _SELECT_USAGES_BY_NUMBER
    terms = {"now": now, "since": since(limits.submits, now), "numbers": list(numbers or ())}
    rows = connection.execute(query, terms)
    return {from_row(row): Usage(*row[len(agents.c) :]) for row in rows}


def _plan(connection: Connection, agent: Agent, usage: Usage, limits: Limits, now: float) -> Plan:
    capacity, limit = submit_capacity(agent.state, usage, limits, now)
    if limit or not usage.has_queue:
        return plan([], [], agent.state, usage, limits, now)
    query, depth = _select_slots_and_head(order(agent.state)), max(capacity, DEPTH)
    terms = {"agent": agent.number, "now": now, "depth": depth}
    rows = connection.execute(query, terms | {"skipped": []}).all()
    slots = [Entry(*row[1:]) for row in rows if row.in_slot]
    urgent = [row.caller for row in rows if row.urgency < math.inf and not row.in_slot]
    if len(urgent) >= depth:
        # Urgent questions take no turns, so one caller's burst could hide another's lone one.
        rows = [*rows, *connection.execute(query, terms | {"skipped": list(set(urgent))})]
    head = {Entry(*row[1:]) for row in rows if not row.in_slot}
    return plan(head, slots, agent.state, usage, limits, now)
