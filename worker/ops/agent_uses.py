"""How each agent id is faring, in the same few statements however many there are.

An agent id may be shared, so what an ask was told is shown only to a caller that may see the ask.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError
from sqlalchemy import Connection, case, func, select

from askrelay.models import Reason
from worker.callers.keys import Caller
from worker.db import tables
from worker.db.tables import asks, calls
from worker.limits import agents, plan, queues
from worker.limits.agents import Agent
from worker.limits.allowance import Allowance, Limits
from worker.limits.queues import Queue

_TAKE_UP_SECONDS = 5
"""How long a worker may take to notice that a limit has let up."""
_LAST_SETTLED = select(func.max(asks.c.settled_at)).where(asks.c.settled_at.is_not(None))
_LAST_SUBMIT = select(func.max(calls.c.at)).where(
    calls.c.agent == tables.agents.c.number, calls.c.kind == "submit"
)
_AGENTS = select(
    tables.agents,
    *(first.label(step) for step, first in agents.FIRST_DUE.items()),
    _LAST_SUBMIT.scalar_subquery().label("last_submit"),
).order_by(tables.agents.c.number)


@dataclass(frozen=True)
class Gauge:
    used: int | None
    """None when there is no limit, and so nothing is counted."""
    limit: int | None
    seconds: float | None = None


@dataclass(frozen=True)
class Pause:
    until: float
    why: str
    status: int | None


@dataclass(frozen=True)
class Failing:
    """Asks whose latest call failed, and what one of them was told."""

    count: int
    ask_id: str
    why: str


@dataclass(frozen=True)
class AgentUse:
    number: int
    gauges: dict[str, Gauge]
    pauses: dict[str, Pause]
    errors: dict[str, int]
    holding: Reason | None
    """The limit or pause that queued asks are waiting for, if any are."""
    overdue: dict[str, float]
    failing: dict[str, Failing]
    """By "submits" and "reads"."""
    refusal: int | None
    """The HTTP status that last paused its submits, unless one has gone through since."""
    reads_stopped: bool
    """No read has succeeded since the last one that failed."""


def agent_uses(
    connection: Connection, caller: Caller, limits: Limits, now: float, default_agent: int | None
) -> list[AgentUse]:
    own = [] if caller.admin else [tables.agents.c.number == (caller.agent or default_agent)]
    rows = connection.execute(_AGENTS.where(*own)).all()
    numbers = [row.number for row in rows]
    gauges = _gauges(connection, numbers, limits, now)
    first_due = {agents.from_row(row): row.submit for row in rows if row.submit}
    holding = _holding(connection, first_due, limits, now - _TAKE_UP_SECONDS)
    failing, reads_stopped = _failing(connection, numbers, caller)

    uses = []
    for row in rows:
        allowance, held_by = agents.from_row(row).allowance, holding.get(row.number)
        submits_free_since = now if held_by else row.last_submit or 0
        since = {
            "submit": max(row.submit or now, allowance.submits_paused_until, submits_free_since),
            "poll": max(row.poll or now, allowance.reads_paused_until, allowance.reads_paid_until),
        }
        use = AgentUse(
            number=row.number,
            gauges=gauges[row.number],
            pauses={kind: each for kind, each in _pauses(allowance).items() if each.until > now},
            errors={"submits": row.submit_errors, "reads": row.read_errors},
            holding=held_by,
            overdue={step: max(now - at, 0) for step, at in since.items()},
            failing=failing[row.number],
            refusal=allowance.submits_paused_status if allowance.submit_failures else None,
            reads_stopped=row.number in reads_stopped,
        )
        uses.append(use)
    return uses


def _pauses(of: Allowance) -> dict[str, Pause]:
    return {
        "submits": Pause(of.submits_paused_until, of.submits_paused_why, of.submits_paused_status),
        "reads": Pause(of.reads_paused_until, of.reads_paused_why, of.reads_paused_status),
    }


def _gauges(
    connection: Connection, numbers: Sequence[int], limits: Limits, now: float
) -> dict[int, dict[str, Gauge]]:
    rates = {"submits": limits.submits, "reads": limits.reads}
    used = {
        "submits": agents.calls_in_window(connection, numbers, "submit", limits.submits, now),
        "reads": agents.calls_in_window(connection, numbers, "poll", limits.reads, now),
    }
    still_open = agents.open_questions(connection, numbers, now)

    def gauges(n: int) -> dict[str, Gauge]:
        return {
            kind: Gauge(used[kind][n].count, rate.count, rate.seconds)
            if rate
            else Gauge(None, None)
            for kind, rate in rates.items()
        } | {"open": Gauge(still_open[n].count, limits.max_open or None)}

    return {number: gauges(number) for number in numbers}


def _holding(
    connection: Connection, first_due: dict[Agent, float], limits: Limits, lately: float
) -> dict[int, Reason | None]:
    just_freed = (connection.scalar(_LAST_SETTLED) or 0) > lately

    def reason(queue: Queue) -> Reason | None:
        limited = queue.wait.code != "TURN"
        its_turn = first_due[queue.agent] <= lately and (queue.room or not limited)
        if queue.window and its_turn and (just_freed or not queue.posts):
            return plan.for_a_place(limits.max_undecided)
        return queue.wait if limited else None

    surveyed = queues.survey(connection, list(first_due), limits, lately)
    return {queue.agent.number: reason(queue) for queue in surveyed}


def _failing(
    connection: Connection, numbers: Sequence[int], caller: Caller
) -> tuple[dict[int, dict[str, Failing]], set[int]]:
    """What is failing for each agent, and the agents whose reads have stopped."""
    # "+ 0" keeps the planner on the asks that have work, and off the caller's whole history.
    own = [] if caller.admin else [asks.c.caller + 0 == caller.number]
    theirs = select(asks.c.agent).where(asks.c.agent.in_(numbers), *own).group_by(asks.c.agent)
    retrying = theirs.add_columns(func.count(), func.max(asks.c.id)).where(
        asks.c.turn.is_not(None), asks.c.error.is_not(None)
    )
    unread = asks.c.read_error.is_not(None)
    reading = theirs.add_columns(
        func.count(asks.c.read_error),
        func.max(case((unread, asks.c.id))),
        func.max(asks.c.last_read_at) > func.coalesce(func.max(asks.c.last_seen_at), 0),
    ).where(asks.c.next_step == "poll", asks.c.due_at.is_not(None))
    submits = connection.execute(retrying).all()
    reads = connection.execute(reading.having(func.count(asks.c.read_error) > 0)).all()

    failing: dict[int, dict[str, Failing]] = {number: {} for number in numbers}
    for kind, rows, error in (
        ("submits", submits, asks.c.error),
        ("reads", reads, asks.c.read_error),
    ):
        examples = {ask_id: (agent, count) for agent, count, ask_id, *_ in rows}
        told = select(asks.c.id, error).where(asks.c.id.in_(examples), error.is_not(None))
        for ask_id, stored in connection.execute(told):
            agent, count = examples[ask_id]
            failing[agent][kind] = Failing(count, ask_id, _message(stored))
    return failing, {agent for agent, *_, stopped in reads if stopped}


def _message(stored: str) -> str:
    try:
        return Reason.model_validate_json(stored).message
    except ValidationError:
        return "its stored error cannot be read"
