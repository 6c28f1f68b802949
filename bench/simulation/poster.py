"""The line, the limits and the window without their database, posting to a simulated feed."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from askrelay.models import AskFields
from bench.simulation.feed import Card, Feed
from bench.simulation.reader import Policy, Reader
from worker.asks import lifecycle
from worker.asks.ask import AskState
from worker.asks.outcomes import Created, Seen
from worker.asks.timing import Timing
from worker.limits import window
from worker.limits.allowance import Allowance, Limits, Usage, submit_room
from worker.limits.order import NEAR, Ticket, next_turn
from worker.limits.window import Post, Window


@dataclass(frozen=True)
class Batch:
    fields: AskFields
    count: int = 1
    at: float = 1
    caller: int = 0


class Poster(Reader):
    """One agent id's asks, from acceptance until they have all settled. Calls take no time."""

    def __init__(self, feed: Feed, limits: Limits, timing: Timing, policy: Policy) -> None:
        super().__init__(timing, limits.reads, policy)
        self.feed, self.limits = feed, limits
        self.tickets: dict[str, Ticket] = {}
        self.cards: dict[str, Card] = {}
        self._queued: dict[str, AskState] = {}
        self._open: dict[str, AskState] = {}
        self._submits: deque[float] = deque()
        self._turns: deque[float] = deque()
        self._jumped: set[str] = set()
        self._look_at = math.inf
        """When to look at the line again: the next moment at which an ask might be let out."""

    def see(self, ask: AskState, now: float) -> Seen:
        return self.cards[ask.id].read()

    def store(self, ask: AskState) -> None:
        before = self.asks.get(ask.id)
        if not before or (before.status, before.open_until) != (ask.status, ask.open_until):
            self._look_at = 0
        super().store(ask)
        for asks, belongs in (self._queued, ask.status == "queued"), (self._open, ask.open_until):
            if belongs:
                asks[ask.id] = ask
            else:
                asks.pop(ask.id, None)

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
        line = [self.tickets[ask_id] for ask_id in self._queued]
        first = next_turn(
            own_last=max((t.turn for t in line if t.caller == batch.caller), default=None),
            first_unheld=min((t.turn for t in line if not t.held), default=None),
            last_held=max((t.turn for t in line if t.held), default=None),
        )
        for turn in range(first, first + batch.count):
            number = len(self.asks)
            ask = lifecycle.accepted(f"ask_{number}", batch.fields, now)
            self.tickets[ask.id] = Ticket(number, ask.id, batch.caller, now, ask.decide_by, turn)
            self.store(ask)

    def _let_out(self, now: float) -> None:
        while posts := self._next_posts(now):
            for post in posts:
                self._post(post, now)
        if self.limits.max_undecided:
            self._hold(now)
        self._look_at = self._next_change(now) if self._queued else math.inf

    def _next_posts(self, now: float) -> list[Post]:
        still_open = sum(ask.open_until > now for ask in self._open.values())
        usage = Usage(self._recent(self._submits, now), still_open, submits_in_flight=0)
        room, _ = submit_room(Allowance(), usage, self.limits, now)
        if not self.limits.max_undecided:
            return [Post(ticket) for ticket in self._line(now)[:room]]
        return window.choose(self._window(now), self._line(now), room)

    def _post(self, post: Post, now: float) -> None:
        ask = self.asks[post.ask.id]
        self.cards[ask.id] = self.feed.post(ask.id, now)
        self._submits.append(now)
        if post.uses_turn:
            self._turns.append(now)
        if post.jumps:
            self._jumped.add(ask.id)
        self.store(lifecycle.after_submit(ask, Created(ask.id, None), now, self.timing))

    def _hold(self, now: float) -> None:
        for ticket in window.whose_turn(self._window(now), self._line(now)):
            ask = self.asks[ticket.id]
            self.tickets[ask.id] = replace(ticket, held=True)
            self._turns.append(now)
            self.store(lifecycle.held(ask, now))

    def _line(self, now: float) -> list[Ticket]:
        in_time = [ask for ask in self._queued.values() if (ask.post_by or math.inf) > now]
        return sorted((self.tickets[ask.id] for ask in in_time), key=lambda each: each.rank(now))

    def _window(self, now: float) -> Window:
        places = [self.tickets[a.id] for a in self._open.values() if (a.place_until or 0) > now]
        held = sum(ask.post_by is not None for ask in self._queued.values())
        in_turn = sum(a.open_until > now for a in self._open.values() if a.id not in self._jumped)
        used = Usage(self._recent(self._turns, now), in_turn + held, submits_in_flight=0)
        return Window(self.limits.max_undecided, places, window.turns_left(self.limits, used), now)

    def _recent(self, calls: deque[float], now: float) -> int:
        while calls and self.limits.submits and calls[0] <= now - self.limits.submits.seconds:
            calls.popleft()
        return len(calls)

    def _next_change(self, now: float) -> float:
        times = [at for ask in self._open.values() for at in (ask.open_until, ask.place_until)]
        times += [ask.decide_by - NEAR for ask in self._queued.values()]
        if rate := self.limits.submits:
            times += [at + rate.seconds for at in (*self._submits, *self._turns)]
        return min((at for at in times if at and at > now), default=math.inf)
