"""A worker's sweep without its database: settle deadlines, choose reads, record them."""

import heapq
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.simulation.crowd import Question
from worker.rules import lifecycle, limits
from worker.rules.allocation import is_last_read
from worker.rules.limits import Allowance, Rate
from worker.rules.outcomes import Created
from worker.rules.state import AskState
from worker.rules.timing import LAST_READ_GRACE, Timing

Policy = Callable[[Sequence[AskState], int, Rate, float, Timing], list[AskState]]


def first_come(
    due: Sequence[AskState], room: int, rate: Rate, now: float, timing: Timing
) -> list[AskState]:
    """The baseline at its best: the longest overdue, but last reads first and late reads last.

    It has the relay's pacing and its reserve for last reads, so only the ranking differs.
    """
    ranked = sorted(due, key=lambda ask: (not is_last_read(ask, now), ask.settled, ask.due_at))
    last = sum(is_last_read(ask, now) for ask in ranked[:room])
    return ranked[: max(last, room - rate.reserve)]


@dataclass(frozen=True)
class Read:
    at: float
    ask: AskState
    """As it was before the read."""


class World:
    """Every question is submitted when it is asked, so that all policies face the same ones."""

    def __init__(
        self, questions: list[Question], timing: Timing, rate: Rate | None, policy: Policy
    ) -> None:
        self.timing, self.rate, self.policy = timing, rate, policy
        self.questions = {f"ask_{number}": each for number, each in enumerate(questions)}
        self.asks: dict[str, AskState] = {}
        self.reads: list[Read] = []
        self._allowance = Allowance()
        self._unasked = deque(self.questions.items())
        self._due: dict[str, AskState] = {}
        self._due_times: list[tuple[float, str]] = []
        self._deadlines: list[tuple[float, str]] = []

    def run(self, until: float = 0) -> "World":
        """Sweep until that time, and on until every ask has settled."""
        now = 0.0
        while now < until or self._unasked or self._deadlines:
            now += self.timing.sweep_every
            self._submit(now)
            self._settle_deadlines(now)
            for ask in self._choose(now):
                self.reads.append(Read(now, ask))
                seen = self.questions[ask.id].read(now)
                self._store(lifecycle.after_read(ask, seen, now, now, self.timing))
        return self

    def _submit(self, now: float) -> None:
        while self._unasked and self._unasked[0][1].asked_at <= now:
            ask_id, question = self._unasked.popleft()
            ask = lifecycle.accepted(ask_id, question.fields, question.asked_at)
            ask = lifecycle.after_submit(ask, Created(ask_id, None), ask.created_at, self.timing)
            heapq.heappush(self._deadlines, (ask.settle_by, ask_id))
            self._store(ask)

    def _settle_deadlines(self, now: float) -> None:
        while self._deadlines:
            settle_by, ask_id = self._deadlines[0]
            ask = self.asks[ask_id]
            if not ask.settled:
                if settle_by > now:
                    return
                self._store(lifecycle.at_deadline(ask, now, self.timing))
            heapq.heappop(self._deadlines)

    def _choose(self, now: float) -> list[AskState]:
        while self._due_times and self._due_times[0][0] <= now:
            due_at, ask_id = heapq.heappop(self._due_times)
            if self.asks[ask_id].due_at == due_at:
                self._due[ask_id] = self.asks[ask_id]
        if not self.rate or not self._due:
            return list(self._due.values())
        room = limits.read_room(self._allowance, self.rate, now)
        last_read_due = self._deadlines and self._deadlines[0][0] - LAST_READ_GRACE <= now
        if room <= (0 if last_read_due else self.rate.reserve):
            return []
        chosen = self.policy(list(self._due.values()), room, self.rate, now, self.timing)
        if chosen:
            self._allowance = limits.spend_reads(self._allowance, len(chosen), self.rate, now)
        return chosen

    def _store(self, ask: AskState) -> None:
        self.asks[ask.id] = ask
        self._due.pop(ask.id, None)
        if ask.due_at is not None:
            heapq.heappush(self._due_times, (ask.due_at, ask.id))

    def most_reads_in(self, seconds: float) -> int:
        """The fullest sliding window of that length, both ends included."""
        most, first = 0, 0
        for last, read in enumerate(self.reads):
            while self.reads[first].at < read.at - seconds:
                first += 1
            most = max(most, last - first + 1)
        return most
