"""The queue, the limits and the window without their database, posting to a simulated feed."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from askrelay.models import AskFields
from bench.simulation import steps
from bench.simulation.feed import Card, SimulatedFeed
from bench.simulation.reader import Policy, Reader
from worker.asks.ask import AskState
from worker.asks.outcomes import Seen
from worker.asks.question import Question
from worker.asks.timing import Timing
from worker.limits.limiter import LimiterState, Limits, Usage
from worker.limits.plan import Plan, plan
from worker.limits.window import NEAR, Entry


@dataclass(frozen=True)
class Batch:
    fields: AskFields
    count: int = 1
    at: float = 1
    caller: int = 0


class Poster(Reader):
    """One agent id's asks, from acceptance until they have all settled. Calls take no time."""

    def __init__(self, feed: SimulatedFeed, limits: Limits, timing: Timing, policy: Policy) -> None:
        super().__init__(timing, limits.reads, policy)
        self.feed, self.limits = feed, limits
        self.cards: dict[str, Card] = {}
        self._queued: dict[int, Question] = {}
        self._open: dict[int, Question] = {}
        self._submits: deque[float] = deque()
        self._look_at = math.inf
        """When to look at the queue again: the next moment at which an ask might be let out."""

    def see(self, ask: AskState, now: float) -> Seen:
        return self.cards[ask.id].read()

    def store(self, ask: AskState) -> None:
        before, question = self.asks.get(ask.id), ask.question
        if not before or _standing(before) != _standing(ask):
            self._look_at = 0
        super().store(ask)
        for questions, state in (self._queued, "queued"), (self._open, "open"):
            if question.state == state:
                questions[question.number] = question
            else:
                questions.pop(question.number, None)

    def run(self, batches: Iterable[Batch]) -> "Poster":
        to_come, now = deque(sorted(batches, key=lambda batch: batch.at)), 0.0
        while to_come or self.next_deadline() < math.inf:
            now = self.next_sweep(now, min(self._look_at, to_come[0].at if to_come else math.inf))
            self.feed.run(until=now)
            while to_come and to_come[0].at <= now:
                self._accept(to_come.popleft(), now)
            self.sweep(now)
            if self._look_at <= now:
                self._let_out(now)
        return self

    def _accept(self, batch: Batch, now: float) -> None:
        head = min((each.position for each in self._postable(now)), default=0)
        own = (each.position + 1 for each in self._queued.values() if each.caller == batch.caller)
        first = max([head, *own])
        for position in range(first, first + batch.count):
            number = len(self.asks)
            self.store(
                steps.accepted(number, batch.fields, now, self.timing, batch.caller, position)
            )

    def _let_out(self, now: float) -> None:
        while (planned := self._plan(now)).posts:
            for post in planned.posts:
                self._post(self._queued[post.number], now)
        self._look_at = self._next_change(now) if self._queued else math.inf

    def _plan(self, now: float) -> Plan:
        still_open = sum(each.expires_at > now for each in self._open.values())
        usage = Usage(self._recent_submits(now), still_open, submits_in_flight=0)
        slots = [Entry.of(it, now) for it in self._open.values() if (it.slot_until or 0) > now]
        queue = [Entry.of(it, now) for it in self._postable(now)]
        return plan(queue, slots, LimiterState(), usage, self.limits, now)

    def _post(self, question: Question, now: float) -> None:
        ask = self.asks[question.asked_by]
        self.cards[ask.id] = self.feed.post(ask.id, now)
        self._submits.append(now)
        self.store(steps.posted(ask, now, self.timing))

    def _postable(self, now: float) -> list[Question]:
        return [each for each in self._queued.values() if each.post_by > now]

    def _recent_submits(self, now: float) -> int:
        rate = self.limits.submits
        while self._submits and rate and self._submits[0] <= now - rate.seconds:
            self._submits.popleft()
        return len(self._submits)

    def _next_change(self, now: float) -> float:
        times = [at for each in self._open.values() for at in (each.expires_at, each.slot_until)]
        times += [each.decide_by - NEAR for each in self._queued.values() if each.decide_by]
        if rate := self.limits.submits:
            times += [at + rate.seconds for at in self._submits]
        return min((at for at in times if at and at > now), default=math.inf)


def _standing(ask: AskState) -> tuple[object, ...]:
    return ask.state, ask.question.state, ask.question.received
