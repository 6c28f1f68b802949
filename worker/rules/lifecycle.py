"""How an ask moves: `queued`, `open`, then one of five endings, for good.

Each function takes the ask as it is stored now, not as it was when a call began. So a reply that
comes after a cancel or a deadline adds its facts and leaves the ending alone.
"""

import math
from dataclasses import replace

from askrelay.models import AskFields, Reason, Status
from worker.rules import eager, window
from worker.rules.outcomes import (
    Created,
    Failed,
    NoSuchQuestion,
    ReadOutcome,
    Refused,
    Seen,
    SubmitOutcome,
    Throttled,
    Uncertain,
)
from worker.rules.state import AskState
from worker.rules.timing import LAST_READ_GRACE, Timing, after
from worker.rules.verdict import may_stop_early, revises, verdict
from worker.rules.votes import valid_votes

MAX_UNCERTAIN_SUBMITS = 3
MAX_MISSES = 3
LEAST_TIMEOUT = 60
CLOCK_SKEW = 60
"""How much later than we expect the service may put a question's expiry."""


def accepted(ask_id: str, fields: AskFields, now: float) -> AskState:
    return _queue(AskState(ask_id, fields, created_at=now), due_at=now)


def held(ask: AskState, now: float) -> AskState:
    """Its turn has come and the window has no place for it. Any earlier outage is over."""
    if ask.status != "queued":
        return ask
    ask = replace(ask, held_at=now, give_up_at=None, error=None)
    post_by = min(
        window.last_call(now, ask.held_until), window.last_call(ask.created_at, ask.decide_by)
    )
    return _queue(replace(ask, post_by=post_by), ask.due_at or now)


def after_submit(ask: AskState, outcome: SubmitOutcome, now: float, timing: Timing) -> AskState:
    if isinstance(outcome, Created):
        return _plan_read(_opened(ask, outcome, now), now, timing)
    if isinstance(outcome, Uncertain):
        ask = replace(ask, uncertain_submits=ask.uncertain_submits + 1)
    if ask.status == "queued" and now >= ask.deadline:
        ask = _settle(ask, "expired", now)
    if ask.status != "queued":
        return _plan_read(ask, now, timing)

    match outcome:
        case Refused(reason):
            return failed(ask, reason, now)
        case Throttled(message, retry_after):
            # The agent's pause is the real wait. This one is for a gateway that bars just this ask.
            ask = replace(_tried(ask, message), give_up_at=None)
            return _queue(
                ask, now + (0 if retry_after else timing.long_backoff(ask.failed_submits))
            )
        case Failed(message, retry_after):
            give_up_at = ask.give_up_at or now + ask.fields.timeout_seconds
            ask = replace(_tried(ask, message), give_up_at=give_up_at)
            if now >= give_up_at:
                return _rest(_settle(ask, "failed", now))
            return _queue(ask, now + (retry_after or timing.short_backoff(ask.failed_submits)))
        case Uncertain(message) if ask.uncertain_submits >= MAX_UNCERTAIN_SUBMITS:
            message = f"{MAX_UNCERTAIN_SUBMITS} submits had no known outcome; the last: {message}"
            return failed(ask, Reason(code="SUBMIT_UNCERTAIN", message=message), now)
        case Uncertain(message):
            ask = _tried(ask, message)
            return _queue(ask, now + timing.long_backoff(ask.uncertain_submits))


def after_lost_submit(ask: AskState, now: float, timing: Timing) -> AskState:
    """The lease ran out on a submit. The short wait lets a worker that only stalled report back."""
    lost = Uncertain("the worker stopped before it had a reply")
    ask = after_submit(replace(ask, claimed_at=None), lost, now, timing)
    return _queue(ask, now + timing.short_backoff(1)) if ask.status == "queued" else ask


def after_read(
    ask: AskState, outcome: ReadOutcome, began_at: float, now: float, timing: Timing
) -> AskState:
    if not isinstance(outcome, Throttled):
        ask = _counted(ask, outcome, now)
    elif ask.settled and ask.next_step == "poll":
        # A late interval can be hours long, so this read is made as soon as the pause ends.
        return replace(ask, due_at=now)
    seen = outcome if isinstance(outcome, Seen) else None
    complete = seen is not None and (seen.closed or ask.received >= ask.fields.min_responses)
    expired = seen is not None and seen.expired
    lost = ask.misses >= MAX_MISSES
    if complete or expired or lost:
        ask = replace(ask, open_until=None, closed_at=ask.closed_at or (now if complete else None))

    if ask.status == "open":
        result = verdict(ask.fields, ask.responses)
        if may_stop_early(ask.fields, result, ask.received):
            ask = _settle(ask, "consensus", now)
        elif complete:
            ask = _settle(ask, "consensus" if result.strength == "strong" else "completed", now)
        elif expired or began_at >= ask.deadline:
            ask = _settle(ask, "expired", now)
        elif lost:
            message = f"the service did not find the question {MAX_MISSES} reads running"
            ask = failed(ask, Reason(code="QUESTION_NOT_FOUND", message=message), now)
    elif seen and ask.status in ("consensus", "expired"):
        ask = _revised(ask, complete)
    return _plan_read(ask, now, timing)


