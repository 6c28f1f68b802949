import json
import time
from collections.abc import Sequence
from contextlib import suppress

from tasks.step import LINGER, NOT_RECORDED, Outcomes, StepTask, send
from worker.asks.changes import DeliveryChange, retries
from worker.asks.outcomes import Sent
from worker.callers.keys import KEYLESS
from worker.celery import app
from worker.errors import DatabaseDown
from worker.ops import lines
from worker.ops.logs import log_attempts
from worker.webhooks import deliveries
from worker.webhooks.attempts import Room
from worker.webhooks.deliveries import DeliveryClaim


@app.task(name="askrelay.deliver", base=StepTask)
def deliver(ask_ids: list[str]) -> Outcomes:
    """Sign and send these asks' webhooks that are due, and try again later for any that fails."""
    db, settings, timing = app.relay.db, app.relay.settings, app.relay.timing

    async def post(claim: DeliveryClaim) -> Sent:
        configured = settings.webhook_secrets if claim.caller == KEYLESS.number else ()
        secrets, headers = configured or claim.secrets, json.loads(claim.headers or "{}")
        return await app.receivers.send(
            claim.url, claim.event_id, claim.body, secrets, own_headers=headers, local=claim.local
        )

    def record(replies: dict[DeliveryClaim, Sent]) -> list[DeliveryChange]:
        schedule = settings.webhook_retry_schedule
        return log_attempts(deliveries.record(db, replies, schedule, time.time()))

    with app.calls.slot("deliver") as slot:
        claims = slot.claim(lambda now: deliveries.claim(db, ask_ids, _room(), timing, now))
        # If this has filled a receiver's or a caller's share, other webhooks may be turned away.
        others_may_wait = bool(claims) and _room().turns_away
        changes = slot.run(claims, post, record, LINGER)

    for countdown, to_retry in retries(changes, time.time()):
        send("deliver", to_retry, countdown)
    if others_may_wait:
        with suppress(DatabaseDown):
            send("deliver", deliveries.ready(db, _room(), time.time()))
    return _outcomes(ask_ids, claims, changes)


def _room() -> Room:
    return Room(app.calls.held("deliver"))


def _outcomes(
    ask_ids: list[str], claims: Sequence[DeliveryClaim], changes: Sequence[DeliveryChange]
) -> Outcomes:
    now = time.time()
    found = {claim.ask_id: NOT_RECORDED for claim in claims}
    for ask_id in {change.ask_id for change in changes}:
        own = (change for change in changes if change.ask_id == ask_id)
        found[ask_id] = "; ".join(lines.attempted(change, now) for change in own)
    if unclaimed := set(ask_ids) - found.keys():
        with suppress(DatabaseDown):
            due = deliveries.due_among(app.relay.db, unclaimed, now)
            found |= dict.fromkeys(due, "waiting: too many webhooks are out to its receiver")
    return {ask_id: found.get(ask_id, "no webhook was found due") for ask_id in ask_ids}
