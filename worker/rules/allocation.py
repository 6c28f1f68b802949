"""When more reads are due than the limit allows: which to make first."""

import heapq
from collections.abc import Sequence

from worker.rules.limits import Rate
from worker.rules.state import AskState
from worker.rules.timing import Timing
from worker.rules.verdict import STRONG_NEEDS_VOTES, verdict

PRIOR_INTERVALS = 8
"""Before an ask has a history, expect one answer in this many first poll intervals."""
LEAST_CHANCE = 0.002
"""Keeps every ask's worth growing with time, so that none starves."""
LATE_WEIGHT = 0.02


def best_reads(
    due: Sequence[AskState], room: int, rate: Rate, now: float, timing: Timing
) -> list[AskState]:
    """Up to `room` of the due asks: last reads before a deadline, then the rest by worth."""
    last = [ask for ask in due if is_last_read(ask, now)]
    chosen = heapq.nlargest(room, last, key=lambda ask: worth(ask, now, timing))
    # A last read cannot wait for the next paced turn, so a little of the burst is kept for it.
    room -= len(chosen) + rate.burst // 8
    rest = [ask for ask in due if not is_last_read(ask, now)]
    return chosen + heapq.nlargest(room, rest, key=lambda ask: worth(ask, now, timing))


def is_last_read(ask: AskState, now: float) -> bool:
    return not ask.settled and now >= ask.deadline


def worth(ask: AskState, now: float, timing: Timing) -> float:
    """The chance that a read settles the ask, times how long that news may have been waiting.

    Answers are taken to arrive as a Poisson process whose rate has a gamma prior. Given the
    answers so far, the number of new ones since the last read is then negative binomial.
    """
    submitted_at = ask.submitted_at or ask.created_at
    last_read_at = ask.last_read_at or submitted_at
    unseen = max(now - last_read_at, 0)
    watched = PRIOR_INTERVALS * timing.poll[0] + max(last_read_at - submitted_at, 0)
    shape, p_new = 1 + ask.received, unseen / (watched + unseen)
    too_few, term = 0.0, (1 - p_new) ** shape
    for count in range(answers_needed(ask)):
        too_few += term
        term *= p_new * (shape + count) / (count + 1)
    return max(1 - too_few, LEAST_CHANCE) * unseen * (LATE_WEIGHT if ask.settled else 1)


def answers_needed(ask: AskState) -> int:
    """The fewest new responses that could settle the ask: all of them for the leader."""
    fields, votes = ask.fields, len(ask.responses)
    to_come = max(fields.min_responses - ask.received, 1)
    if ask.settled or fields.stop == "complete":
        return to_come
    most, second = _top_two(ask)
    for new in range(1, to_come):
        total = votes + new
        strong = total >= STRONG_NEEDS_VOTES and (most + new) / total >= fields.threshold
        decisive = most + new - second > to_come - new
        if strong and (decisive if fields.stop == "decisive" else total >= fields.quorum):
            return new
    return to_come


def _top_two(ask: AskState) -> list[int]:
    counts = [row.votes for row in verdict(ask.fields, ask.responses).tally]
    return heapq.nlargest(2, [*counts, 0, 0])
