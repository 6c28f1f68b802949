"""The three steps. Each claims rows, makes one call for each, and records what came of it."""

import logging
import math
import time
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Protocol, TypeVar

from worker.engine import report
from worker.outbound.receivers import Receivers
from worker.outbound.service import Service
from worker.relay import Relay
from worker.rules.outcomes import Created, ReadOutcome, Seen, Sent, SubmitOutcome, Unavailable
from worker.rules.state import Step
from worker.store import deliveries, leases, reads, submits, tables
from worker.store.callers import KEYLESS
from worker.store.claims import Claim
from worker.store.deliveries import Parcel
from worker.store.leases import Claimed, Lease
from worker.store.transitions import Change

log = logging.getLogger(__name__)

Job = TypeVar("Job", bound=Lease)
Outcome = TypeVar("Outcome")


class Work(Protocol[Job, Outcome]):
    name: Step
    at_once: int
    """How many of these calls one worker may have out."""
    linger: float
    """How long a finished call may wait, while others are out, to share their write-back."""

    def peek(self, held: Collection[Job], now: float) -> list[str]: ...

    def claim(self, held: Collection[Job], room: int, now: float) -> Claimed[Job]: ...

    def renew(self, held: Collection[Job], now: float) -> None: ...

    async def call(self, job: Job) -> Outcome: ...

    def record(self, results: Sequence[tuple[Job, Outcome]], now: float) -> dict[str, str]:
        """Returns a line of report for each ask."""


class _OnAsks:
    def __init__(self, relay: Relay, service: Service) -> None:
        self.relay, self.service = relay, service

    def renew(self, held: Collection[Claim], now: float) -> None:
        leases.renew(self.relay.db, tables.asks, held, now)

    def _follow_up(self, changes: list[Change], now: float) -> dict[str, str]:
        self.relay.follow_up(changes)
        return {change.ask.id: report.standing(change.ask, now) for change in changes}


class Submit(_OnAsks):
    name: Step = "submit"
    at_once = 128
    linger = 0.0

    def peek(self, held: Collection[Claim], now: float) -> list[str]:
        return submits.peek(self.relay.db, self.relay.limits, now)

    def claim(self, held: Collection[Claim], room: int, now: float) -> Claimed[Claim]:
        return submits.claim(self.relay.db, self.relay.limits, room, now)

    async def call(self, job: Claim) -> SubmitOutcome:
        outcome = await self.service.submit(job.ask, job.agent_id)
        if not isinstance(outcome, Created):
            _log_trouble(job, "submit", outcome)
        return outcome

    def record(self, results: Sequence[tuple[Claim, SubmitOutcome]], now: float) -> dict[str, str]:
        db, timing, limited = self.relay.db, self.relay.timing, bool(self.relay.limits.submits)
        return self._follow_up(submits.record(db, results, timing, now, limited=limited), now)


class Poll(_OnAsks):
    name: Step = "poll"
    at_once = 256
    linger = 0.06

    def peek(self, held: Collection[Claim], now: float) -> list[str]:
        return reads.peek(self.relay.db, self.relay.limits.reads, self.relay.timing, now)

    def claim(self, held: Collection[Claim], room: int, now: float) -> Claimed[Claim]:
        return reads.claim(self.relay.db, self.relay.limits.reads, self.relay.timing, room, now)

    async def call(self, job: Claim) -> ReadOutcome:
        outcome = await self.service.read(job.ask, job.agent_id)
        if not isinstance(outcome, Seen):
            _log_trouble(job, "read", outcome)
        return outcome

    def record(self, results: Sequence[tuple[Claim, ReadOutcome]], now: float) -> dict[str, str]:
        db, timing, limited = self.relay.db, self.relay.timing, bool(self.relay.limits.reads)
        return self._follow_up(reads.record(db, results, timing, now, limited=limited), now)


class Deliver:
    name: Step = "deliver"
    at_once = 384
    linger = 0.06

    def __init__(self, relay: Relay) -> None:
        self.relay, self.receivers = relay, Receivers(relay.settings.callback_allow)

    def peek(self, held: Collection[Parcel], now: float) -> list[str]:
        return deliveries.peek(self.relay.db, Counter(job.receiver for job in held), now)

    def claim(self, held: Collection[Parcel], room: int, now: float) -> Claimed[Parcel]:
        return deliveries.claim(self.relay.db, Counter(job.receiver for job in held), room, now)

    def renew(self, held: Collection[Parcel], now: float) -> None:
        leases.renew(self.relay.db, tables.deliveries, held, now)

    async def call(self, job: Parcel) -> Sent:
        configured = self.relay.settings.webhook_secrets if job.caller == KEYLESS.number else ()
        return await self.receivers.send(job.url, job.event_id, job.body, configured or job.secrets)

    def record(self, results: Sequence[tuple[Parcel, Sent]], now: float) -> dict[str, str]:
        schedule = self.relay.settings.webhook_retry_schedule
        lines = {}
        for receipt in deliveries.record(self.relay.db, results, schedule, now):
            ask_id = receipt.parcel.ask_id
            lines[ask_id] = report.delivery(receipt, now)
            level = logging.INFO if receipt.status == "delivered" else logging.WARNING
            log.log(level, "%s: %s", ask_id, lines[ask_id], extra={"ask_id": ask_id})
            if receipt.due_at is not None:
                # Rounded up, so that the retries of a whole batch share a few messages.
                due_at = math.ceil(receipt.due_at * 10) / 10
                self.relay.waker.later("deliver", ask_id, due_at, due_at - time.time())
        return lines


def _log_trouble(job: Claim, call: str, outcome: object) -> None:
    # The service's own words can quote the prompt, so they stay out of the default log.
    kind = (
        outcome.message
        if isinstance(outcome, Unavailable) and not outcome.reached
        else type(outcome).__name__.lower()
    )
    log.warning("%s: %s failed (%s)", job.ask_id, call, kind, extra={"ask_id": job.ask_id})
    log.debug("%s: %s", job.ask_id, outcome)
