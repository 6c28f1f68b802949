"""How each agent id is faring.

An agent id may be shared, so what an ask was told is shown only to a caller that may see the ask.
"""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, case, func, select

from askrelay.models import Reason, Wait
from worker.callers.keys import Caller
from worker.db import tables
from worker.db.tables import asks, calls, questions
from worker.limits import queue
from worker.limits.limiter import LimiterState, Limits, Rate
from worker.steps import reads

_TAKE_UP_SECONDS = 5
"""How long a worker may take to notice that a limit has let up."""
_LAST_SETTLED = select(func.max(asks.c.settled_at)).where(asks.c.settled_at.is_not(None))
_LAST_SUBMIT = select(func.max(calls.c.at)).where(
    calls.c.agent == tables.agents.c.number, calls.c.kind == "submit"
)
_AGENTS = select(
    tables.agents.c.number,
    tables.agents.c.submit_errors,
    tables.agents.c.read_errors,
    queue.first_due("queued").label("submit"),
    queue.first_due("open").label("poll"),
    _LAST_SUBMIT.label("last_submit"),
    reads.USED.label("reads"),
)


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
    """Questions whose latest call failed, and what one ask was told."""

    count: int
    ask_id: str
    why: str
    reads_stopped: bool
    """No read has succeeded since the last one that failed."""


@dataclass(frozen=True)
class AgentUse:
    number: int
    gauges: dict[str, Gauge]
    pauses: dict[str, Pause]
    errors: dict[str, int]
    holding: Wait | None
    """The limit or pause that queued asks are waiting for, if any are."""
    overdue: dict[str, float]
    failing: dict[str, Failing]
    """By "submits" and "reads"."""
    refusal: int | None
    """The HTTP status that last paused its submits, unless one has gone through since."""


def agent_uses(
    connection: Connection, caller: Caller, limits: Limits, now: float, default_agent: int | None
) -> list[AgentUse]:
    own = [] if caller.admin else [tables.agents.c.number == (caller.agent or default_agent)]
    terms = {"now": now, "since": now - limits.reads.seconds if limits.reads else now}
    rows = {row.number: row for row in connection.execute(_AGENTS.where(*own), terms)}
    lately = now - _TAKE_UP_SECONDS
    in_line = [number for number, row in rows.items() if row.submit]
    plans = {
        it.number: plan for it, plan in queue.plans(connection, limits, lately, in_line).items()
    }
    just_freed = (connection.scalar(_LAST_SETTLED) or 0) > lately
    submits = _failing(connection, caller, questions.c.submit_error, queue.IN_QUEUE)
    being_read = (questions.c.state == "open") & questions.c.due_at.is_not(None)
    unread = _failing(connection, caller, questions.c.read_error, being_read)

    uses = []
    for agent, usage in queue.usages(connection, limits, now, rows).items():
        row, allowance, plan = rows[agent.number], agent.state, plans.get(agent.number)
        may_post_any = plan and plan.posts and not (limits.max_undecided and just_freed)
        could_post_since = row.last_submit or 0 if may_post_any else now
        since = {
            "submit": max(row.submit or now, allowance.submits_paused_until, could_post_since),
            "poll": max(row.poll or now, allowance.reads_paused_until, allowance.reads_paid_until),
        }
        failing = {"submits": submits.get(agent.number), "reads": unread.get(agent.number)}
        use = AgentUse(
            number=agent.number,
            gauges={
                "submits": _gauge(usage.recent_submits + usage.submits_in_flight, limits.submits),
                "reads": _gauge(row.reads, limits.reads),
                "open": Gauge(usage.open_questions, limits.max_open or None),
            },
            pauses={kind: each for kind, each in _pauses(allowance).items() if each.until > now},
            errors={"submits": row.submit_errors, "reads": row.read_errors},
            holding=plan.blocked_by if plan else None,
            overdue={step: max(now - at, 0) for step, at in since.items()},
            failing={kind: each for kind, each in failing.items() if each},
            refusal=allowance.submits_paused_status if allowance.submit_failures else None,
        )
        uses.append(use)
    return uses


def _gauge(used: int, rate: Rate | None) -> Gauge:
    return Gauge(used, rate.count, rate.seconds) if rate else Gauge(None, None)


def _pauses(of: LimiterState) -> dict[str, Pause]:
    return {
        "submits": Pause(of.submits_paused_until, of.submits_paused_why, of.submits_paused_status),
        "reads": Pause(of.reads_paused_until, of.reads_paused_why, of.reads_paused_status),
    }


def _failing(connection: Connection, caller: Caller, error: Any, live: Any) -> dict[int, Failing]:
    """By agent, those of the `live` questions that have this `error`."""
    example = func.max(case((error.is_not(None), questions.c.number)))
    stopped = func.max(questions.c.read_at) > func.coalesce(func.max(questions.c.seen_at), 0)
    by_agent = (
        select(
            example.label("example"), func.count(error).label("failed"), stopped.label("stopped")
        )
        .where(live, caller.sees_among_few(questions))
        .group_by(questions.c.agent)
        .subquery()
    )
    told = select(questions.c.agent, questions.c.asked_by, error.label("error"), by_agent)
    return {
        row.agent: Failing(row.failed, row.asked_by, _message(row.error), bool(row.stopped))
        for row in connection.execute(told.where(questions.c.number == by_agent.c.example))
    }


def _message(stored: str) -> str:
    try:
        return Reason.model_validate_json(stored).message
    except ValidationError:
        return "its stored error cannot be read"
