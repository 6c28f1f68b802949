"""A worker's sweep without its database: settle deadlines, choose reads, record them."""

import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.simulation import steps
from worker.asks.ask import AskState
from worker.asks.outcomes import Seen
from worker.asks.question import Question
from worker.asks.timing import LAST_READ_GRACE, Timing
from worker.limits import limiter
from worker.limits.allocation import is_last_read
from worker.limits.limiter import LimiterState, Rate

Policy = Callable[[Sequence[Question], int, Rate, float, Timing], list[Question]]


def first_come(
    due: Sequence[Question], capacity: int, rate: Rate, now: float, timing: Timing
) -> list[Question]:
    """The baseline at its best: the longest overdue, but last reads first and late reads last.

    It has the relay's pacing and its reserve for last reads, so only the ranking differs.
    """
    ranked = sorted(
        due, key=lambda it: (not is_last_read(it, now), not it.last_read_due, it.due_at)
    )
    last = sum(is_last_read(question, now) for question in ranked[:capacity])
    return ranked[: max(last, capacity - rate.reserve)]


@dataclass(frozen=True)
class Read:
    at: float
    ask: AskState
    """As it was before the read."""


class Reader(ABC):
    """Keeps the asks. Whoever posts them says what a read sees."""

    def __init__(self, timing: Timing, rate: Rate | None, policy: Policy) -> None:
        self.timing, self.rate, self.policy = timing, rate, policy
        self.asks: dict[str, AskState] = {}
        self.reads: list[Read] = []
        self._limiter = LimiterState()
        self._due: dict[str, AskState] = {}
        self._due_times: list[tuple[float, str]] = []
        self._deadlines: list[tuple[float, str]] = []

    @abstractmethod
    def see(self, ask: AskState, now: float) -> Seen:
        """What the service would reply."""

    def store(self, ask: AskState) -> None:
        before = self.asks.get(ask.id)
        self.asks[ask.id] = ask
        self._due.pop(ask.id, None)
        if ask.watching:
            heapq.heappush(self._due_times, (ask.question.due_at, ask.id))
        if ask.settle_by is not None and (not before or before.settle_by != ask.settle_by):
            heapq.heappush(self._deadlines, (ask.settle_by, ask.id))

    def sweep(self, now: float) -> None:
        while self.next_deadline() <= now:
            ask = self.asks[self._deadlines[0][1]]
            self.store(steps.advanced(ask, ask.question, now, self.timing))
        for ask in self._choose(now):
            self.reads.append(Read(now, ask))
            self.store(steps.read(ask, self.see(ask, now), now, self.timing))

    def next_deadline(self) -> float:
        """Infinity once every ask has settled."""
        while self._deadlines:
            settle_by, ask_id = self._deadlines[0]
            if self.asks[ask_id].settle_by == settle_by:
                return settle_by
            heapq.heappop(self._deadlines)
        return math.inf

    def next_sweep(self, now: float, other_work: float) -> float:
        """Skip the sweeps that would find nothing to do."""
        next_read = now if self._due else self._due_times[0][0] if self._due_times else math.inf
        work, every = min(next_read, self.next_deadline(), other_work), self.timing.sweep_every
        return max(now + every, math.ceil(work / every) * every)

    def most_reads_in(self, seconds: float) -> int:
        """The fullest sliding window of that length, both ends included."""
        most, first = 0, 0
        for last, read in enumerate(self.reads):
            while self.reads[first].at < read.at - seconds:
                first += 1
            most = max(most, last - first + 1)
        return most

    def _choose(self, now: float) -> list[AskState]:
        while self._due_times and self._due_times[0][0] <= now:
            due_at, ask_id = heapq.heappop(self._due_times)
            if self.asks[ask_id].question.due_at == due_at:
                self._due[ask_id] = self.asks[ask_id]
        if not self.rate or not self._due:
            return list(self._due.values())
        capacity = limiter.read_capacity(self._limiter, 0, self.rate, now)
        last_read_due = self.next_deadline() - LAST_READ_GRACE <= now
        if capacity <= (0 if last_read_due else self.rate.reserve):
            return []
        due = [ask.question for ask in self._due.values()]
        chosen = self.policy(due, capacity, self.rate, now, self.timing)
        if chosen:
            self._limiter = limiter.spend_reads(self._limiter, len(chosen), self.rate, now)
        return [self.asks[question.asked_by] for question in chosen]
