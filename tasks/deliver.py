import json
import time
from contextlib import suppress

from tasks.step import LINGER, Outcomes, StepTask
from worker.asks.outcomes import Sent
from worker.callers.keys import KEYLESS
from worker.celery import app
from worker.errors import DatabaseDown
from worker.ops import lines
from worker.ops.logs import log_attempts
from worker.webhooks import deliveries
from worker.webhooks.attempts import Capacity
from worker.webhooks.deliveries import DeliveryClaim


@app.task(name="askrelay.deliver", base=StepTask)
def deliver(ask_ids: list[str]) -> Outcomes:
    """Sign and send these asks' webhooks that are due, and try again later for any that fails."""
    relay, schedule, tried = app.relay, app.relay.settings.webhook_retry_schedule, []
    with app.calls.slot("deliver") as slot:
        already_out = app.calls.held("deliver")
        claims = deliveries.claim(relay.db, ask_ids, Capacity(already_out), relay.timing.lease)
        for replies in slot.as_they_come(claims, _post, LINGER):
            tried += log_attempts(deliveries.record(relay.db, replies, schedule))
    relay.try_again("deliver", tried)
    if claims and Capacity([*already_out, claims]).turns_away:
        # This had filled a receiver's or a caller's share, so other webhooks may have waited.
        with suppress(DatabaseDown):
            room = Capacity(app.calls.held("deliver"))
            relay.sender.send("deliver", deliveries.ready(relay.db, room))
    outcomes = dict.fromkeys(ask_ids, "unchanged: no webhook was due, or it waits its turn")
    return outcomes | {each.ask_id: lines.attempted(each, time.time()) for each in tried}


async def _post(claim: DeliveryClaim) -> Sent:
    configured = app.relay.settings.webhook_secrets if claim.caller == KEYLESS.number else ()
    secrets, headers = configured or claim.secrets, json.loads(claim.headers or "{}")
    return await app.receivers.send(
        claim.url, claim.event_id, claim.body, secrets, own_headers=headers, local=claim.local
    )
