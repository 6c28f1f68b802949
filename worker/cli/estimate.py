"""How long the service's limits will make a batch take, if nothing else is waiting."""

import heapq
import math
from collections import deque
from collections.abc import Sequence

from askrelay.models import AskFields, Model
from askrelay.request import WEEK
from askrelay.words import counted, span
from worker.limits.limiter import Limits
from worker.limits.window import urgency


class Estimate(Model):
    """Seconds until the last submit: if questions close at once, and if nobody ever answers."""

    at_least_seconds: int
    at_most_seconds: int
    too_late: int
    """Asks whose deadline comes before their turn, even at best."""
    may_not_be_posted: int
    """Of the rest, those that may have to wait for a place in the window until their time is up."""

    def __str__(self) -> str:
        least, most = _when(self.at_least_seconds), _when(self.at_most_seconds)
        which = "the last one that is in time" if self.too_late else "the last one"
        text = f"The limits let {which} be submitted {least}"
        text += "." if most == least else f", or {most} if nobody answers."
        if self.too_late:
            text += f" {counted(self.too_late, 'ask')} would expire unsubmitted,"
            text += " since the deadline (--within) comes first."
        if self.may_not_be_posted:
            text += (
                " Only a few questions are out at a time (ASKRELAY_MAX_UNDECIDED; 0 for no limit),"
                f" so if nobody answers, up to {counted(self.may_not_be_posted, 'ask')} may never"
                " be posted: a longer timeout_seconds helps, as it gives more people time to come."
            )
        return text


def estimate(asks: Sequence[AskFields], limits: Limits) -> Estimate:
    best, worst = _starts(asks, limits, max_open=0), _starts(asks, limits, limits.max_open)
    return Estimate(
        at_least_seconds=round(max(best, default=0)),
        at_most_seconds=round(max(best + worst, default=0)),
        too_late=len(asks) - len(best),
        may_not_be_posted=limits.max_undecided and max(len(best) - limits.max_undecided, 0),
    )


def _starts(asks: Sequence[AskFields], limits: Limits, max_open: int) -> list[float]:
    """When each ask that meets its deadline is submitted, if its question stays open to the end."""
    starts: list[float] = []
    closings: list[float] = []
    in_order = deque(range(len(asks)))
    by_deadline = deque(sorted(in_order, key=lambda row: _deadline(asks[row])))
    gone: set[int] = set()
    while len(gone) < len(asks):
        start = starts[-1] if starts else 0
        if limits.submits and len(starts) >= limits.submits.count:
            start = max(start, starts[-limits.submits.count] + limits.submits.seconds)
        full = 0 < max_open <= len(closings)
        start = max(start, closings[0]) if full else start
        urgent = urgency(_deadline(asks[by_deadline[0]]), start) < math.inf
        row = (by_deadline if urgent else in_order).popleft()
        if row in gone:
            continue
        gone.add(row)
        if start < _deadline(ask := asks[row]):
            starts.append(start)
            (heapq.heapreplace if full else heapq.heappush)(closings, start + ask.timeout_seconds)
    return starts


def _deadline(ask: AskFields) -> int:
    return ask.decide_within_seconds or WEEK


def _when(seconds: int) -> str:
    return f"after {span(seconds, decimals=1)}" if seconds else "at once"
