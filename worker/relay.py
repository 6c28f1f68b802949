"""What every way in shares: storing an ask, ending it, and sending the task that comes next."""

import logging
import time
from collections.abc import Sequence

from askrelay.models import AskFields
from askrelay.request import Problem, ResolveRequest
from worker.asks.changes import Change, countdowns, with_webhooks
from worker.broker.sender import IDS_PER_TASK, Sender
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.errors import Invalid
from worker.limits.order import urgency
from worker.ops.logs import log_changes
from worker.owner.tries import for_the_owner
from worker.privacy.masking import screen
from worker.settings import Settings
from worker.steps import endings, intake
from worker.steps.intake import Accepted, NewAsks
from worker.webhooks import deliveries
from worker.webhooks.receivers import refusal_without_look_up

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, settings: Settings, db: Database, default_agent: int, sender: Sender):
        self.settings, self.db, self.sender = settings, db, sender
        self.default_agent = default_agent
        self.timing, self.limits = settings.timing, settings.limits
        self._terms = intake.Terms(
            self.timing, settings.max_queued, settings.reuse_seconds, settings.personal_data
        )

    def callback_refusal(self, ask: AskFields, local: bool) -> str | None:
        allow = self.settings.callback_allow.for_ask(local)
        return ask.callback_url and refusal_without_look_up(ask.callback_url, allow)

    def enqueue(self, caller: Caller, given: NewAsks) -> list[Accepted]:
        """Store the asks, all or none, and send `askrelay.submit` for the first of them."""
        if refused := [
            Problem(field=given.path(index, "callback_url"), message=refusal)
            for index, ask in enumerate(given.asks)
            if (refusal := self.callback_refusal(ask, given.local))
        ]:
            raise Invalid.of(refused)
        if self.settings.personal_data == "refuse" and (
            refused := [
                Problem(field=given.path(index, problem.field), message=problem.message)
                for index, ask in enumerate(given.asks)
                for problem in screen(ask, "refuse").problems
            ]
        ):
            raise Invalid.of(refused)
        agent = caller.agent or self.default_agent
        accepted = intake.enqueue(self.db, caller, agent, given, self._terms, time.time())
        new = [each.ask for each in accepted if each.new and not each.change]
        for ask in new:
            log.info("%s: queued", ask.id, extra={"ask_id": ask.id, "status": ask.status})
        # The rest wait as rows: each submit task sends the next, with those who are next in line.
        first = sorted(new, key=lambda ask: urgency(ask.decide_by, ask.created_at))[:IDS_PER_TASK]
        self.sender.send("submit", [ask.id for ask in first])
        self.follow_up([each.change for each in accepted if each.change])
        return accepted

    def cancel(self, caller: Caller, ask_id: str) -> None:
        self.follow_up(endings.cancel(self.db, caller, ask_id, time.time()))

    def resolve(self, caller: Caller, ask_id: str, given: ResolveRequest) -> None:
        """Give the owner's answer. Whether `caller` speaks for the owner is checked before."""
        self.follow_up(endings.resolve(self.db, caller, ask_id, given, time.time()))

    def delete(self, caller: Caller, ask_id: str) -> None:
        self.follow_up(endings.erase(self.db, caller, ask_id, self.timing, time.time()))
        log.info("%s: deleted", ask_id, extra={"ask_id": ask_id})

    def redeliver(self, caller: Caller, event_id: str) -> None:
        self.sender.send("deliver", deliveries.redeliver(self.db, caller, event_id, time.time()))

    def redeliver_failed(self, caller: Caller, since: float) -> int:
        ask_ids = deliveries.redeliver_failed(self.db, caller, since, time.time())
        self.sender.send("deliver", ask_ids[:IDS_PER_TASK])
        return len(ask_ids)

    def follow_up(self, changes: Sequence[Change]) -> None:
        """Log changes that no call brought about, and send the tasks that they call for."""
        log_changes(changes)
        for step in ("submit", "poll"):
            for countdown, ask_ids in countdowns(changes, step, time.time()):
                self.sender.send(step, ask_ids, countdown)
        self.sender.send("deliver", with_webhooks(changes))
        self.sender.send("notify", for_the_owner(changes))
