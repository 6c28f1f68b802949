import time

from tasks.step import LINGER, Outcomes, StepTask, outcomes, send
from worker.asks.changes import Change, countdowns, with_webhooks
from worker.asks.outcomes import ReadOutcome
from worker.celery import app
from worker.ops.logs import log_changes
from worker.owner.tries import for_the_owner
from worker.steps import reads
from worker.steps.claiming import AskClaim


@app.task(name="askrelay.poll", base=StepTask)
def poll(ask_ids: list[str]) -> Outcomes:
    """Read these asks' questions. Settle those that are decided, and poll the rest again later."""
    db, limits, timing = app.relay.db, app.relay.limits, app.relay.timing

    async def read(claim: AskClaim) -> ReadOutcome:
        return await app.service.read(claim.ask, claim.agent_id)

    def record(replies: dict[AskClaim, ReadOutcome]) -> list[Change]:
        return log_changes(reads.record(db, replies, limits, timing, time.time()))

    with app.calls.slot("poll") as slot:
        claims = slot.claim(lambda now: reads.claim(db, ask_ids, limits, timing, now))
        changes = slot.run(claims, read, record, LINGER)

    send("deliver", with_webhooks(changes))
    send("notify", for_the_owner(changes))
    for countdown, still_watched in countdowns(changes, "poll", time.time()):
        send("poll", still_watched, countdown)
    return outcomes("poll", ask_ids, claims, changes)
