"""Spending spare reads: a shorter wait when the next read is likely to settle the ask."""

from worker.asks.ask import AskState
from worker.asks.timing import Timing
from worker.limits.allocation import chance_to_settle

WORTH_A_READ = 1 / 60
"""The expected lag that is worth a read, in first intervals: 0.5 s on the default schedule."""


def interval(ask: AskState, timing: Timing) -> float:
    """The wait before an open ask's next read: one of the schedule's, and never a longer one.

    It is the shortest wait at which the chance of settling, times that wait, is worth a read.
    A question with no answers keeps its back-off, and so does one whose last read failed.
    """
    scheduled = timing.interval(ask.reads)
    if not timing.eager or not ask.received or ask.last_seen_at != ask.last_read_at:
        return scheduled
    first = timing.poll[0]
    for wait in sorted(each for each in timing.poll if first <= each < scheduled):
        if chance_to_settle(ask, wait, timing) * wait >= WORTH_A_READ * first:
            return wait
    return scheduled
