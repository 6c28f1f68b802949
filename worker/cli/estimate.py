"""How long the service's limits will make a batch take, if nothing else is waiting."""

import heapq
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from askrelay.models import AskFields, Model
from askrelay.request import WEEK
from askrelay.words import counted, span
from worker.asks.schedule import patience
from worker.limits.limiter import Limits, Rate
from worker.limits.window import urgency


class Estimate(Model):
    """Seconds until the last submit: if questions close at once, and if nobody ever answers."""

    at_least_seconds: int
    at_most_seconds: int
    too_late: int
    """Asks whose deadline comes before their turn, even at best."""

    def __str__(self) -> str:
        least, most = _when(self.at_least_seconds), _when(self.at_most_seconds)
        which = "the last one that is in time" if self.too_late else "the last one"
        text = f"The limits let {which} be submitted {least}"
        text += "." if most == least else f", or {most} if nobody answers."
        if self.too_late:
            text += f" {counted(self.too_late, 'ask')} would expire unsubmitted,"
            text += " since the deadline (--within) comes first."
        return text


def estimate(asks: Sequence[AskFields], limits: Limits) -> Estimate:
    best = _submit_times(asks, replace(limits, max_open=0, max_undecided=0))
    worst = _submit_times(asks, limits)
    return Estimate(
        at_least_seconds=round(max(best, default=0)),
        at_most_seconds=round(max(best + worst, default=0)),
        too_late=len(asks) - len(best),
    )


def _submit_times(asks: Sequence[AskFields], limits: Limits) -> list[float]:
    """When each ask that meets its deadline is submitted, if nobody answers."""
    rate = limits.submits or Rate(0, 0)
    # Each limit is a heap of the times at which its slots are next free.
    sizes = rate.count, limits.max_open, limits.max_undecided
    heaps = [[0.0] * min(size, len(asks)) for size in sizes]
    in_order = deque(range(len(asks)))
    by_deadline = deque(sorted(in_order, key=lambda row: _deadline(asks[row])))
    times: list[float] = []
    gone: set[int] = set()
    while len(gone) < len(asks):
        now = max((heap[0] for heap in heaps if heap), default=0)
        urgent = urgency(_deadline(asks[by_deadline[0]]), now) < math.inf
        row = (by_deadline if urgent else in_order).popleft()
        if row not in gone and now < _deadline(ask := asks[row]):
            times.append(now)
            in_window = min(patience(ask.timeout_seconds), _deadline(ask) - now)
            for heap, kept in zip(
                heaps, (rate.seconds, ask.timeout_seconds, in_window), strict=True
            ):
                heapq.heappushpop(heap, now + kept)
        gone.add(row)
    return times


def _deadline(ask: AskFields) -> int:
    return ask.decide_within_seconds or WEEK


def _when(seconds: int) -> str:
    return f"after {span(seconds, decimals=1)}" if seconds else "at once"