def at_deadline(ask: AskState, now: float, timing: Timing) -> AskState:
    """`settle_by` has come, and no task has settled the ask."""
    if ask.settled:
        return ask
    if now >= ask.deadline:
        return _plan_read(_settle(ask, "expired", now), now, timing)
    if ask.claimed_at is not None:
        # Only the retries have run out, and the last of them may yet succeed.
        return replace(ask, settle_by=ask.deadline)
    return _plan_read(_settle(ask, "failed", now), now, timing)


def cancelled(ask: AskState, now: float) -> AskState:
    return ask if ask.settled else _rest(_settle(ask, "cancelled", now))


def failed(ask: AskState, reason: Reason, now: float) -> AskState:
    return _rest(_settle(replace(ask, error=reason), "failed", now))


def event_between(before: AskState, now: AskState) -> str | None:
    """The type of the event that this change calls for."""
    if now.settled and not before.settled:
        return f"ask.{now.status}"
    return "ask.revised" if now.revised_result != before.revised_result else None


def timeout_to_send(ask: AskState, now: float) -> int:
    """The question's `timeout_seconds`: what is left of the ask's, if the service allows that."""
    left = min(ask.held_until - now, ask.fields.timeout_seconds)
    return max(math.ceil(left), LEAST_TIMEOUT)


def read_interval(ask: AskState, timing: Timing) -> float | None:
    """The scheduled wait before the ask's next read, or None if there is to be none."""
    if ask.status == "open":
        return eager.interval(ask, timing)
    watched = ask.status in ("consensus", "expired") and ask.open_until is not None
    return timing.late[ask.late_reads] if watched and ask.late_reads < len(timing.late) else None


def _queue(ask: AskState, due_at: float) -> AskState:
    # One failed try shows no outage: the retry may only be waiting on a limit of ours.
    give_up_at = ask.give_up_at if ask.failed_submits > 1 else None
    settle_by = min(ask.deadline, give_up_at or ask.deadline)
    return replace(ask, next_step="submit", due_at=due_at, settle_by=settle_by)


def _tried(ask: AskState, message: str) -> AskState:
    error = Reason(code="SERVICE_UNAVAILABLE", message=message)
    return replace(ask, failed_submits=ask.failed_submits + 1, error=error)


def _opened(ask: AskState, created: Created, now: float) -> AskState:
    if ask.question_id:
        return ask
    expected = now + timeout_to_send(ask, now)
    expires_at = min(created.expires_at or expected, expected + CLOCK_SKEW)
    ask = replace(
        ask,
        question_id=created.question_id,
        submitted_at=now,
        expires_at=min(expires_at, ask.held_until),
        open_until=expires_at,
    )
    if ask.settled:
        return ask
    return replace(
        ask,
        status="open",
        error=None,
        settle_by=max(ask.deadline, now) + LAST_READ_GRACE,
        place_until=now + window.patience(ask.fields.timeout_seconds),
    )


def _counted(ask: AskState, outcome: ReadOutcome, now: float) -> AskState:
    responses, received = ask.responses, ask.received
    if isinstance(outcome, Seen):
        votes = valid_votes(outcome.responses, ask.fields.options)
        # The service's reads are eventually consistent: a shorter list is an older one.
        if len(outcome.responses) >= received and len(votes) >= len(responses):
            responses, received = votes, len(outcome.responses)
        ask = replace(ask, last_seen_at=now)
    if received > ask.received and not ask.settled:
        ask = replace(ask, place_until=now + window.patience(ask.fields.timeout_seconds))
    return replace(
        ask,
        responses=responses,
        received=received,
        reads=ask.reads + 1,
        late_reads=ask.late_reads + ask.settled,
        last_read_at=now,
        misses=ask.misses + 1 if isinstance(outcome, NoSuchQuestion) else 0,
    )


def _settle(ask: AskState, status: Status, now: float) -> AskState:
    return replace(
        ask,
        status=status,
        result=verdict(ask.fields, ask.responses),
        error=ask.error if status == "failed" else None,
        settled_at=now,
        settle_by=None,
        place_until=None,
    )


def _revised(ask: AskState, complete: bool) -> AskState:
    reported = ask.revised_result or ask.result
    result = verdict(ask.fields, ask.responses)
    if reported and revises(ask.fields, reported, result, complete):
        return replace(ask, revised_result=result)
    return ask


def _plan_read(ask: AskState, now: float, timing: Timing) -> AskState:
    interval = read_interval(ask, timing)
    if interval is None:
        return _rest(ask)
    if ask.claimed_at is not None:
        return ask
    due_at = after(now, interval)
    if not ask.settled:
        due_at = min(due_at, max(ask.deadline, now))
    return replace(ask, next_step="poll", due_at=due_at)


def _rest(ask: AskState) -> AskState:
    if ask.claimed_at is not None and ask.next_step == "submit":
        # The lease stays: whether this POST made a question has still to be recorded.
        return ask
    return replace(ask, next_step=None, due_at=None, claimed_at=None)
