from tasks.step import LINGER, Outcomes, StepTask, outcomes
from worker.celery import app
from worker.ops.logs import log_changes
from worker.steps import reads


@app.task(name="askrelay.poll", base=StepTask)
def poll(ask_ids: list[str]) -> Outcomes:
    """Read these asks' questions. Settle those that are decided, and poll the rest again later."""
    store, changes = app.relay.store, []
    with app.calls.slot("poll") as slot:
        claims = reads.claim(store, ask_ids)
        for replies in slot.as_they_come(claims, app.service.read, LINGER):
            changes += log_changes(reads.record(store, replies))
    app.relay.follow_up(changes, backlog=any(claim.agent.backlog for claim in claims))
    return outcomes(ask_ids, changes)
