"""How an ask moves: `queued`, `open`, then one of five endings, for good.

Each function takes the ask as it is stored now, not as it was when a call began. So a reply that
comes after a cancel or a deadline adds its facts and leaves the ending alone.

An ask that waits for the owner is `open`, even if its question was never posted.
"""

import math
from dataclasses import replace

from askrelay.models import AskFields, OwnerAnswer, Reason, Status
from worker.asks.ask import BARRED, UNAVAILABLE, AskState, utc
from worker.asks.outcomes import (
    Barred,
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
from worker.asks.schedule import plan_read, queue, rest
from worker.asks.timing import LAST_READ_GRACE, Timing
from worker.asks.verdict import by_owner, may_stop_early, revises, verdict
from worker.asks.votes import first_seen, valid_votes
from worker.limits import window
from worker.privacy import masking

MAX_UNCERTAIN_SUBMITS = 3
MAX_MISSES = 3
LEAST_TIMEOUT = 60
CLOCK_SKEW = 60
"""How much later than we expect the service may put a question's expiry."""


def accepted(
    ask_id: str, fields: AskFields, now: float, personal_data: masking.PersonalData = "warn"
) -> AskState:
    warnings = masking.warnings(fields, personal_data)
    ask = AskState(ask_id, fields, created_at=now, text_warnings=warnings or None)
    return queue(ask, due_at=now)


def held(ask: AskState, now: float) -> AskState:
    """Its turn has come and the window has no place for it. Any earlier outage is over."""
    if ask.status != "queued":
        return ask
    ask = replace(ask, held_at=now, give_up_at=None, error=None)
    post_by = min(
        window.last_call(now, ask.held_until), window.last_call(ask.created_at, ask.decide_by)
    )
    return queue(replace(ask, post_by=post_by), ask.due_at or now)


def after_submit(ask: AskState, outcome: SubmitOutcome, now: float, timing: Timing) -> AskState:
    if isinstance(outcome, Created):
        return plan_read(_opened(ask, outcome, now), now, timing)
    if isinstance(outcome, Uncertain):
        ask = replace(ask, uncertain_submits=ask.uncertain_submits + 1)
    if ask.status == "queued" and now >= ask.deadline:
        ask = _end(ask, "expired", now)
    if ask.status != "queued":
        return plan_read(ask, now, timing)

    match outcome:
        case Refused(reason):
            return failed(ask, reason, now)
        case Throttled(message, retry_after):
            # The agent's pause is the real wait. This one is for a gateway that bars just this ask.
            code = BARRED if isinstance(outcome, Barred) else UNAVAILABLE
            ask = replace(_tried(ask, message, code), give_up_at=None)
            return queue(ask, now + (0 if retry_after else timing.long_backoff(ask.failed_submits)))
        case Failed(message, retry_after):
            give_up_at = ask.give_up_at or now + ask.fields.timeout_seconds
            ask = replace(_tried(ask, message), give_up_at=give_up_at)
            if now >= give_up_at:
                return rest(_end(ask, "failed", now))
            return queue(ask, now + (retry_after or timing.short_backoff(ask.failed_submits)))
        case Uncertain(message) if ask.uncertain_submits >= MAX_UNCERTAIN_SUBMITS:
            message = f"{MAX_UNCERTAIN_SUBMITS} submits had no known outcome; the last: {message}"
            return failed(ask, Reason(code="SUBMIT_UNCERTAIN", message=message), now)
        case Uncertain(message):
            ask = _tried(ask, message)
            return queue(ask, now + timing.long_backoff(ask.uncertain_submits))


def after_lost_submit(ask: AskState, now: float, timing: Timing) -> AskState:
    """The lease ran out on a submit. The short wait lets a worker that only stalled report back."""
    lost = Uncertain("the worker stopped before it had a reply")
    ask = after_submit(replace(ask, claimed_at=None), lost, now, timing)
    return queue(ask, now + timing.short_backoff(1)) if ask.status == "queued" else ask


def after_read(
    ask: AskState, outcome: ReadOutcome, began_at: float, now: float, timing: Timing
) -> AskState:
    ask = replace(ask, read_error=_read_error(outcome))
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
            agreed = result.strength == "strong" and result.source == "crowd"
            ask = _end(ask, "consensus" if agreed else "completed", now)
        elif expired or began_at >= ask.deadline:
            ask = _end(ask, "expired", now)
        elif lost:
            message = f"the service did not find the question {MAX_MISSES} reads running"
            ask = failed(ask, Reason(code="QUESTION_NOT_FOUND", message=message), now)
    elif seen and ask.status in ("consensus", "expired"):
        ask = _revised(ask, complete)
    return plan_read(ask, now, timing)


def at_deadline(ask: AskState, now: float, timing: Timing) -> AskState:
    """`settle_by` has come, and no task has settled the ask."""
    if ask.settled:
        return ask
    if now >= ask.deadline:
        read_lately = (ask.last_seen_at or 0) >= ask.deadline - LAST_READ_GRACE
        if ask.next_step == "poll" and (ask.claimed_at or not read_lately):
            unread = Reason(code="NOT_READ", message="no read came back at the deadline")
            ask = replace(ask, read_error=ask.read_error or unread)
        return plan_read(_end(ask, "expired", now), now, timing)
    if ask.claimed_at is not None:
        # Only the retries have run out, and the last of them may yet succeed.
        return replace(ask, settle_by=ask.deadline)
    return plan_read(_end(ask, "failed", now), now, timing)


def cancelled(ask: AskState, now: float) -> AskState:
    return ask if ask.settled else rest(_settle(ask, "cancelled", now))


def failed(ask: AskState, reason: Reason, now: float) -> AskState:
    return rest(_end(replace(ask, error=reason), "failed", now))


def resolved(ask: AskState, answer: str, note: str | None, now: float) -> AskState:
    """The owner has answered. For a choice, `answer` is one of the options."""
    if ask.settled:
        return ask
    crowds = verdict(ask.fields, ask.responses)
    result = by_owner(ask.fields, crowds, answer, OwnerAnswer(note=note, answered_at=utc(now)))
    return rest(replace(_settle(ask, "completed", now), result=result))


def event_between(before: AskState, now: AskState) -> str | None:
    """The type of the event that this change calls for."""
    if now.settled and not before.settled:
        return f"ask.{now.status}"
    return "ask.revised" if now.revised_result != before.revised_result else None


def timeout_to_send(ask: AskState, now: float) -> int:
    """The question's `timeout_seconds`: what is left of the ask's, if the service allows that."""
    left = min(ask.held_until - now, ask.fields.timeout_seconds)
    return max(math.ceil(left), LEAST_TIMEOUT)


def _tried(ask: AskState, message: str, code: str = UNAVAILABLE) -> AskState:
    error = Reason(code=code, message=message)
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
        ending=ask.ending and "expired",
        status="open",
        error=None,
        settle_by=max(ask.deadline, now) + LAST_READ_GRACE,
        place_until=now + window.patience(ask.fields.timeout_seconds),
    )


