import time
from contextlib import suppress
from functools import partial

from tasks.step import NOT_RECORDED, Outcomes, StepTask, send
from worker.asks.changes import retries
from worker.celery import app
from worker.errors import DatabaseDown
from worker.ops.logs import log_messages
from worker.owner import outbox
from worker.owner.outbox import MessageClaim
from worker.owner.text import message
from worker.owner.tries import MessageState, Notified, described


@app.task(name="askrelay.notify", base=StepTask)
def notify(ask_ids: list[str]) -> Outcomes:
    """Tell the owner that these asks wait for them, and try again later for a target that fails."""
    db, settings, timing = app.relay.db, app.relay.settings, app.relay.timing

    async def tell(claim: MessageClaim) -> Notified:
        link = f"{settings.base_url}/owner/{claim.token}"
        compose = partial(message, claim.ask, link, simulated=db.simulated)
        return await app.notifier.send(compose, claim.reached)

    def record(replies: dict[MessageClaim, Notified]) -> list[MessageState]:
        return log_messages(outbox.record(db, replies, time.time()))

    with app.calls.slot("notify") as slot:
        claims = slot.claim(lambda now: outbox.claim(db, ask_ids, timing, now))
        messages = slot.run(claims, tell, record)

    for countdown, to_retry in retries(messages, time.time()):
        send("notify", to_retry, countdown)
    if len(claims) == outbox.PER_TASK:
        with suppress(DatabaseDown):
            send("notify", outbox.ready(db, time.time()))

    found = {claim.ask_id: NOT_RECORDED for claim in claims}
    found |= {each.ask_id: described(each, time.time()) for each in messages}
    return {ask_id: found.get(ask_id, "no message was due, or it waits") for ask_id in ask_ids}
