"""The line of unposted questions: joining it, and the snapshot that `plan` decides on."""

import math
from collections.abc import Collection
from typing import Any

from sqlalchemy import (
    Connection,
    Executable,
    ScalarSelect,
    Select,
    bindparam,
    func,
    literal,
    select,
    union_all,
)

from worker.asks.question import Question, QuestionState
from worker.db.claims import NOW, free
from worker.db.tables import agents, questions
from worker.errors import LimitReached
from worker.limits.agents import Agent, count_and_first_call, from_row
from worker.limits.limiter import Limits, Usage, submit_capacity
from worker.limits.plan import Plan, QueueState, plan
from worker.limits.window import NEAR, Entry, urgency

DEPTH = 50
"""How far down the line the plan looks. Callers take turns in it, so each one's first is near."""

IN_QUEUE = questions.c.turn.is_not(None)
# "+ 0" keeps the planner on the index that is in the order asked for.
POSTABLE = IN_QUEUE & (questions.c.due_at + 0 <= NOW) & (questions.c.post_by > NOW)
POSTABLE &= questions.c.leased_until.is_(None)
POSTING = (questions.c.state == "posting") & questions.c.due_at.is_not(None)


def first_due(state: QuestionState) -> ScalarSelect[Any]:
    """A column for a query of `agents`. A minimum, unlike EXISTS, is one probe on every planner."""
    unclaimed = questions.c.state == state, questions.c.due_at.is_not(None), free(questions)
    return _of_agent(func.min(questions.c.due_at), *unclaimed)


def _of_agent(figure: Any, *where: Any) -> ScalarSelect[Any]:
    return select(figure).where(questions.c.agent == agents.c.number, *where).scalar_subquery()


# In one statement, so that a submit that lands meanwhile is counted exactly once.
_STILL_OPEN = questions.c.expires_at > NOW, questions.c.state + "" == "open"
_RECENT_SUBMITS, _FIRST_SUBMIT = count_and_first_call("submit")
_HAS_LINE = _of_agent(func.min(questions.c.turn), IN_QUEUE).is_not(None)
_USAGES = select(
    agents,
    _RECENT_SUBMITS,
    _of_agent(func.count(), *_STILL_OPEN),
    _of_agent(func.count(), POSTING),
    _of_agent(func.count(), questions.c.started_at > bindparam("since")),
    _FIRST_SUBMIT,
    _of_agent(func.min(questions.c.expires_at), *_STILL_OPEN),
    _HAS_LINE,
).order_by(agents.c.number)
_OF_NUMBERED = _USAGES.where(agents.c.number.in_(bindparam("numbers")))
_OF_WAITING = _USAGES.where(_HAS_LINE)


def _tickets(*where: Any, has_place: bool = False) -> Select[Any]:
    columns = [questions.c[name] for name in Entry._fields]
    return select(literal(has_place), *columns).where(
        questions.c.agent == bindparam("agent"), *where
    )


def _with_places(*heads: Select[Any]) -> Executable:
    places = [_tickets(it, has_place=True) for it in (POSTING, questions.c.place_until > NOW)]
    in_line = (head.order_by(questions.c.turn, questions.c.number) for head in heads)
    firsts = (select(head.limit(bindparam("depth")).subquery()) for head in in_line)
    return union_all(*places, *firsts)


_URGENT = _tickets(POSTABLE, questions.c.decide_by <= NOW + NEAR).order_by(questions.c.decide_by)
_LEAST_TRIED = _tickets(POSTABLE).order_by(
    questions.c.uncertain_submits, questions.c.failed_submits
)
_FIRST = _with_places(_URGENT, _tickets(POSTABLE))
_OTHERS_URGENT = _URGENT.where(questions.c.caller.not_in(bindparam("callers"))).limit(DEPTH)
_FIRST_TO_PROBE = _with_places(_URGENT, _LEAST_TRIED)

_OWN = select(questions.c.turn).where(questions.c.caller == bindparam("caller"), IN_QUEUE)
_COUNT_OWN = select(func.count()).select_from(_OWN.limit(bindparam("most")).subquery())
_HEAD = select(questions.c.turn).where(questions.c.agent == bindparam("agent"), POSTABLE)
_TURNS = select(
    _HEAD.order_by(questions.c.turn).limit(1).scalar_subquery(),
    _OWN.order_by(questions.c.turn).limit(1).scalar_subquery(),
    _OWN.order_by(questions.c.turn.desc()).limit(1).scalar_subquery(),
)


def next_turn(connection: Connection, of: Question, wanted: int, most: int, now: float) -> int:
    """Where a caller's new questions go: behind its own, and in turn with other callers'."""
    terms = {"caller": of.caller, "agent": of.agent, "now": now}
    head, first, last = connection.execute(_TURNS, terms).one()
    # Counting is slow in a long line, and the turns show when there is no need.
    at_most = 0 if last is None else last - first + 1
    if 0 < most < at_most + wanted and queued(connection, of.caller, most) + wanted > most:
        raise LimitReached(f"a caller may have {most} asks queued (ASKRELAY_MAX_QUEUED)")
    return max(head or 0, 0 if last is None else last + 1)


def queued(connection: Connection, caller: int, most: int) -> int:
    """How many questions the caller has in line, counting up to `most`."""
    return int(connection.execute(_COUNT_OWN, {"caller": caller, "most": most}).scalar_one())


def plans(
    connection: Connection, limits: Limits, now: float, numbers: Collection[int] | None = None
) -> dict[Agent, Plan]:
    """For these agent ids, or else for all that have a question in line."""
    return {
        agent: plan(_snapshot(connection, agent, usage, limits, now), limits, now)
        for agent, usage in usages(connection, limits, now, numbers).items()
    }


def usages(
    connection: Connection, limits: Limits, now: float, numbers: Collection[int] | None = None
) -> dict[Agent, Usage]:
    since = now - limits.submits.seconds if limits.submits else now
    terms = {"now": now, "since": since, "numbers": list(numbers or ())}
    rows = connection.execute(_OF_WAITING if numbers is None else _OF_NUMBERED, terms)
    return {from_row(row): Usage(*row[len(agents.c) :]) for row in rows}


def _snapshot(
    connection: Connection, agent: Agent, usage: Usage, limits: Limits, now: float
) -> QueueState:
    room, limit = submit_capacity(agent.state, usage, limits, now)
    if limit or not usage.has_line:
        return QueueState(agent.state, usage)
    query = _FIRST_TO_PROBE if agent.state.circuit_open else _FIRST
    terms = {"agent": agent.number, "now": now, "depth": max(room, DEPTH)}
    rows = connection.execute(query, terms).all()
    places = [Entry(*columns) for has_place, *columns in rows if has_place]
    line = {Entry(*columns) for has_place, *columns in rows if not has_place}
    if len(urgent := [it.caller for it in line if urgency(it.decide_by, now) < math.inf]) >= DEPTH:
        # Urgent questions take no turns, so one caller's burst could hide another's lone one.
        rows = connection.execute(_OTHERS_URGENT, terms | {"callers": list(set(urgent))}).all()
        line |= {Entry(*columns) for _, *columns in rows}
    return QueueState(agent.state, usage, places, list(line))
