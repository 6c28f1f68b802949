import time
from functools import partial

from tasks.step import NOT_RECORDED, Outcomes, StepTask
from worker.celery import app
from worker.ops.logs import log_messages
from worker.owner import outbox
from worker.owner.outbox import MessageClaim
from worker.owner.text import message, team_message
from worker.owner.tries import Notified, described


@app.task(name="askrelay.notify", base=StepTask)
def notify(ask_ids: list[str]) -> Outcomes:
    """Tell the owner or the team that these asks wait for them. A target that fails is retried."""
    relay, tried = app.relay, []
    with app.calls.slot("notify") as slot:
        claims = outbox.claim(relay.db, ask_ids, relay.timing.lease)
        for replies in slot.as_they_come(claims, _tell):
            tried += log_messages(outbox.record(relay.db, replies))
    relay.try_again("notify", tried)

    found = {claim.ask_id: NOT_RECORDED for claim in claims}
    if len(claims) == outbox.PER_TASK:
        relay.sender.send("notify", [ask_id for ask_id in ask_ids if ask_id not in found])
    found |= {each.ask_id: described(each, time.time()) for each in tried}
    return {ask_id: found.get(ask_id, "no message was due, or it waits") for ask_id in ask_ids}


async def _tell(claim: MessageClaim) -> Notified:
    base_url, ask = app.relay.settings.base_url, claim.ask
    compose = partial(
        message, ask, f"{base_url}/owner/{claim.key}", simulated=app.relay.db.simulated
    )
    if claim.recipient == "team":
        compose = partial(team_message, ask, claim.others, f"{base_url}/vote")
    return await app.notifiers[claim.recipient].send(compose, claim.reached)
