"""How each agent id is faring. One may be shared, so a caller sees only its own asks' errors."""

from typing import Any, NamedTuple

from pydantic import ValidationError
from sqlalchemy import Connection, case, func, select

from askrelay.models import Reason, Wait
from worker.callers.keys import Caller
from worker.db.tables import agents, asks, calls, questions
from worker.limits import queue
from worker.limits.limiter import Limits, Rate
from worker.steps import reads

REACTION_SECONDS = 5
"""How long a worker may take to notice that a limit has let up."""

_LAST_SETTLED = select(func.max(asks.c.settled_at)).where(asks.c.settled_at.is_not(None))
_SUBMITS = calls.c.agent == agents.c.number, calls.c.kind == "submit"
_AGENTS = select(
    agents,
    queue.first_due("queued").label("submit_due"),
    queue.first_due("open").label("read_due"),
    select(func.max(calls.c.at)).where(*_SUBMITS).label("last_submit"),
    reads.USED.label("reads"),
)
_BEING_READ = (questions.c.state == "open") & questions.c.due_at.is_not(None)


class Gauge(NamedTuple):
    used: int | None = None
    """None for calls that have no limit, and so are not counted."""
    limit: int | None = None
    seconds: float | None = None


class Failing(NamedTuple):
    """The questions whose latest call failed, and what one of their asks was told."""

    questions: int = 0
    ask_id: str | None = None
    why: str = ""
    no_read_since: bool = False


class CallHealth(NamedTuple):
    errors: int
    paused_for: float
    pause_reason: str
    pause_status: int | None
    """The HTTP status behind the pause. Submits keep it until one goes through."""
    failing: Failing


class AgentHealth(NamedTuple):
    number: int
    gauges: dict[str, Gauge]
    calls: dict[str, CallHealth]
    blocked_by: Wait | None
    submit_due: float
    read_due: float
    """Since when a worker could have made a call. Waiting for a limit is not being late."""


def read(
    connection: Connection, caller: Caller, limits: Limits, now: float, default_agent: int | None
) -> list[AgentHealth]:
    own = [] if caller.admin else [agents.c.number == (caller.agent or default_agent)]
    terms = {"now": now, "since": now - limits.reads.seconds if limits.reads else now}
    rows = {row.number: row for row in connection.execute(_AGENTS.where(*own), terms)}
    lately, queueing = now - REACTION_SECONDS, [n for n in rows if rows[n].submit_due]
    plans = queue.plans(connection, limits, lately, queueing)
    plan_of = {agent.number: plan for agent, plan in plans.items()}
    slot_just_freed = limits.max_undecided and (connection.scalar(_LAST_SETTLED) or 0) > lately
    failing = {
        "submits": _failing(connection, caller, questions.c.submit_error, queue.IN_QUEUE),
        "reads": _failing(connection, caller, questions.c.read_error, _BEING_READ),
    }
    found = []
    for agent, usage in queue.usages(connection, limits, now, rows).items():
        row, plan = rows[agent.number], plan_of.get(agent.number)
        gauges = {
            "submits": _gauge(usage.recent_submits + usage.submits_in_flight, limits.submits),
            "reads": _gauge(row.reads, limits.reads),
            "open": Gauge(usage.open_questions, limits.max_open or None),
        }
        by_kind = {kind: _calls(row, kind, failing[kind], now) for kind in failing}
        unblocked_at = row.last_submit or 0 if plan and plan.posts and not slot_just_freed else now
        submit_due = max(row.submit_due or now, row.submits_paused_until, unblocked_at)
        read_due = max(row.read_due or now, row.reads_paused_until, row.reads_paid_until)
        blocked_by = plan.blocked_by if plan else None
        found.append(AgentHealth(agent.number, gauges, by_kind, blocked_by, submit_due, read_due))
    return found


def _gauge(used: int, rate: Rate | None) -> Gauge:
    return Gauge(used, rate.count, rate.seconds) if rate else Gauge()


def _calls(row: Any, kind: str, failing: dict[int, Failing], now: float) -> CallHealth:
    until, why, status = (getattr(row, f"{kind}_paused_{it}") for it in ("until", "why", "status"))
    errors = row.read_errors if kind == "reads" else row.submit_errors
    if until <= now and not (kind == "submits" and row.submit_failures):
        status = None
    return CallHealth(errors, max(until - now, 0), why, status, failing.get(row.number, Failing()))


def _failing(connection: Connection, caller: Caller, error: Any, live: Any) -> dict[int, Failing]:
    """By agent, those of the `live` questions that have this `error`."""
    example = func.max(case((error.is_not(None), questions.c.number)))
    stopped = func.max(questions.c.read_at) > func.coalesce(func.max(questions.c.seen_at), 0)
    theirs = select(example.label("example"), func.count(error), stopped.label("stopped"))
    theirs = theirs.where(live, caller.sees_among_few(questions))
    each = theirs.group_by(questions.c.agent).subquery()
    told = select(questions.c.agent, questions.c.asked_by, error, *each.c[1:])
    rows = connection.execute(told.where(questions.c.number == each.c.example))
    return {
        agent: Failing(count, ask_id, _message(stored), bool(stopped))
        for agent, ask_id, stored, count, stopped in rows
    }


def _message(stored: str) -> str:
    try:
        return Reason.model_validate_json(stored).message
    except ValidationError:
        return "its stored error cannot be read"
