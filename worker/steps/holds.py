"""The time of questions that only the window keeps back: starting it, and stopping it."""

from collections.abc import Mapping

from sqlalchemy import bindparam, case, select, update

from worker.asks import schedule
from worker.db import tables
from worker.db.rows import locked_in_order
from worker.db.tables import questions
from worker.limits import agents, queue
from worker.limits.agents import Agent
from worker.limits.plan import Plan
from worker.steps import transitions
from worker.steps.store import Store

_THEIRS = questions.c.agent == bindparam("whose")
_NOT_HELD = (
    select(questions.c.number)
    .where(_THEIRS, queue.POSTABLE, questions.c.started_at.is_(None))
    .order_by(questions.c.turn)
    .limit(bindparam("most"))
)
_HELD = locked_in_order(
    _THEIRS, queue.IN_QUEUE, questions.c.started_at > 0, questions.c.post_by > bindparam("since")
)
"""Those that were still in time at the last check. One that is too late to post stays so."""


def hold(store: Store, plans: Mapping[Agent, Plan]) -> None:
    """Most sweeps find nothing to hold, and so take no lock."""
    for agent in (agent for agent, plan in plans.items() if plan.holds or plan.urgent_holds):
        terms = {"whose": agent.number, "now": store.db.clock(), "most": 1}
        with store.db.read() as connection:
            if not plans[agent].urgent_holds and not connection.scalar(_NOT_HELD, terms):
                continue
        with store.db.write() as connection:
            agents.lock(connection, [agent.number])
            now = store.db.clock()
            (plan,) = queue.plans(connection, store.limits, now, [agent.number]).values()
            numbers = connection.scalars(_NOT_HELD, terms | {"most": plan.holds}).all()
            locked = transitions.lock(connection, [*numbers, *plan.urgent_holds], now).values()
            for each in locked:
                if each.question.state == "queued":
                    each.question = schedule.held(each.question, now)
            transitions.save(store, connection, locked, now)


def make_good(store: Store, plans: Mapping[Agent, Plan]) -> None:
    """Give held questions back the time of an outage: the service's, or one of ours.

    This runs every few seconds while there is a line, so a long gap means that no worker was up.
    """
    if not (outage := {agent.number: plan.outage for agent, plan in plans.items()}):
        return
    theirs = tables.agents.c.number.in_(outage)
    with store.db.write() as connection:
        rows, now = connection.execute(agents.LOCKED.where(theirs)).all(), store.db.clock()
        for row in rows:
            gap = now - row.holds_checked_at
            if gap > 0 and (outage[row.number] or gap > 2 * store.timing.lease):
                held_for = now - questions.c.started_at
                lost = case((held_for < gap, held_for), else_=gap)
                post_by, deadline = questions.c.post_by + lost, questions.c.decide_by
                moved = update(questions).values(
                    started_at=questions.c.started_at + lost,
                    post_by=case((post_by > deadline, deadline), else_=post_by),
                )
                connection.execute(moved.where(_HELD), {"whose": row.number, "since": now - gap})
        connection.execute(update(tables.agents).where(theirs).values(holds_checked_at=now))
