import time
from contextlib import suppress

from tasks.step import Outcomes, StepTask, outcomes, send
from worker.asks.changes import Change, countdowns, with_webhooks
from worker.asks.outcomes import SubmitOutcome
from worker.celery import app
from worker.errors import DatabaseDown
from worker.ops.logs import log_changes
from worker.owner.tries import for_the_owner
from worker.steps import submits
from worker.steps.claiming import AskClaim


@app.task(name="askrelay.submit", base=StepTask)
def submit(ask_ids: list[str]) -> Outcomes:
    """Post a question for each of these asks whose turn has come. The others stay in line."""
    db, limits, timing = app.relay.db, app.relay.limits, app.relay.timing

    async def post(claim: AskClaim) -> SubmitOutcome:
        return await app.service.submit(claim.ask, claim.agent_id)

    def record(replies: dict[AskClaim, SubmitOutcome]) -> list[Change]:
        return log_changes(submits.record(db, replies, limits, timing, time.time()))

    with app.calls.slot("submit") as slot:
        claims = slot.claim(lambda now: submits.claim(db, ask_ids, limits, timing, now))
        # No lingering: until a question's id is stored, a crash would post it a second time.
        changes = slot.run(claims, post, record)

    for countdown, opened in countdowns(changes, "poll", time.time()):
        send("poll", opened, countdown)
    for countdown, to_retry in countdowns(changes, "submit", time.time()):
        send("submit", to_retry, countdown)
    send("deliver", with_webhooks(changes))
    send("notify", for_the_owner(changes))
    if claims:
        # These submits have made room, so go on with whoever is next in line.
        with suppress(DatabaseDown):
            send("submit", submits.ready(db, limits, time.time()))
    return outcomes("submit", ask_ids, claims, changes)
