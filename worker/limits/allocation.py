"""When more reads are due than the limit allows: which to make first."""

import heapq
from collections.abc import Sequence

from askrelay.models import Wait
from worker.asks.ask import clock, utc
from worker.asks.eager import chance_to_settle
from worker.asks.question import Question
from worker.asks.timing import Timing
from worker.limits.limiter import LimiterState, Rate

LEAST_CHANCE = 0.001
"""Keeps every read's worth growing with time, so that no question starves."""
LATE_WEIGHT = 0.005
"""Late reads go last, but not never: until one sees it closed, a question counts as open."""
TAKE_UP_SECONDS = 2
"""A read that the rate limit has just let through waits this long at most for the sweeper."""


def best_reads(
    due: Sequence[Question], capacity: int, rate: Rate, now: float, timing: Timing
) -> list[Question]:
    """As many as there is capacity for: last reads before a deadline, then the rest by worth."""
    last = [each for each in due if is_last_read(each, now)]
    chosen = heapq.nlargest(capacity, last, key=lambda each: worth(each, now, timing))
    capacity -= len(chosen) + rate.reserve
    if capacity <= 0:
        return chosen
    rest = [each for each in due if not is_last_read(each, now)]
    return chosen + heapq.nlargest(capacity, rest, key=lambda each: worth(each, now, timing))


def wait_for_a_read(
    question: Question, state: LimiterState, rate: Rate | None, now: float
) -> Wait | None:
    """The pause or the limit that keeps a due read from being made, if one does."""
    if (until := state.reads_paused_until) > now:
        message = f"checks for votes are paused until {clock(until)}: {state.reads_paused_why}"
        return Wait(code="PAUSED", message=message, until=utc(until))
    if not rate:
        return None
    usable = rate.burst - (0 if is_last_read(question, now) else rate.reserve)
    free_at = state.reads_paid_until - (usable - 1) * rate.spacing
    if free_at <= max(question.due_at or now, now - TAKE_UP_SECONDS):
        return None
    message = f"at most {rate.count} checks for votes in {rate.seconds:g} s (ASKRELAY_READ_LIMIT)"
    return Wait(code="READ_LIMIT", message=message, until=utc(max(free_at, now)))


def is_last_read(question: Question, now: float) -> bool:
    return question.last_read_due is not None and now >= question.last_read_due


def worth(question: Question, now: float, timing: Timing) -> float:
    """The chance that a read settles an ask, times how long that news may have been waiting.

    A chance that takes n answers grows like time to the nth power, so the larger n is, the more
    a further delay costs: the factor n / (n + 1) makes this the read's Whittle index.
    """
    unseen = max(now - (question.read_at or question.submitted_at or now), 0)
    chance, needed = chance_to_settle(question, unseen, timing), question.responses_needed
    weight = 1 if question.awaited else LATE_WEIGHT
    return weight * max(chance, LEAST_CHANCE) * unseen * needed / (needed + 1)
