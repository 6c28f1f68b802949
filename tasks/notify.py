import time
from functools import partial

from tasks.step import Outcomes, StepTask
from worker.celery import app
from worker.messages import outbox
from worker.messages.outbox import MessageClaim
from worker.messages.text import message, team_message
from worker.messages.tries import Notified, described
from worker.ops.logs import log_messages


@app.task(name="askrelay.notify", base=StepTask)
def notify(ask_ids: list[str]) -> Outcomes:
    """Tell the owner or the team that these asks wait for them. A target that fails is retried."""
    relay, tried = app.relay, []
    with app.calls.slot("notify") as slot:
        claims = outbox.claim(relay.db, ask_ids, relay.timing.lease)
        for replies in slot.as_they_come(claims, _tell):
            tried += log_messages(outbox.record(relay.db, replies))
    relay.try_again("notify", tried)
    if len(claims) == outbox.PER_TASK:
        claimed = {claim.ask_id for claim in claims}
        relay.sender.send("notify", [ask_id for ask_id in ask_ids if ask_id not in claimed])
    outcomes = dict.fromkeys(ask_ids, "unchanged: no message was due, or it waits its turn")
    return outcomes | {each.ask_id: described(each, time.time()) for each in tried}


async def _tell(claim: MessageClaim) -> Notified:
    base_url, ask = app.relay.settings.base_url, claim.ask
    compose = partial(
        message, ask, f"{base_url}/owner/{claim.key}", simulated=app.relay.db.simulated
    )
    if claim.recipient == "team":
        compose = partial(team_message, ask, claim.others, f"{base_url}/vote")
    return await app.notifiers[claim.recipient].send(compose, claim.reached)
