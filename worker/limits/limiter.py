"""The service's limits for one agent id, and what they allow right now."""

import math
import sys
from dataclasses import dataclass, replace

from askrelay.models import Reason, Wait
from worker.asks.ask import clock, utc, utc_or_none
from worker.asks.outcomes import (
    Barred,
    Created,
    Failed,
    ReadOutcome,
    Refused,
    SubmitOutcome,
    Throttled,
    Uncertain,
)
from worker.asks.question import BARRED, Question
from worker.asks.timing import Timing

FAILURES_TO_OPEN_CIRCUIT = 3
# A crash leaves every submit in flight uncertain, so few are let out at once. Under a submit
# limit, more would not get the asks out any sooner.
SUBMITS_AT_ONCE = 8
SUBMITS_AT_ONCE_UNLIMITED = 32


@dataclass(frozen=True)
class Rate:
    count: int
    seconds: float

    @property
    def burst(self) -> int:
        return max(1, self.count // 20)

    @property
    def reserve(self) -> int:
        """The part of the burst kept for last reads, which cannot wait to be paced."""
        return self.burst // 8

    @property
    def spacing(self) -> float:
        """The gap between paced calls at which a full burst on top still fits in any window.

        The slack is for the time that calls take, since each counts until after its reply.
        """
        return (self.seconds * 1.005 + 0.25) / (self.count - self.burst + 1)


@dataclass(frozen=True)
class Limits:
    submits: Rate | None
    reads: Rate | None
    max_open: int
    submits_at_once: int | None = None
    max_undecided: int = 0
    """The size of the window, which `worker.limits.window` applies."""


@dataclass(frozen=True)
class LimiterState:
    """What is remembered about one agent id between calls."""

    submit_failures: int = 0
    submits_paused_until: float = 0
    submits_paused_why: str = ""
    submits_paused_status: int | None = None
    """The HTTP status that caused the pause, if there was a reply."""
    throttled_reads: int = 0
    reads_paused_until: float = 0
    reads_paused_why: str = ""
    reads_paused_status: int | None = None
    reads_paid_until: float = 0
    """The time up to which paced reads have been spent; it runs ahead of the clock in a burst."""

    @property
    def circuit_open(self) -> bool:
        """The circuit breaker has tripped: after each pause it is half open, for one probe."""
        return self.submit_failures >= FAILURES_TO_OPEN_CIRCUIT


@dataclass(frozen=True)
class Usage:
    recent_submits: int
    open_questions: int
    submits_in_flight: int
    first_submit_at: float | None = None
    """The oldest of the recent submits."""
    first_expiry: float | None = None
    """The earliest among the open questions."""
    has_queue: bool = True


def since(rate: Rate | None, now: float) -> float:
    """The time from which calls still count against the rate limit."""
    return now - rate.seconds if rate else now


def submit_capacity(
    state: LimiterState, usage: Usage, limits: Limits, now: float
) -> tuple[int, Wait | None]:
    """How many submits may start now, and the pause or the limit that allows none, if any does."""
    if (paused_until := state.submits_paused_until) > now:
        message = f"posting is paused until {clock(paused_until)}: {state.submits_paused_why}"
        return 0, Wait(code="PAUSED", message=message, until=utc(paused_until))
    usual = SUBMITS_AT_ONCE if limits.submits else SUBMITS_AT_ONCE_UNLIMITED
    most = 1 if state.circuit_open else limits.submits_at_once or usual
    if rate := limits.submits:
        most = min(most, left := rate.count - usage.recent_submits)
        if left <= usage.submits_in_flight:
            message = f"at most {rate.count} posts in {rate.seconds:g} s (ASKRELAY_SUBMIT_LIMIT)"
            until = utc((usage.first_submit_at or now) + rate.seconds)
            return 0, Wait(code="SUBMIT_LIMIT", message=message, until=until)
    if limits.max_open:
        most = min(most, left := limits.max_open - usage.open_questions)
        if left <= usage.submits_in_flight:
            message = f"at most {limits.max_open} questions may be open (ASKRELAY_MAX_OPEN)"
            return 0, Wait(code="MAX_OPEN", message=message, until=utc_or_none(usage.first_expiry))
    return max(most - usage.submits_in_flight, 0), None


def refused_if_barred(
    state: LimiterState, question: Question, outcome: SubmitOutcome
) -> SubmitOutcome:
    """A question that is barred again, after another has got through, is barred for good."""
    barred_before = question.submit_error and question.submit_error.code == BARRED
    if isinstance(outcome, Barred) and barred_before and not state.submit_failures:
        message = "the service answered 403 to this ask twice, while it took others: reword it"
        return Refused(Reason(code=BARRED, message=message))
    return outcome


def after_submit(
    state: LimiterState, outcome: SubmitOutcome, first_try: bool, now: float, timing: Timing
) -> LimiterState:
    if isinstance(outcome, Created | Refused):
        return replace(state, submit_failures=0)
    if isinstance(outcome, Barred) and not first_try and not state.circuit_open:
        return replace(state, submit_failures=max(state.submit_failures, 1))
    paused = state.submits_paused_until > now
    # Calls that were already out when the pause began, and one ask that fails again and again,
    # say nothing new about the service.
    news = not paused and (first_try or state.circuit_open or isinstance(outcome, Throttled))
    state = replace(state, submit_failures=state.submit_failures + news)
    probes = state.submit_failures - FAILURES_TO_OPEN_CIRCUIT + 1
    match outcome:
        case Throttled(_, retry_after):
            wait = retry_after or timing.long_backoff(max(state.submit_failures, 1))
        case Failed(_, retry_after) if state.circuit_open:
            wait = retry_after or timing.short_backoff(probes)
        case Uncertain() if state.circuit_open:
            wait = timing.long_backoff(probes)
        case _:
            return state
    until = max(state.submits_paused_until, now + wait)
    return replace(
        state,
        submits_paused_until=until,
        submits_paused_why=outcome.summary,
        submits_paused_status=outcome.status,
    )


def read_capacity(state: LimiterState, used: int, rate: Rate | None, now: float) -> int:
    """How many reads may start now, given how many count against the limit already."""
    if state.reads_paused_until > now:
        return 0
    if not rate:
        return sys.maxsize
    owed = max(state.reads_paid_until - now, 0) / rate.spacing
    return max(min(math.floor(rate.burst - owed + 1e-3), rate.count - used), 0)


def spend_reads(state: LimiterState, count: int, rate: Rate, now: float) -> LimiterState:
    paid_until = max(state.reads_paid_until, now) + count * rate.spacing
    return replace(state, reads_paid_until=paid_until)


def after_read(
    state: LimiterState, outcome: ReadOutcome, now: float, timing: Timing
) -> LimiterState:
    if not isinstance(outcome, Throttled | Failed):
        return state
    if isinstance(outcome, Failed) and not outcome.retry_after:
        return state
    # Reads that went through since the last pause leave no mark, so a long quiet stands for them.
    quiet = now - state.reads_paused_until > timing.long_backoff(state.throttled_reads + 2)
    count = 1 if quiet else state.throttled_reads + (state.reads_paused_until <= now)
    until = now + (outcome.retry_after or timing.long_backoff(max(count, 1)))
    return replace(
        state,
        throttled_reads=count,
        reads_paused_until=max(state.reads_paused_until, until),
        reads_paused_why=outcome.summary,
        reads_paused_status=outcome.status,
    )
