"""What asks are waiting for, with one look at each agent id's limits for them all."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import Connection

from askrelay.models import MOST_COUNTED, Wait
from worker.asks.ask import AskState
from worker.db.rows import AnyRow, readable
from worker.limits import agents, line, places, plan
from worker.limits.allowance import Allowance, Limits, Usage
from worker.limits.plan import WindowUse


def with_waits(
    connection: Connection, rows: Sequence[AnyRow], limits: Limits, now: float
) -> list[tuple[AskState, Wait | None]]:
    @cache
    def allowance(agent: int) -> Allowance:
        return agents.numbered(connection, [agent], lock=False)[agent].allowance

    @cache
    def used(agent: int) -> tuple[Usage, WindowUse | None]:
        window = places.window_use(connection, agent, limits, now) if limits.max_undecided else None
        return agents.usage(connection, agent, limits, now), window

    @cache
    def queued(caller: int) -> int:
        return line.count_queued(connection, caller, MOST_COUNTED)

    def wait(row: AnyRow, ask: AskState) -> Wait | None:
        if ask.status == "queued":
            ticket, agent = line.ticket(row), row.agent
            in_line = plan.in_line(ticket, allowance(agent), *used(agent), limits, now)
            own = plan.queued(ask, in_line, now)
            return own.model_copy(update={"queued": queued(row.caller)})
        if ask.owner_until:
            return plan.for_the_owner(ask.owner_until)
        if ask.status == "open" and row.due_at <= now:
            return plan.for_a_read(ask, allowance(row.agent), limits.reads, now)
        return None

    return [(ask, wait(row, ask)) for row, ask in readable(rows)]
