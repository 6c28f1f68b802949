"""What the service's replies make of a question.

Each function takes the question as it is stored now, not as it was when the call began.
"""

from dataclasses import replace

from askrelay.models import Reason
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
from worker.asks.question import BARRED, THROTTLED, UNAVAILABLE, Question
from worker.asks.timing import Timing
from worker.asks.votes import first_seen, valid_votes

MAX_UNCERTAIN_SUBMITS = 3
MAX_MISSES = 3
CLOCK_SKEW = 60
"""How much later than we expect the service may put a question's expiry."""


def after_submit(
    question: Question, outcome: SubmitOutcome, now: float, timing: Timing
) -> Question:
    if isinstance(outcome, Uncertain):
        question = replace(question, uncertain_submits=question.uncertain_submits + 1)
    if question.service_id:
        return question
    match outcome:
        case Created():
            return _opened(question, outcome, now)
        case Refused(reason):
            return replace(question, state="failed", submit_error=reason)
        case Throttled(message, retry_after):
            # The agent's pause is the real wait. This one is for a gateway that bars only this.
            code = BARRED if isinstance(outcome, Barred) else UNAVAILABLE
            wait = 0 if retry_after else timing.long_backoff(question.failed_submits + 1)
            return _retry(question, code, message, now + wait)
        case Failed(message, retry_after):
            wait = retry_after or timing.short_backoff(question.failed_submits + 1)
            return _retry(question, UNAVAILABLE, message, now + wait)
        case Uncertain(message) if question.uncertain_submits >= MAX_UNCERTAIN_SUBMITS:
            message = f"{MAX_UNCERTAIN_SUBMITS} submits had no known outcome; the last: {message}"
            reason = Reason(code="SUBMIT_UNCERTAIN", message=message)
            return replace(question, state="failed", submit_error=reason)
        case Uncertain(message):
            wait = timing.long_backoff(question.uncertain_submits)
            return _retry(question, UNAVAILABLE, message, now + wait)


def after_lost_submit(question: Question, now: float, timing: Timing) -> Question:
    """The lease ran out on a submit. The short wait lets a worker that only stalled report back."""
    lost = Uncertain("the worker stopped before it had a reply")
    question = after_submit(question, lost, now, timing)
    return replace(question, leased_until=None, due_at=now + timing.short_backoff(1))


def after_read(question: Question, outcome: ReadOutcome, began_at: float, now: float) -> Question:
    question = replace(question, read_at=began_at, read_error=_read_error(outcome))
    if isinstance(outcome, Throttled):
        return question
    is_late = not question.awaited and not isinstance(outcome, Failed)
    question = replace(
        question,
        reads=question.reads + 1,
        late_reads=question.late_reads + is_late,
        misses=question.misses + 1 if isinstance(outcome, NoSuchQuestion) else 0,
    )
    if isinstance(outcome, Seen):
        return _seen(question, outcome, now)
    if question.misses >= MAX_MISSES and question.state == "open":
        message = f"the service did not find the question {MAX_MISSES} reads running"
        lost = Reason(code="QUESTION_NOT_FOUND", message=message)
        return replace(question, state="failed", read_error=lost)
    return question


def _retry(question: Question, code: str, message: str, due_at: float) -> Question:
    error, tries = Reason(code=code, message=message), question.failed_submits + 1
    return replace(
        question, state="queued", due_at=due_at, failed_submits=tries, submit_error=error
    )


def _opened(question: Question, created: Created, now: float) -> Question:
    expected = now + question.body.timeout_seconds
    return replace(
        question,
        state="open",
        service_id=created.question_id,
        submitted_at=now,
        expires_at=min(created.expires_at or expected, expected + CLOCK_SKEW),
        submit_error=None,
    )


def _seen(question: Question, seen: Seen, now: float) -> Question:
    known, votes = question.responses, valid_votes(seen.responses, question.body.options)
    question = replace(question, seen_at=now)
    # The service's reads are eventually consistent: a shorter list is an older one.
    if len(seen.responses) >= question.received and len(votes) >= len(known):
        times = first_seen(known, question.response_times or [], votes, now)
        question = replace(
            question, responses=votes, response_times=times, received=len(seen.responses)
        )
    if seen.closed or question.received >= question.body.min_responses:
        return replace(question, state="closed", closed_at=question.closed_at or now)
    return replace(question, state="expired") if seen.expired else question


def _read_error(outcome: ReadOutcome) -> Reason | None:
    match outcome:
        case Seen():
            return None
        case NoSuchQuestion():
            return Reason(code="QUESTION_NOT_FOUND", message="the service has no such question")
        case Throttled(message):
            return Reason(code=THROTTLED, message=message)
        case Failed(message):
            return Reason(code=UNAVAILABLE, message=message)
