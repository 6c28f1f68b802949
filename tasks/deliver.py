import json
import time
from collections.abc import Sequence
from contextlib import suppress

from tasks.step import LINGER, NOT_RECORDED, Outcomes, StepTask
from worker.asks.outcomes import Sent
from worker.callers.keys import KEYLESS
from worker.celery import app
from worker.errors import DatabaseDown
from worker.ops import lines
from worker.ops.logs import log_attempts
from worker.webhooks import deliveries
from worker.webhooks.attempts import DeliveryChange, Room
from worker.webhooks.deliveries import DeliveryClaim


@app.task(name="askrelay.deliver", base=StepTask)
def deliver(ask_ids: list[str]) -> Outcomes:
    """Sign and send these asks' webhooks that are due, and try again later for any that fails."""
    relay, schedule, tried = app.relay, app.relay.settings.webhook_retry_schedule, []
    with app.calls.slot("deliver") as slot:
        already_out = app.calls.held("deliver")
        claims = deliveries.claim(relay.db, ask_ids, Room(already_out), relay.timing.lease)
        for replies in slot.as_they_come(claims, _post, LINGER):
            tried += log_attempts(deliveries.record(relay.db, replies, schedule))
    relay.try_again("deliver", tried)
    if claims and Room([*already_out, claims]).turns_away:
        # This had filled a receiver's or a caller's share, so other webhooks may have waited.
        with suppress(DatabaseDown):
            relay.sender.send(
                "deliver", deliveries.ready(relay.db, Room(app.calls.held("deliver")))
            )
    return _outcomes(ask_ids, claims, tried)


async def _post(claim: DeliveryClaim) -> Sent:
    configured = app.relay.settings.webhook_secrets if claim.caller == KEYLESS.number else ()
    secrets, headers = configured or claim.secrets, json.loads(claim.headers or "{}")
    return await app.receivers.send(
        claim.url, claim.event_id, claim.body, secrets, own_headers=headers, local=claim.local
    )


def _outcomes(
    ask_ids: list[str], claims: Sequence[DeliveryClaim], tried: Sequence[DeliveryChange]
) -> Outcomes:
    found = {claim.ask_id: NOT_RECORDED for claim in claims}
    for ask_id in {change.ask_id for change in tried}:
        own = (change for change in tried if change.ask_id == ask_id)
        found[ask_id] = "; ".join(lines.attempted(change, time.time()) for change in own)
    if unclaimed := set(ask_ids) - found.keys():
        with suppress(DatabaseDown):
            due = deliveries.due_among(app.relay.db, unclaimed)
            found |= dict.fromkeys(due, "waiting: too many webhooks are out to its receiver")
    return {ask_id: found.get(ask_id, "no webhook was found due") for ask_id in ask_ids}
