"""What every way in shares: storing an ask, ending it, and sending the task that comes next."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from askrelay.models import AskFields, Reason
from askrelay.request import ResolveRequest
from worker.asks import lifecycle
from worker.asks.ask import Step
from worker.asks.changes import Change, Tried, countdowns, retries
from worker.asks.question import NO_AGENT
from worker.broker.sender import IDS_PER_TASK, Sender
from worker.callers.keys import KEYLESS, Caller
from worker.db.database import Database
from worker.errors import DatabaseDown, Invalid
from worker.limits.window import urgency
from worker.ops.logs import log_changes
from worker.privacy.masking import screen
from worker.settings import Settings
from worker.steps import endings, erasing, intake, submits, voting
from worker.steps.intake import Accepted, NewAsks
from worker.steps.store import Store
from worker.team.members import Member
from worker.webhooks import deliveries
from worker.webhooks.receivers import refusal_without_look_up

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, settings: Settings, db: Database, default_agent: int, sender: Sender):
        self.settings, self.db, self.sender = settings, db, sender
        self.default_agent = default_agent
        self.timing, self.limits = settings.timing, settings.limits
        self.store = Store(
            db, self.limits, self.timing, settings.personal_data, settings.agent_id or ""
        )
        self._terms = intake.Terms(
            max_queued=settings.max_queued,
            reuse_seconds=settings.reuse_seconds,
            voters="team" if default_agent == NO_AGENT else "crowd",
        )

    def follow_up(self, changes: Sequence[Change], backlog: bool = True) -> None:
        """Send the tasks that these committed changes call for.

        Without a `backlog`, no queued question can be waiting for the capacity that they free.
        """
        send, now = self.sender.send, time.time()
        ended = [each for each in changes if each.event]
        send("deliver", [each.ask.id for each in ended if each.ask.fields.callback_url])
        waits = (each for each in changes if each.turns_to_the_owner or each.opens_to_the_team)
        send("notify", [each.ask.id for each in waits])
        for countdown, ask_ids in countdowns(changes, "open", now):
            send("poll", ask_ids, countdown)
        for countdown, ask_ids in countdowns(changes, "queued", now):
            send("submit", ask_ids, countdown)
        # Flower shows only tasks, so an ending that no task brought about gets one to report it.
        send("poll", [each.ask.id for each in ended if each.outcome is None])
        agents = {each.ask.question.agent for each in changes if each.frees_capacity}
        if agents and backlog:
            with suppress(DatabaseDown):
                send("submit", submits.ready(self.store, whose=agents))

    def try_again(self, step: Step, tried: Iterable[Tried]) -> None:
        for countdown, ask_ids in retries(tried, time.time()):
            self.sender.send(step, ask_ids, countdown)

    def callback_refusal(self, ask: AskFields, local: bool) -> str | None:
        allow = self.settings.callback_allow.for_ask(local)
        return ask.callback_url and refusal_without_look_up(ask.callback_url, allow)

    def enqueue(self, caller: Caller, given: NewAsks) -> list[Accepted]:
        """Store the asks, all or none, and send `askrelay.submit` for the first of them."""
        if refused := [
            given.problem(index, "callback_url", refusal)
            for index, ask in enumerate(given.asks)
            if (refusal := self.callback_refusal(ask, given.local))
        ]:
            raise Invalid.of(refused)
        agent = caller.agent or self.default_agent
        accepted, changes = intake.enqueue(self.store, caller, agent, given, self._terms)
        new = [each.ask for each in accepted if each.new and each.ask.state == "queued"]
        for ask in new:
            log.info("%s: queued", ask.id, extra={"ask_id": ask.id, "status": ask.status})
        # The rest wait as rows, until a change frees capacity for them.
        first = sorted(new, key=lambda ask: urgency(ask.decide_by, ask.created_at))[:IDS_PER_TASK]
        self.sender.send("submit", [ask.id for ask in first])
        self.follow_up(log_changes(changes))
        return accepted

    def store_failed(self, ask_id: str, fields: AskFields, reason: Reason, local: bool) -> bool:
        """For a sender who has no other way to hear of a refusal. False if the id is in use."""
        screened, agent = screen(fields, self.settings.personal_data), self.default_agent
        ask = lifecycle.accepted(ask_id, fields, screened, KEYLESS.number, agent, time.time())
        changes = intake.store_failed(self.store, ask, reason, local=local)
        self.follow_up(log_changes(changes))
        return bool(changes)

    def cancel(self, caller: Caller, ask_id: str) -> None:
        self.follow_up(log_changes(endings.cancel(self.store, caller, ask_id)))

    def resolve(self, caller: Caller, ask_id: str, given: ResolveRequest) -> None:
        """Give the owner's answer. Whether `caller` speaks for the owner is checked before."""
        self.follow_up(log_changes(endings.resolve(self.store, caller, ask_id, given)))

    def correct(self, caller: Caller, ask_id: str, given: ResolveRequest) -> None:
        self.follow_up(log_changes(endings.correct(self.store, caller, ask_id, given)))

    def vote(self, member: Member, ask_id: str, given: ResolveRequest) -> None:
        self.follow_up(log_changes(voting.vote(self.store, member, ask_id, given)))

    def delete(self, caller: Caller, ask_id: str) -> None:
        for runoff_id in erasing.runoffs(self.db, caller, ask_id):
            self.cancel(caller, runoff_id)
            self.delete(caller, runoff_id)
        self.follow_up(log_changes(erasing.erase(self.store, caller, ask_id)))
        # If a reader outlasts this wait, the sweeper tries again.
        self.db.wipe_deleted(wait_seconds=2)
        log.info("%s: deleted", ask_id, extra={"ask_id": ask_id})

    def redeliver(self, caller: Caller, event_id: str) -> None:
        self.sender.send("deliver", deliveries.redeliver(self.db, caller, event_id, time.time()))

    def redeliver_failed(self, caller: Caller, since: float) -> int:
        ask_ids = deliveries.redeliver_failed(self.db, caller, since, time.time())
        self.sender.send("deliver", ask_ids[:IDS_PER_TASK])
        return len(ask_ids)
