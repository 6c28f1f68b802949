"""What every door shares: storing an ask, cancelling it, and waking whatever comes next."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from askrelay.models import AskFields
from askrelay.request import MAX_BATCH, Problem
from worker.engine import report
from worker.engine.batcher import Batcher
from worker.engine.waker import Waker
from worker.errors import Invalid, Refusal
from worker.outbound.receivers import refusal_at_the_door
from worker.rules.lifecycle import read_interval
from worker.rules.state import AskState
from worker.settings import Settings
from worker.store import deliveries, endings, intake
from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.intake import Accepted, Order
from worker.store.transitions import Change

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, settings: Settings, db: Database, default_agent: int, waker: Waker) -> None:
        self.settings, self.db, self.waker = settings, db, waker
        self.default_agent = default_agent
        self.timing, self.limits = settings.timing, settings.limits
        self._intake: Batcher[tuple[Caller, Order], list[Accepted]] = Batcher("intake", self._store)

    def callback_refusal(self, ask: AskFields) -> str | None:
        allow = self.settings.callback_allow
        return ask.callback_url and refusal_at_the_door(ask.callback_url, allow)

    def enqueue(self, caller: Caller, order: Order) -> Future[list[Accepted]]:
        """Store the asks, all or none. The future is done once they are committed."""
        if refused := [
            Problem(field=order.path(index, "callback_url"), message=refusal)
            for index, ask in enumerate(order.asks)
            if (refusal := self.callback_refusal(ask))
        ]:
            raise Invalid.of(refused)
        return self._intake.submit((caller, order))

    def cancel(self, caller: Caller, ask_id: str) -> None:
        self.follow_up(endings.cancel(self.db, caller, ask_id, time.time()))

    def redeliver(self, caller: Caller, event_id: str) -> None:
        self.waker.now("deliver", deliveries.redeliver(self.db, caller, event_id, time.time()))

    def redeliver_failed(self, caller: Caller, since: float) -> int:
        if ask_ids := deliveries.redeliver_failed(self.db, caller, since, time.time()):
            self.waker.now("deliver", ask_ids)
        return len(ask_ids)

    def follow_up(self, changes: Iterable[Change]) -> None:
        """Log committed changes, and wake the tasks that they call for."""
        now = time.time()
        for change in changes:
            ask, before = change.ask, change.before
            if change.event or ask.status != before.status:
                revised = "revised after " if change.event == "ask.revised" else ""
                _log(ask, revised + report.standing(ask, now))
            if change.event and ask.fields.callback_url:
                self.waker.now("deliver", [ask.id])
            if ask.claimed_at is None and ask.due_at != before.due_at:
                self._wake_next_step(ask, now)

    def _wake_next_step(self, ask: AskState, now: float) -> None:
        if ask.next_step is None or ask.due_at is None:
            return
        if ask.due_at <= now:
            self.waker.now(ask.next_step, [ask.id])
        else:
            wait = ask.due_at - now
            countdown = min(wait, read_interval(ask, self.timing) or wait)
            self.waker.later(ask.next_step, ask.id, ask.due_at, countdown)

    def _store(self, batch: list[tuple[Caller, Order]]) -> Sequence[list[Accepted] | Exception]:
        places = defaultdict(list)
        for place, (caller, _) in enumerate(batch):
            places[caller].append(place)
        replies: dict[int, list[Accepted] | Exception] = {}
        for caller, own in places.items():
            for group in _transactions(own, [len(batch[place][1].asks) for place in own]):
                stored = self._store_for(caller, [batch[place][1] for place in group])
                replies |= zip(group, stored, strict=True)
        return [replies[place] for place in range(len(batch))]

    def _store_for(
        self, caller: Caller, orders: list[Order]
    ) -> Sequence[list[Accepted] | Exception]:
        agent, most = caller.agent or self.default_agent, self.settings.max_queued
        try:
            replies = intake.enqueue(self.db, caller, agent, orders, most, time.time())
        except Exception as error:
            return [error] * len(orders)
        accepted = [each for reply in replies if not isinstance(reply, Refusal) for each in reply]
        if new := [each.ask for each in accepted if each.new]:
            self.waker.now("submit", (ask.id for ask in new))
            for ask in new:
                _log(ask, "queued")
        return replies


def _transactions(places: list[int], sizes: list[int]) -> list[list[int]]:
    """Group orders so that no transaction holds its locks for much more than one full batch."""
    groups: list[list[int]] = []
    room = 0
    for place, size in zip(places, sizes, strict=True):
        if not groups or size > room:
            groups.append([])
            room = MAX_BATCH
        groups[-1].append(place)
        room -= size
    return groups


def _log(ask: AskState, message: str) -> None:
    log.info("%s: %s", ask.id, message, extra={"ask_id": ask.id, "status": ask.status})
