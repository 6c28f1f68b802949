"""What asks are waiting for, with one look at each agent id's limits for them all."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import Connection

from askrelay.models import MOST_COUNTED, Wait
from worker.asks.ask import AskState
from worker.db.rows import AnyRow, readable
from worker.limits import queue
from worker.limits.agents import Agent
from worker.limits.allocation import wait_for_a_read
from worker.limits.limiter import Limits
from worker.limits.plan import Plan


def with_waits(
    connection: Connection, rows: Sequence[AnyRow], limits: Limits, now: float
) -> list[tuple[AskState, Wait | None]]:
    @cache
    def planned(agent: int) -> tuple[Agent, Plan]:
        return queue.plans(connection, limits, now, [agent]).popitem()

    @cache
    def queued(caller: int) -> int:
        return queue.queued(connection, caller, MOST_COUNTED)

    def wait(ask: AskState) -> Wait | None:
        question = ask.question
        if ask.state == "queued":
            _, plan = planned(question.agent)
            found = plan.wait_of(question, now)
            return found.model_copy(update={"queued": queued(question.caller)})
        if ask.state == "open" and not question.leased_until and (question.due_at or now) < now:
            agent, _ = planned(question.agent)
            return wait_for_a_read(question, agent.state, limits.reads, now)
        return None

    return [(ask, wait(ask)) for _, ask in readable(rows)]
