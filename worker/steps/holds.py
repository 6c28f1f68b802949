"""Starting the timeouts of asks that only the window keeps from being posted."""

from collections.abc import Sequence

from sqlalchemy import Connection

from worker.asks import lifecycle
from worker.db.database import Database
from worker.limits import agents, line, places, queues, window
from worker.limits.allowance import Limits
from worker.limits.queues import Queue
from worker.limits.window import Window
from worker.steps import transitions

BATCH = 1000


def hold(db: Database, waiting: Sequence[Queue], limits: Limits, now: float) -> None:
    """Hold the asks whose turn has come. Most sweeps find none, and so take no lock."""
    with db.read() as connection:
        numbers = _blocked_windows(connection, waiting, now)
    for number in numbers:
        with db.write() as connection:
            agent = agents.numbered(connection, [number], lock=True)[number]
            afresh = queues.survey(connection, [agent], limits, now)
            if not (blocked := _blocked_windows(connection, afresh, now)):
                continue
            due = window.whose_turn(blocked[number], line.head(connection, number, BATCH, now))
            rows = transitions.lock(connection, (ask.number for ask in due))
            moves = [(row, lambda ask: lifecycle.held(ask, now)) for row in rows.values()]
            changes = transitions.apply(db, connection, moves, now)
            held = [change for change in changes if not change.ask.reused_from]
            if held and limits.submits:
                agents.note_holds(connection, number, len(held), limits.submits, now)


def _blocked_windows(
    connection: Connection, waiting: Sequence[Queue], now: float
) -> dict[int, Window]:
    """Not while any ask may be posted: how that goes will show whether the service is up."""
    blocked = {
        each.agent.number: each.window
        for each in waiting
        if each.window and not each.posts and window.whose_turn(each.window, each.firsts)
        if window.may_hold(each.agent.allowance, each.usage, now)
    }
    # With the window full nothing is posted, so a failed read is the only sign of an outage.
    failing = places.latest_read_failed(connection, blocked, now) if blocked else set()
    return {number: each for number, each in blocked.items() if number not in failing}
