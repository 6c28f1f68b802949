"""Starting the timeouts of asks that only the window keeps from being posted."""

from sqlalchemy import Connection

from worker.rules import lifecycle, window
from worker.rules.limits import Limits
from worker.rules.line import Ticket
from worker.store import agents, line, places, submits, transitions
from worker.store.agents import Agent
from worker.store.database import Database

BATCH = 1000


def hold(db: Database, limits: Limits, now: float) -> None:
    """Hold the asks whose turn has come. Most sweeps find none, and so take no lock."""
    with db.read() as connection:
        waiting = agents.with_work(connection, "submit", now)
        numbers = [each.number for each in waiting if _to_hold(connection, each, limits, 1, now)]
    for number in numbers:
        with db.write() as connection:
            agent = agents.numbered(connection, [number], lock=True)[number]
            due = _to_hold(connection, agent, limits, BATCH, now)
            rows = transitions.lock(connection, (ask.number for ask in due))
            moves = [(row, lambda ask: lifecycle.held(ask, now)) for row in rows.values()]
            held = transitions.apply(db, connection, moves, now)
            if held and limits.submits:
                agents.note_holds(connection, number, len(held), limits.submits, now)


def _to_hold(
    connection: Connection, agent: Agent, limits: Limits, depth: int, now: float
) -> list[Ticket]:
    """None while any ask may be posted: how that goes will show whether the service is up."""
    usage = agents.usage(connection, agent.number, limits, now)
    read_failed = places.latest_read_failed(connection, agent.number, now)
    if not window.may_hold(agent.allowance, usage, now, read_failed=read_failed):
        return []
    use = places.window_use(connection, agent.number, limits, now)
    due = window.whose_turn(use.window, line.head(connection, agent.number, depth, now))
    return [] if not due or submits.next_posts(connection, agent, limits, now) else due