def _read_error(outcome: ReadOutcome) -> Reason | None:
    match outcome:
        case Seen():
            return None
        case NoSuchQuestion():
            return Reason(code="QUESTION_NOT_FOUND", message="the service has no such question")
        case Throttled(message):
            return Reason(code="THROTTLED", message=message)
        case Failed(message):
            return Reason(code=UNAVAILABLE, message=message)


def _counted(ask: AskState, outcome: ReadOutcome, now: float) -> AskState:
    responses, received = ask.responses, ask.received
    if isinstance(outcome, Seen):
        votes = valid_votes(outcome.responses, ask.fields.options, ask.posted_options)
        # The service's reads are eventually consistent: a shorter list is an older one.
        if len(outcome.responses) >= received and len(votes) >= len(responses):
            responses, received = votes, len(outcome.responses)
            ask = replace(
                ask, response_times=first_seen(ask.responses, ask.response_times or [], votes, now)
            )
        ask = replace(ask, last_seen_at=now)
    if received > ask.received and not ask.settled:
        ask = replace(ask, place_until=now + window.patience(ask.fields.timeout_seconds))
    return replace(
        ask,
        responses=responses,
        received=received,
        reads=ask.reads + 1,
        late_reads=ask.late_reads + (ask.settled and not isinstance(outcome, Failed)),
        last_read_at=now,
        misses=ask.misses + 1 if isinstance(outcome, NoSuchQuestion) else 0,
    )


def _end(ask: AskState, status: Status, now: float) -> AskState:
    """The crowd has had its chance. Without its answer, the owner gets theirs before the end."""
    if status == "expired":
        status = ask.ending or status
    seconds = ask.fields.ask_owner_seconds
    if not seconds or verdict(ask.fields, ask.responses).source == "crowd":
        return _settle(ask, status, now)
    until = ask.owner_until or min(now + seconds, ask.verdict_by)
    if now >= until:
        return _settle(ask, status, now)
    settle_by = until + (LAST_READ_GRACE if ask.open_until else 0)
    waiting = replace(ask, status="open", ending=status, place_until=None)
    return replace(waiting, owner_until=until, settle_by=settle_by)


def _settle(ask: AskState, status: Status, now: float) -> AskState:
    return replace(
        ask,
        status=status,
        result=verdict(ask.fields, ask.responses),
        error=ask.error if status == "failed" else None,
        settled_at=now,
        settle_by=None,
        place_until=None,
        owner_until=None,
    )


def _revised(ask: AskState, complete: bool) -> AskState:
    reported = ask.revised_result or ask.result
    result = verdict(ask.fields, ask.responses)
    if reported and revises(ask.fields, reported, result, complete):
        return replace(ask, revised_result=result)
    return ask
